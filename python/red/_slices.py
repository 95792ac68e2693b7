"""Writes the MLIR for one of the reductions, with NumPy's rules for types, masks and NaNs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from red._axes import reduce_shape
from red._dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    DType,
    is_float,
    to_supported,
    widen_float8,
)
from red._kinds import KINDS, Kind, find_kind
from red._quantized import Quantization
from red._writer import UNIT_AXIS, Tensor, Writer


@dataclass(frozen=True)
class Slice:
    """What a reduction does to each slice.

    Its function takes x, and then the mask and the initial value, if it has those.
    """

    kind: Kind
    input: DType
    result: DType
    ignores_nan: bool = False
    correction: float = 0.0
    last_tie: bool = False
    has_mask: bool = False
    has_initial: bool = False
    quantization: Quantization | None = None
    # For `ptp`, whose kind is `max`.
    subtracts_min: bool = False
    # Whether the slices are groups, which differ in length, and give -1 for a missing position.
    is_grouped: bool = False

    @property
    def reports_missing(self) -> bool:
        """Whether a second result says that the slice had no element to choose."""
        return (
            self.kind.finds_position and (self.ignores_nan or self.has_mask) and not self.is_grouped
        )

    def write(self) -> str:
        """The function that reduces one slice."""
        if self.quantization:
            return self.quantization.write(self.kind.name, self.input, self.result)
        text = Writer()
        x = text.take_tensor(self.input, [0])
        mask = text.take_tensor(BOOL, [0]) if self.has_mask else None
        initial = text.take_scalar(self.result) if self.has_initial else None
        return text.finish(ReductionWriter(text, self, (0,), False).write(x, mask, initial))


def _choose_result_type(kind: Kind, source: DType, chosen: Any, out: DType | None) -> DType:
    if kind.finds_position:
        if out is not None and out.kind not in "iu":
            raise TypeError(f"expected integers in `out` for positions, found {out}")
        return INT64
    if kind.is_extreme or kind.result == "boolean":
        return source if kind.is_extreme else BOOL
    if chosen is not None:
        dtype = to_supported(chosen)
        if not (kind.is_total or is_float(dtype)) and (kind.result == "float" or dtype == BOOL):
            raise TypeError(f"expected a float dtype for {kind.name}, found {dtype}")
        return dtype
    dtype = BOOL if kind.has_boolean_terms else widen_float8(source)
    if not is_float(dtype):
        dtype = FLOAT64 if not kind.is_total else UINT64 if dtype.kind == "u" else INT64
    is_finer = (
        out is not None and is_float(out) and (out.itemsize > dtype.itemsize or not is_float(dtype))
    )
    return out if out is not None and is_finer else dtype


def require_elements(name: str, has_initial: bool) -> None:
    """Raises if the function `name` has no result for an empty slice."""
    kind = find_kind(name)
    if not has_initial and (kind.is_extreme or kind.finds_position):
        hint = "; pass `initial`" * (kind.is_extreme and name != "ptp")
        raise ValueError(f"expected slices that are not empty for {name}{hint}")


def refuse_missing(name: str, wanted: Slice) -> NoReturn:
    found = "none that `where` chooses" if wanted.has_mask else "only NaNs"
    raise ValueError(f"expected a number in each slice for {name}, found {found}")


def choose_slice(
    name: str,
    variant: Any,
    source: DType,
    has_mask: bool = False,
    has_initial: bool = False,
    *,
    out: DType | None = None,
    is_empty: bool = False,
) -> Slice:
    """What a call of the function `name` does to each slice. Raises if its options are wrong."""
    kind = find_kind(name)
    if kind.finds_position and variant not in ("first", "last"):
        raise ValueError(f"expected 'first' or 'last' for tie, found {variant!r}")
    chosen, correction = variant if kind.takes_correction else (variant, 0)
    if not math.isfinite(correction):
        raise ValueError(f"expected a finite ddof or correction, found {correction}")
    if is_empty:
        require_elements(name, has_initial)
    if has_mask and not has_initial and kind.is_extreme:
        raise ValueError(f"expected `initial` with `where`, since {name} has no identity")
    if isinstance(variant, Quantization):
        if has_mask or has_initial:
            raise ValueError("expected neither `where` nor `initial` with `scale`")
        return Slice(kind, source, variant.choose_result_type(source), quantization=variant)

    if name == "ptp":
        if source == BOOL:
            raise TypeError("expected numbers for ptp, found bool")
        return Slice(kind, source, source, subtracts_min=True)

    dtype = _choose_result_type(kind, source, chosen, out)
    if name == "nanmean" and is_float(source) and not is_float(dtype):
        raise TypeError(f"expected a float dtype for nanmean of floats, found {dtype}")
    if dtype == BOOL and kind.is_total:
        kind = KINDS["all" if kind.merge == "multiply" else "any"]
    # An empty slice gives `initial` itself, even if that is a NaN, which must then not be ignored.
    ignores_nan = name.startswith("nan") and is_float(source) and not is_empty
    last_tie = kind.finds_position and variant == "last"
    return Slice(
        kind, source, dtype, ignores_nan, float(correction), last_tie, has_mask, has_initial
    )


@dataclass(frozen=True)
class Step:
    """One of the reducing ops that a function needs. Most need only one."""

    kind: Kind
    input: DType
    result: DType
    ignores_nan: bool = False
    last_tie: bool = False
    correction: float = 0.0
    # Whether a sum or product of floats gives its state: a count, a total and an exponent.
    gives_state: bool = False

    def spell_clauses(self, finishes: bool = True) -> str:
        """The op's options as text. Only an op that `finishes` a state takes the correction."""
        clauses = [
            "tie = last" * self.last_tie,
            f"correction = {self.correction:.17e}" * (finishes and bool(self.correction)),
            "nan = ignore" * self.ignores_nan,
            "unsigned" * (self.input.kind == "u"),
        ]
        return " ".join(filter(None, clauses))


def _raise_two(text: Writer, exponent: Tensor, dtype: DType) -> Tensor:
    """2 to the power `exponent`, which must be a normal number of `dtype`."""
    info, bits = np.finfo(dtype), text.convert(exponent, np.dtype(f"i{dtype.itemsize}"))
    field = text.apply("addi", bits, text.constant(info.maxexp - 1, bits))
    return text.bitcast(text.apply("shli", field, text.constant(info.nmant, bits)), dtype)


class ReductionWriter:
    """Adds to `text` the ops that do `wanted` to the slices along `axes`.

    `write_step` takes the place of each reducing op: it gets the terms, and gives the op's results.
    """

    def __init__(
        self,
        text: Writer,
        wanted: Slice,
        axes: tuple[int, ...],
        keepdims: bool,
        write_step: Callable[[Step, Tensor], list[Tensor]] | None = None,
    ) -> None:
        self._text, self._slice, self._axes, self._keepdims = text, wanted, sorted(axes), keepdims
        self._write_step = write_step or self._write_op
        self._keeps_states = write_step is not None

    def _write_op(self, step: Step, x: Tensor) -> list[Tensor]:
        kind = step.kind
        op = f"argreduce {kind.merge}" if kind.finds_position else f"reduce {kind.name}"
        words = f"axis = {self._axes}{' keepdim' * self._keepdims} {step.spell_clauses()}"
        axes = reduce_shape(x.axes, self._axes, self._keepdims, UNIT_AXIS)
        if step.gives_state:
            fields = [(dtype, axes) for dtype in (INT64, step.result, INT64)]
            return self._text.emit_op(f"partial {kind.name}", [x], words, *fields)
        return self._text.emit_op(op, [x], words, (step.result, axes))

    def _reduce(self, kind: Kind, x: Tensor, dtype: DType, ignores_nan: bool = False) -> Tensor:
        last_tie = kind.finds_position and self._slice.last_tie
        correction = self._slice.correction if kind.takes_correction else 0.0
        return self._write_step(Step(kind, x.dtype, dtype, ignores_nan, last_tie, correction), x)[0]

    def _get_neutral(self, dtype: DType) -> float:
        if self._slice.ignores_nan and self._slice.kind.is_extreme:
            return math.nan
        return self._slice.kind.get_identity(dtype)

    def _reduce_counted(self, x: Tensor, mask: Tensor, dtype: DType) -> Tensor:
        """A masked mean or variance, whose divisor must count only the chosen elements.

        An op that ignores NaNs does not count them either, so the other elements become NaNs.
        """
        text, wanted = self._text, self._slice
        if not is_float(dtype):
            terms = text.apply("select", mask, x, text.constant(0, x))
            total, count = (self._reduce(KINDS["sum"], each, INT64) for each in (terms, mask))
            count = text.apply("maxsi", count, text.constant(1, count))
            divide = "divui" if x.dtype.kind == "u" else "divsi"
            return text.convert(text.apply(divide, total, count), dtype)
        floats = x if is_float(x.dtype) else text.convert(x, FLOAT64)
        if wanted.kind.name == "mean" and not (wanted.ignores_nan or self._keeps_states):
            return self._divide_masked_total(floats, mask, dtype)
        terms = text.apply("select", mask, floats, text.constant(math.nan, floats))
        result = self._reduce(wanted.kind, terms, dtype, ignores_nan=True)
        if wanted.ignores_nan or not is_float(x.dtype):
            return result
        is_nan = self._indicate(text.apply("andi", mask, text.is_nan(x)), x)
        has_nan = self._reduce(KINDS["any"], is_nan, BOOL)
        return text.apply("select", has_nan, text.constant(math.nan, result), result)

    def _indicate(self, condition: Tensor, like: Tensor) -> Tensor:
        """1 or 0 in the type of `like`, which spares a kernel packing booleans into bytes."""
        one, zero = (self._text.constant(number, like) for number in (1, 0))
        return self._text.apply("select", condition, one, zero)

    def _divide_masked_total(self, x: Tensor, mask: Tensor, dtype: DType) -> Tensor:
        """A masked mean that needs no test for NaNs. Its state is not that of a mean, though."""
        text = self._text
        working = FLOAT64 if FLOAT64 in (dtype, x.dtype) else FLOAT32
        terms = text.apply("select", mask, x, text.constant(0, x))
        step = Step(KINDS["sum"], x.dtype, working, gives_state=True)
        _, total, exponent = self._write_op(step, terms)
        count = self._reduce(KINDS["count_nonzero"], self._indicate(mask, x), INT64)
        quotient = text.apply("divf", text.convert(total, FLOAT64), text.convert(count, FLOAT64))
        scaled = text.convert(quotient, working)
        mean = text.apply("mulf", scaled, _raise_two(text, exponent, working))
        # The mean of finite numbers is finite, even where their scaled total has rounded up.
        largest = float(np.finfo(working).max)
        bounded = text.apply("minimumf", mean, text.constant(largest, mean))
        bounded = text.apply("maximumf", bounded, text.constant(-largest, mean))
        is_scaled = text.apply("cmpi ne,", exponent, text.constant(0, exponent))
        return text.convert(text.apply("select", is_scaled, bounded, mean), dtype)

    def _reduce_masked(self, x: Tensor, mask: Tensor | None, dtype: DType) -> Tensor:
        text, wanted = self._text, self._slice
        if mask and wanted.kind.needs_count:
            return self._reduce_counted(x, mask, dtype)
        if mask:
            if wanted.kind.merge == "log_add_exp" and not is_float(x.dtype):
                x = text.convert(x, FLOAT64)
            x = text.apply("select", mask, x, text.constant(self._get_neutral(x.dtype), x))
        return self._reduce(wanted.kind, x, dtype, wanted.ignores_nan)

    def _total_from(self, initial: Tensor, x: Tensor, mask: Tensor | None) -> Tensor:
        """A sum or product of floats that has an initial value.

        That value may bring a total that has overflowed back into range. So it meets the partial
        state, a total and an exponent, before those become a number of the result's type.
        """
        text, wanted = self._text, self._slice
        is_wide = FLOAT64 in (wanted.result, x.dtype) or not is_float(x.dtype)
        dtype = FLOAT64 if is_wide else FLOAT32
        if mask:
            x = text.apply("select", mask, x, text.constant(self._get_neutral(x.dtype), x))
        step = Step(wanted.kind, x.dtype, dtype, wanted.ignores_nan, gives_state=True)
        _, total, exponent = self._write_step(step, x)
        initial = text.convert(text.broadcast(initial, total.axes), dtype)

        def scale(value: Tensor, power: Tensor) -> Tensor:
            return text.apply("mulf", value, _raise_two(text, power, dtype))

        if wanted.kind.merge == "add":
            initial = scale(initial, text.apply("subi", text.constant(0, exponent), exponent))
            return scale(text.apply("addf", initial, total), exponent)
        # A product's exponent may be too large for one power of two, so it is applied in three
        # parts. Those are enough to take the least subnormal to infinity.
        applied, widest = text.constant(0, exponent), -np.finfo(dtype).minexp
        for limit in (widest, 2 * widest, 3 * widest):
            low, high = text.constant(-limit, exponent), text.constant(limit, exponent)
            clamped = text.apply("minsi", text.apply("maxsi", exponent, low), high)
            initial, applied = scale(initial, text.apply("subi", clamped, applied)), clamped
        return text.apply("mulf", initial, total)

    def _locate_masked(self, x: Tensor, mask: Tensor) -> list[Tensor]:
        """A masked `argmin` or `argmax`, and whether the mask has chosen no element.

        Elements outside the mask get the worst possible value. If the best value is that too, all
        chosen elements tie, and the position is that of the mask's first or last true.
        """
        text, kind = self._text, self._slice.kind
        if self._slice.ignores_nan:
            mask = text.apply("andi", mask, text.apply("cmpf ord,", x, x))
        worst = kind.get_identity(x.dtype)
        terms = text.apply("select", mask, x, text.constant(worst, x))
        position, chosen = (
            self._reduce(kind, terms, INT64),
            self._reduce(KINDS["argmax"], mask, INT64),
        )
        best = self._reduce(KINDS[kind.merge], terms, x.dtype)
        equals = "cmpf oeq," if is_float(x.dtype) else "cmpi eq,"
        is_worst = text.apply(equals, best, text.constant(worst, best))
        is_missing = self._reduce(
            KINDS["all"], text.apply("xori", mask, text.constant(1, mask)), BOOL
        )
        return [text.apply("select", is_worst, chosen, position), is_missing]

    def _merge_initial(self, result: Tensor, initial: Tensor) -> Tensor:
        text, wanted = self._text, self._slice
        initial = text.convert(text.broadcast(initial, result.axes), result.dtype)
        sign = "s" if result.dtype.kind == "i" else "u"
        on_floats, on_integers = {
            "add": ("", "addi"),
            "multiply": ("", "muli"),
            "or": ("", "ori"),
            "and": ("", "andi"),
            "min": ("minimumf", f"min{sign}i"),
            "max": ("maximumf", f"max{sign}i"),
        }[wanted.kind.merge]
        merged = text.apply(on_floats if is_float(result.dtype) else on_integers, initial, result)
        if wanted.ignores_nan and wanted.kind.is_extreme:
            for absent, other in ((initial, result), (result, initial)):
                merged = text.apply("select", text.is_nan(absent), other, merged)
        return merged

    def write(self, x: Tensor, mask: Tensor | None, initial: Tensor | None) -> list[Tensor]:
        """`mask` has the shape of `x`. `initial` has rank 0 and the result's type."""
        text, wanted = self._text, self._slice
        # A mask needs an infinity, which not every 8-bit float has.
        x = text.convert(x, widen_float8(x.dtype))
        if mask and wanted.kind.finds_position:
            return self._locate_masked(x, mask)
        dtype = widen_float8(wanted.result) if wanted.kind.is_extreme else wanted.result
        takes_values = not (wanted.kind.finds_position or wanted.kind.has_boolean_terms)
        if takes_values and dtype != BOOL and not is_float(dtype):
            # NumPy casts each element to an integer `dtype` before it reduces. Only in these cases
            # does that differ from casting the result.
            if is_float(x.dtype) and wanted.ignores_nan:
                neutral = text.constant(self._get_neutral(x.dtype), x)
                x = text.apply("select", text.is_nan(x), neutral, x)
            if is_float(x.dtype) or (wanted.kind.needs_count and x.dtype != BOOL):
                x = text.convert(x, dtype)
        if initial and is_float(dtype) and wanted.kind.is_total:
            return [text.convert(self._total_from(initial, x, mask), dtype)]

        result = self._reduce_masked(x, mask, dtype)
        if wanted.subtracts_min:
            subtract = "subf" if is_float(dtype) else "subi"
            result = text.apply(subtract, result, self._reduce(KINDS["min"], x, dtype))
        if initial:
            result = self._merge_initial(result, initial)
        results = [text.convert(result, wanted.result)]
        if wanted.reports_missing:
            top = self._reduce(KINDS[wanted.kind.merge], x, x.dtype, ignores_nan=True)
            results.append(text.is_nan(top))
        return results
