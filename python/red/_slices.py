"""Writes the MLIR function that reduces one slice."""

from dataclasses import dataclass

from red._dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType, is_float, to_mlir_type, widen_float8
from red._kinds import KINDS, Kind
from red._quantized import Quantization


@dataclass(frozen=True)
class Slice:
    """The arguments are x, then the mask and the initial value, if there are such."""

    kind: Kind
    input: DType
    result: DType
    ignores_nan: bool = False
    correction: float = 0.0
    last_tie: bool = False
    has_mask: bool = False
    has_initial: bool = False
    quantization: Quantization | None = None

    @property
    def reports_all_nan(self) -> bool:
        """Whether a second result says that the slice had only NaNs."""
        return self.kind.finds_position and self.ignores_nan

    def write(self) -> str:
        if self.quantization:
            return self.quantization.write(self.kind.name, self.input, self.result)
        return _Writer(self).write()


@dataclass(frozen=True)
class _Tensor:
    name: str
    dtype: DType
    is_whole: bool

    @property
    def type(self) -> str:
        return f"tensor<{'?x' if self.is_whole else ''}{to_mlir_type(self.dtype)}>"


class _Writer:
    def __init__(self, wanted: Slice) -> None:
        self._slice = wanted
        self._lines: list[str] = []

    def _emit(self, op: str, dtype: DType, is_whole: bool) -> _Tensor:
        """`op` has {} for the type of its result."""
        result = _Tensor(f"%{len(self._lines)}", dtype, is_whole)
        self._lines.append(f"  {result.name} = {op.format(result.type)}")
        return result

    def _apply(self, op: str, *operands: _Tensor) -> _Tensor:
        names, last = ", ".join(each.name for each in operands), operands[-1]
        dtype = BOOL if op.startswith("cmp") else last.dtype
        mask = f"{operands[0].type}, " if op == "select" else ""
        return self._emit(f"arith.{op} {names} : {mask}{last.type}", dtype, last.is_whole)

    def _splat(self, scalar: str, dtype: DType, is_whole: bool) -> _Tensor:
        return self._emit(f"tensor.splat {scalar}{'[%n]' * is_whole} : {{}}", dtype, is_whole)

    def _constant(self, number: float, like: _Tensor) -> _Tensor:
        bits = int.from_bytes(like.dtype.type(number).tobytes(), "little")
        name, kind = f"%c{len(self._lines)}", to_mlir_type(like.dtype)
        self._lines.append(f"  {name} = arith.constant {bits:#x} : {kind}")
        return self._splat(name, like.dtype, like.is_whole)

    def _convert(self, x: _Tensor, dtype: DType) -> _Tensor:
        """As NumPy's `astype`, but to a bool only from one."""
        if to_mlir_type(x.dtype) == to_mlir_type(dtype):
            return _Tensor(x.name, dtype, x.is_whole)
        sign = "s" if x.dtype.kind == "i" else "u"
        widens = dtype.itemsize > x.dtype.itemsize or x.dtype == BOOL
        if is_float(x.dtype) and is_float(dtype):
            if dtype.itemsize == x.dtype.itemsize:
                return self._convert(self._convert(x, FLOAT32), dtype)
            op = "extf" if widens else "truncf"
        elif is_float(x.dtype):
            if dtype.itemsize < 8:
                return self._convert(self._convert(x, INT64), dtype)
            op = "fptosi"
        elif is_float(dtype):
            op = f"{sign}itofp"
        else:
            op = f"ext{sign}i" if widens else "trunci"
        return self._emit(f"arith.{op} {x.name} : {x.type} to {{}}", dtype, x.is_whole)

    def _reduce(self, kind: Kind, x: _Tensor, dtype: DType, *clauses: str) -> _Tensor:
        op = f"argreduce {kind.merge}" if kind.finds_position else f"reduce {kind.name}"
        words = " ".join([*clauses, "unsigned" * (x.dtype.kind == "u")])
        return self._emit(f"red.{op} {x.name} {words} : {x.type} -> {{}}", dtype, is_whole=False)

    def _get_neutral(self, dtype: DType) -> float:
        merge = self._slice.kind.merge
        if merge not in ("min", "max", "log_add_exp"):
            return merge in ("multiply", "and")
        if is_float(dtype):
            return float("nan" if self._slice.ignores_nan else "inf" if merge == "min" else "-inf")
        bits = 1 if dtype == BOOL else 8 * dtype.itemsize
        lowest = -(1 << bits - 1) if dtype.kind == "i" else 0
        return lowest + (1 << bits) - 1 if merge == "min" else lowest

    def _reduce_counted(self, x: _Tensor, mask: _Tensor, dtype: DType, clause: str) -> _Tensor:
        """The divisor leaves out the NaNs that are ignored, so the mask can turn into NaNs."""
        wanted = self._slice
        if not is_float(dtype):
            terms = self._apply("select", mask, x, self._constant(0, x))
            total, count = (self._reduce(KINDS["sum"], each, INT64) for each in (terms, mask))
            count = self._apply("maxsi", count, self._constant(1, count))
            divide = "divui" if x.dtype.kind == "u" else "divsi"
            return self._convert(self._apply(divide, total, count), dtype)
        floats = x if is_float(x.dtype) else self._convert(x, FLOAT64)
        terms = self._apply("select", mask, floats, self._constant(float("nan"), floats))
        result = self._reduce(wanted.kind, terms, dtype, "nan = ignore", clause)
        if wanted.ignores_nan or not is_float(x.dtype):
            return result
        nans = self._apply("andi", mask, self._apply("cmpf uno,", x, x))
        has_nan = self._reduce(KINDS["any"], nans, BOOL)
        return self._apply("select", has_nan, self._constant(float("nan"), result), result)

    def _reduce_masked(self, x: _Tensor, dtype: DType) -> _Tensor:
        wanted, mask = self._slice, _Tensor("%mask", BOOL, is_whole=True)
        clause = "tie = last" * wanted.last_tie
        if wanted.correction:
            clause = f"correction = {wanted.correction:.17e}"
        if wanted.has_mask and wanted.kind.needs_count:
            return self._reduce_counted(x, mask, dtype, clause)
        if wanted.has_mask:
            if wanted.kind.merge == "log_add_exp" and not is_float(x.dtype):
                x = self._convert(x, FLOAT64)
            x = self._apply("select", mask, x, self._constant(self._get_neutral(x.dtype), x))
        return self._reduce(wanted.kind, x, dtype, clause, "nan = ignore" * wanted.ignores_nan)

    def _merge_initial(self, result: _Tensor) -> _Tensor:
        wanted = self._slice
        initial = self._convert(self._splat("%initial", wanted.result, False), result.dtype)
        sign = "s" if result.dtype.kind == "i" else "u"
        on_floats, on_integers = {
            "add": ("addf", "addi"),
            "multiply": ("mulf", "muli"),
            "or": ("", "ori"),
            "and": ("", "andi"),
            "min": ("minimumf", f"min{sign}i"),
            "max": ("maximumf", f"max{sign}i"),
        }[wanted.kind.merge]
        merged = self._apply(on_floats if is_float(result.dtype) else on_integers, initial, result)
        if wanted.ignores_nan and wanted.kind.is_extreme:
            for absent, other in ((initial, result), (result, initial)):
                is_nan = self._apply("cmpf uno,", absent, absent)
                merged = self._apply("select", is_nan, other, merged)
        return merged

    def write(self) -> str:
        wanted = self._slice
        whole = _Tensor("%x", wanted.input, is_whole=True)
        # A mask needs an infinity, which not every 8-bit float has.
        x = self._convert(whole, widen_float8(whole.dtype))
        dtype = widen_float8(wanted.result) if wanted.kind.is_extreme else wanted.result
        takes_values = not (wanted.kind.finds_position or wanted.kind.has_boolean_terms)
        if takes_values and dtype != BOOL and not is_float(dtype):
            # NumPy casts each element first, which only these casts can show.
            if is_float(x.dtype) and wanted.ignores_nan:
                neutral = self._constant(self._get_neutral(x.dtype), x)
                x = self._apply("select", self._apply("cmpf uno,", x, x), neutral, x)
            if is_float(x.dtype) or (wanted.kind.needs_count and x.dtype != BOOL):
                x = self._convert(x, dtype)
        if wanted.has_initial and is_float(dtype) and wanted.kind.is_total:
            # The result is rounded once, after the initial value has come in.
            dtype = FLOAT64 if FLOAT64 in (dtype, x.dtype) or not is_float(x.dtype) else FLOAT32

        result = self._reduce_masked(x, dtype)
        if wanted.has_initial:
            result = self._merge_initial(result)
        results = [self._convert(result, wanted.result)]
        if wanted.reports_all_nan:
            top = self._reduce(KINDS[wanted.kind.merge], x, x.dtype, "nan = ignore")
            results.append(self._apply("cmpf uno,", top, top))

        arguments = [f"%x: {whole.type}"]
        arguments += ["%mask: tensor<?xi1>"] * wanted.has_mask
        arguments += [f"%initial: {to_mlir_type(wanted.result)}"] * wanted.has_initial
        types = ", ".join(each.type for each in results)
        return "\n".join(
            [
                f"func.func @slice({', '.join(arguments)}) -> ({types}) {{",
                "  %axis = arith.constant 0 : index",
                f"  %n = tensor.dim %x, %axis : {whole.type}",
                *self._lines,
                f"  return {', '.join(each.name for each in results)} : {types}",
                "}",
            ]
        )
