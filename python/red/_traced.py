"""Graphs of operations on arrays, written with NumPy's operators and functions."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from red._broadcasting import join_axes, stretch
from red._dtypes import BOOL, DType, is_float, to_supported
from red._slices import ReductionWriter, choose_slice
from red._ufuncs import COMPARISONS, RULES, SPECIAL_POWERS, Rule, select
from red._writer import Tensor, Writer

# Python's numbers are *weak*: they take the type of the array that they meet.
WEAK_TYPES = bool, int, float

# The start of the message for an operation that `red.fuse` refuses, though it would work unfused.
REFUSAL = "expected what red.fuse can compile"


def refuse(what: str, way_round: str = "do that outside the fused function") -> NoReturn:
    raise TypeError(f"{REFUSAL}, found {what}; {way_round}")


@dataclass(frozen=True)
class Step:
    """One operation of a graph, or one argument.

    `write` takes the writer and a tensor for each of `operands`, which are earlier steps. It is
    None for an argument.
    """

    write: Callable[..., Any] | None
    operands: tuple[int, ...]
    dtype: DType
    # Whether it is an argument that comes by value, and so is in host memory on any target.
    is_scalar: bool


class Graph:
    """The operations that a function applied to its traced arrays. They hold for any extents."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def add(
        self,
        write: Callable[..., Any] | None,
        operands: Sequence["Traced"],
        dtype: DType,
        ndim: int,
        is_scalar: bool = False,
    ) -> "Traced":
        self.steps.append(Step(write, tuple(each.number for each in operands), dtype, is_scalar))
        return Traced(self, len(self.steps) - 1, dtype, ndim)

    def add_several(
        self,
        write: Callable[..., list[Tensor]],
        operands: Sequence["Traced"],
        dtypes: Sequence[DType],
        ndim: int,
    ) -> tuple["Traced", ...]:
        """`add` for an op with several results, which have one rank."""
        whole = self.add(write, operands, dtypes[0], ndim)
        return tuple(
            self.add(lambda _, results, n=n: results[n], [whole], dtype, ndim)
            for n, dtype in enumerate(dtypes)
        )

    def lift(self, x: Any) -> "Traced":
        """`x` as a traced array. A number becomes a constant."""
        if isinstance(x, Traced):
            return x
        return self.add_constant(x, to_supported(np.asarray(x).dtype))

    def add_constant(self, number: Any, dtype: DType) -> "Traced":
        value = np.array(number, dtype)
        return self.add(lambda text: text.fill(value, dtype, ()), (), dtype, 0)

    def lift_as(self, x: Any, dtype: DType) -> "Traced":
        """A Python number becomes a constant of `dtype`. An array keeps its own type."""
        return self.add_constant(x, dtype) if type(x) in WEAK_TYPES else self.lift(x)

    def apply(
        self, name: str, rule: Rule, operands: Sequence[Any], dtypes: Sequence[DType]
    ) -> "Traced":
        """An elementwise function. `dtypes` are those of its operands, and then of its result."""
        *taken, given = dtypes

        def write(text: Writer, *tensors: Tensor) -> Tensor:
            axes = join_axes(tensors, name)
            whole = (text.broadcast(each, axes) for each in tensors)
            return text.convert(rule(text, *map(text.convert, whole, taken)), given)

        lifted = list(map(self.lift_as, operands, taken))
        return self.add(write, lifted, given, max(each.ndim for each in lifted))


def _get_example(x: Any) -> Any:
    """What NumPy promotes as it would `x`: a Python number or a dtype."""
    return x if type(x) in WEAK_TYPES else x.dtype


def _lift_arrays(graph: Graph, operands: Sequence[Any]) -> list[Any]:
    """Python's numbers stay as they are until their type is known."""
    return [each if type(each) in WEAK_TYPES else graph.lift(each) for each in operands]


def _apply_ufunc(graph: Graph, ufunc: np.ufunc, operands: Sequence[Any]) -> "Traced":
    name = ufunc.__name__
    if name not in RULES:
        refuse(f"the ufunc {name}")
    operands = _lift_arrays(graph, operands)
    examples = [_get_example(each) for each in operands]
    kinds = [
        each if isinstance(each, np.dtype) else BOOL if type(each) is bool else type(each)
        for each in examples
    ]
    # NumPy compares integers by value, whether or not one fits into the type of the other.
    if name in COMPARISONS and not any(is_float(np.dtype(each)) for each in kinds):
        kinds = [
            np.asarray(each).dtype if type(each) is int else kind
            for each, kind in zip(examples, kinds, strict=True)
        ]
    dtypes = [to_supported(each) for each in ufunc.resolve_dtypes((*kinds, None))]
    rule = RULES[name]
    if name == "power" and type(operands[1]) in (int, float):
        if operands[1] < 0 and not is_float(dtypes[1]):
            raise ValueError(f"expected floats for a negative power, found {dtypes[0]}")
        if own := SPECIAL_POWERS.get(operands[1]):
            rule, operands, dtypes = RULES[own], operands[:1], dtypes[::2]
    return graph.apply(name, rule, operands, dtypes)


def _where(graph: Graph, condition: Any, *choices: Any) -> "Traced":
    if len(choices) != 2:
        refuse("np.where with one argument")
    lifted = _lift_arrays(graph, choices)
    dtype = to_supported(np.result_type(*map(_get_example, lifted)))
    return graph.apply("where", select, [condition, *lifted], [BOOL, dtype, dtype, dtype])


def _operator(ufunc: np.ufunc, is_reflected: bool = False) -> Any:
    def apply(self: "Traced", *others: Any) -> "Traced":
        operands = (*others, self) if is_reflected else (self, *others)
        return _apply_ufunc(self.graph, ufunc, operands)

    return apply


def _operators(ufunc: np.ufunc) -> tuple[Any, Any]:
    return _operator(ufunc), _operator(ufunc, is_reflected=True)


class Traced:
    """An array of which only the type and the rank are known."""

    def __init__(self, graph: Graph, number: int, dtype: DType, ndim: int) -> None:
        self.graph, self.number = graph, number
        self.dtype, self.ndim = dtype, ndim

    def __repr__(self) -> str:
        return f"Traced({self.dtype}, ndim={self.ndim})"

    def astype(self, dtype: Any) -> "Traced":
        dtype = to_supported(dtype)
        return self.graph.add(lambda text, x: text.convert(x, dtype), [self], dtype, self.ndim)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__":
            refuse(f"{ufunc.__name__}.{method}")
        if options:
            refuse(f"`{next(iter(options))}` of {ufunc.__name__}")
        return _apply_ufunc(self.graph, ufunc, operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, options: Any) -> Any:
        if function is not np.where:
            refuse(f"np.{function.__name__}")
        return _where(self.graph, *operands, **options)

    def __bool__(self) -> NoReturn:
        refuse("a branch on data", "use np.where")

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __pow__, __rpow__ = _operators(np.power)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__ = _operators(np.right_shift)
    __lt__, __gt__ = _operators(np.less)
    __le__, __ge__ = _operators(np.less_equal)
    __eq__ = _operator(np.equal)
    __ne__ = _operator(np.not_equal)
    __neg__ = _operator(np.negative)
    __pos__ = _operator(np.positive)
    __abs__ = _operator(np.absolute)
    __invert__ = _operator(np.invert)


def trace_reduction(
    name: str,
    x: Traced,
    axes: tuple[int, ...],
    keepdims: bool,
    variant: Any = None,
    where: Traced | None = None,
    initial: Any = None,
) -> Traced:
    """Writes the reduction `name`. `red._reduction` explains `variant`."""
    choose = functools.partial(
        choose_slice, name, variant, x.dtype, where is not None, initial is not None
    )
    wanted = choose()
    if wanted.quantization:
        refuse(f"`scale` of {name}", "write `(x - zero_point) * scale` on floats")
    if wanted.reports_missing:
        refuse(f"{name}, which raises for some data", "use argmin or argmax of an np.where")
    operands = [x]
    if where is not None:
        operands.append(require_mask(where))
    if wanted.has_initial:
        operands.append(x.graph.lift_as(initial, wanted.result))
        if operands[-1].ndim:
            raise ValueError(f"expected a number for `initial`, found {operands[-1].ndim} axes")

    def write(text: Writer, whole: Tensor, *rest: Tensor) -> Tensor:
        own = choose(is_empty=any(whole.shape[axis] == 0 for axis in axes))
        mask = stretch(text, rest[0], whole, "`where`") if own.has_mask else None
        first = text.convert(rest[-1], own.result) if own.has_initial else None
        return ReductionWriter(text, own, axes, keepdims).write(whole, mask, first)[0]

    return x.graph.add(write, operands, wanted.result, x.ndim - (not keepdims) * len(axes))


def require_mask(where: Traced) -> Traced:
    if where.dtype != BOOL:
        raise TypeError(f"expected bool for `where`, found {where.dtype}")
    return where
