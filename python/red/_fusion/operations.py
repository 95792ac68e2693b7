"""Plans the operations of a fused function.

A planner takes its options, and then the form of each array and the value of each Python number.
Its plan serves every later call whose numbers `classify` finds alike.
"""

import bisect
import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from red import _op_writers
from red._broadcasting import stretch
from red._dask_arrays import insert_blocks
from red._dtypes import BOOL, FLOAT32, INT64, UINT64, DType, is_float
from red._flow import Flow, matmul_flows
from red._fusion.forms import Form, Number, try_out
from red._gathering import take_rows
from red._native import dispatch, pack_number
from red._op import BoundOp
from red._traced import Graph, Traced, refuse, trace_reduction
from red._ufuncs import COMPARISONS, RULES, SPECIAL_POWERS, Rule, select
from red._writer import Tensor, Writer

Operand = Form | Number
Packer = Callable[[Any], NDArray[Any]]
Shapes = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Check:
    """Lets a fused operation raise for data that it refuses unfused, such as a wrong label."""

    # Takes the traced operands, and gives a few scalars for the kernel to compute as well.
    measure: Callable[..., list[Traced]]
    # Takes the shapes of the operands, and then those scalars.
    verify: Callable[..., None]


@dataclass(frozen=True)
class Plan:
    form: Form
    # Takes the traced operands.
    build: Callable[..., Traced]
    # For each operand that is a number, what gives it the type that the kernel takes.
    packers: Sequence[Packer] = ()
    check: Check | None = None
    # Whether the result is the first operand itself, unchanged or with new values.
    reuse: Literal["unchanged", "updated"] | None = None
    # The flow of each operand; see `red._flow`. It is empty for an elementwise operation.
    flows: Sequence[Flow] = ()
    # Runs the operation unfused on Dask arrays with any chunks, given the target and the operands.
    run_lazily: Callable[..., Any] | None = None


# The integers at which the answer to "which types hold it?" or "is it 0?" changes.
_LIMITS = sorted(
    {0, 1} | {n for bits in (7, 15, 31, 63) for n in (-(2**bits), 2**bits, 2 ** (bits + 1))}
)


def classify(number: Number, is_exponent: bool) -> object:
    """Numbers of one class give the same types and errors, and so share a plan."""
    kind = type(number)
    if kind is bool or (is_exponent and number in SPECIAL_POWERS):
        return kind, number
    return bisect.bisect(_LIMITS, number) if kind is int else kind


def _fits(number: Number, dtype: DType) -> bool:
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)


def _choose_packer(number: Number, dtype: DType) -> Packer:
    if type(number) is int and is_float(dtype):
        return lambda each: pack_number(dtype, float(each))
    if type(number) is int and dtype.kind in "iu" and not _fits(number, dtype):
        # The library has taken this integer without an error, so it wraps it.
        return lambda each: np.array(each % 2**64, UINT64).astype(dtype)
    return functools.partial(pack_number, dtype)


def _reduce_all(name: str, x: Any, initial: Any = None) -> Traced:
    return trace_reduction(name, x, tuple(range(x.ndim)), False, initial=initial)


def _forbid(is_wrong: Callable[[Traced], Traced], error: type[Exception], message: str) -> Check:
    """A check that raises if `is_wrong` holds for any element of the second operand."""

    def verify(shapes: Shapes, found: Any) -> None:
        if found and all(map(all, shapes)):
            raise error(message)

    return Check(lambda _, second: [_reduce_all("any", is_wrong(second))], verify)


_NO_NEGATIVE_POWER = _forbid(
    lambda x: x < 0, ValueError, "expected floats for a negative power, found integers"
)
_NO_ZERO_DIVISOR = _forbid(
    lambda x: x == 0, RuntimeError, "ZeroDivisionError: expected an integer divisor other than 0"
)
# The checks of the operations on integers, by library and ufunc.
_CHECKS = {
    ("numpy", "power"): _NO_NEGATIVE_POWER,
    ("torch", "floor_divide"): _NO_ZERO_DIVISOR,
    ("torch", "remainder"): _NO_ZERO_DIVISOR,
}


def _clip(text: Writer, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return RULES["minimum"](text, RULES["maximum"](text, x, low), high)


def _floor_divide_as_jax(text: Writer, a: Tensor, b: Tensor) -> Tensor:
    """XLA sets every bit of an integer over 0, and JAX then rounds that down."""
    zero = text.constant(0, a)
    special = RULES["invert"](text, zero)
    if a.dtype.kind == "i":
        special = RULES["subtract"](text, special, text.convert(text.convert(a, BOOL), a.dtype))
    return select(text, RULES["equal"](text, b, zero), special, RULES["floor_divide"](text, a, b))


def _multiply_by_reciprocal(dtype: DType, text: Writer, number: Tensor, x: Tensor) -> Tensor:
    """That is how PyTorch divides a number by a tensor. It rounds the reciprocal to `dtype`."""
    reciprocal = text.convert(RULES["reciprocal"](text, x), dtype)
    return RULES["multiply"](text, text.convert(reciprocal, x.dtype), number)


_RULES: dict[str, Rule] = {**RULES, "where": select, "clip": _clip}


def _is_number(operand: Operand) -> bool:
    return not isinstance(operand, Form) or operand.is_scalar


def _is_integer(operand: Operand) -> bool:
    return operand.dtype.kind in "iu" if isinstance(operand, Form) else type(operand) is int


def _plan_comparison(name: str, form: Form, is_numpys: bool, operands: Sequence[Operand]) -> Plan:
    """The operands meet in the type of their product, but NumPy compares integers by value."""
    ones = [each if isinstance(each, Form) else type(each)(1) for each in operands]
    common = try_out(np.multiply if is_numpys else operator.mul, ones, is_numpys).form.dtype
    taken = [common, common]
    if (is_numpys or form.follows_numpy) and all(map(_is_integer, operands)):
        arrays = [each for each in operands if isinstance(each, Form)]
        if is_float(common):
            taken = [UINT64 if each.dtype.kind == "u" else INT64 for each in arrays]
        number = next((each for each in operands if not isinstance(each, Form)), 0)
        if not is_float(common) and not _fits(number, common):
            # Every element is on the same side of this number, as it is of an infinity.
            beyond = pack_number(FLOAT32, math.inf if number > 0 else -math.inf)
            plan = _plan_rule(name, RULES[name], form, operands, [FLOAT32, FLOAT32])
            return replace(plan, packers=[lambda _: beyond])
    return _plan_rule(name, RULES[name], form, operands, taken)


def _plan_rule(
    name: str, rule: Rule, form: Form, operands: Sequence[Operand], taken: Sequence[DType]
) -> Plan:
    def build(*traced: Traced) -> Traced:
        return traced[0].graph.apply(name, rule, traced, [*taken, form.dtype])

    pairs = zip(operands, taken, strict=True)
    packers = [_choose_packer(each, dtype) for each, dtype in pairs if not isinstance(each, Form)]
    return Plan(form, build, packers)


def _choose_rule(name: str, library: str, form: Form, operands: Sequence[Operand]) -> Rule:
    last = operands[-1]
    # For JAX and for NumPy's scalars a power of 0.5 is no square root: that of -inf is inf.
    is_special = last != 0.5 or not (library == "jax" or _is_number(operands[0]))
    if name == "power" and not isinstance(last, Form) and last in SPECIAL_POWERS and is_special:
        special = RULES[SPECIAL_POWERS[last]]
        return lambda text, x, _exponent: special(text, x)
    if name == "floor_divide" and library == "jax" and not is_float(form.dtype):
        return _floor_divide_as_jax
    if name == "divide" and library == "torch" and _is_number(operands[0]):
        return functools.partial(_multiply_by_reciprocal, form.dtype)
    return _RULES[name]


def _choose_types(name: str, library: str, form: Form, operands: Sequence[Operand]) -> list[DType]:
    """The types to which the operands are converted. Mostly that is the type of the result."""
    first, last = operands[0], operands[-1]
    if name.startswith("logical_"):
        return [BOOL] * len(operands)
    if name == "where":
        return [BOOL, form.dtype, form.dtype]
    if name in ("isnan", "isinf", "isfinite") and isinstance(first, Form):
        return [first.dtype]
    # PyTorch does not round a factor or a divisor to the type of a tensor of halves.
    is_half = is_float(form.dtype) and form.dtype.itemsize == 2
    if library == "torch" and is_half and name in ("multiply", "divide", "floor_divide"):
        is_by_scalar = not isinstance(last, Form) or last.ndim == 0
        if is_by_scalar or (_is_number(first) and name != "floor_divide"):
            return [FLOAT32, FLOAT32]
    return [form.dtype] * len(operands)


def _plan_matmul(form: Form, ranks: Sequence[int]) -> Plan:
    def build(a: Traced, b: Traced) -> Traced:
        # JAX may round an operand to a narrower type, such as an integer to a half.
        a, b = (x if np.can_cast(x.dtype, form.dtype) else x.astype(form.dtype) for x in (a, b))
        return _op_writers.matmul(a, b, form.dtype)

    return Plan(form, build, flows=matmul_flows(ranks, form.ndim))


def plan_ufunc(
    name: str, function: Callable[..., Any], is_numpys: bool, *operands: Operand
) -> Plan:
    """`function` is what the user called, and `name` the ufunc that has its values."""
    form, is_first = try_out(function, operands, is_numpys)
    if name == "matmul":
        return _plan_matmul(form, [each.ndim for each in operands if isinstance(each, Form)])
    if name in COMPARISONS:
        return _plan_comparison(name, form, is_numpys, operands)
    library = "numpy" if is_numpys else form.library
    rule = _choose_rule(name, library, form, operands)
    taken = _choose_types(name, library, form, operands)
    # The trial has raised already if a Python number is the wrong one.
    needs_check = form.dtype.kind in "iu" and isinstance(operands[-1], Form)
    return replace(
        _plan_rule(name, rule, form, operands, taken),
        check=_CHECKS.get((library, name)) if needs_check else None,
        reuse="unchanged" if is_first else None,
    )


def _assign(old: Traced, new: Traced) -> Traced:
    def write(text: Writer, whole: Tensor, values: Tensor) -> Tensor:
        return text.convert(stretch(text, values, whole, "an update in place"), whole.dtype)

    return old.graph.add(write, [old, new], old.dtype, old.ndim)


def plan_update(name: str, function: Any, in_place: Any, old: Form, other: Operand) -> Plan:
    """Plans an update such as `y += other`. If the library has none in place, `y` is bound anew."""
    is_updated = try_out(in_place, (old, other), False).is_first
    plan = plan_ufunc(name, function, False, old, other)
    if not is_updated:
        return plan
    return replace(plan, form=old, build=lambda y, x: _assign(y, plan.build(y, x)), reuse="updated")


def plan_output(out: Form, values: Form) -> Plan:
    """Writes `values` into the `out` of a ufunc."""
    try_out(lambda y, x: np.maximum(x, x, out=y), (out, values), True)
    return Plan(out, _assign, reuse="updated")


def plan_conversion(dtype: Any, x: Form) -> Plan:
    """A copy with another type. PyTorch's tensors have no `astype`, but take NumPy's here."""
    form = x._replace(dtype=dtype)
    if x.library == "jax":
        form = try_out(lambda each: each.astype(dtype), [x], False).form
    return Plan(form, lambda each: each.astype(form.dtype))


def plan_copy(x: Form) -> Plan:
    return Plan(x, lambda each: each)


def _verify_weights(_shapes: Shapes, has_zero: Any) -> None:
    if has_zero:
        raise ZeroDivisionError("expected weights whose sum is not 0")


_NO_ZERO_WEIGHT = Check(lambda _, weight: [_reduce_all("any", weight == 0)], _verify_weights)


def plan_weighted_mean(total: Form, weight: Form) -> Plan:
    """The quotient of the two sums of `np.average`."""
    return replace(plan_ufunc("divide", np.divide, True, total, weight), check=_NO_ZERO_WEIGHT)


def _verify_indices(shapes: Shapes, lowest: Any, highest: Any) -> None:
    rows = shapes[0][0]
    if all(shapes[1]) and (lowest < -rows or highest >= rows):
        wrong = lowest if lowest < -rows else highest
        raise IndexError(f"expected indices from {-rows} to {rows - 1}, found {wrong}")


_INDEX_CHECK = Check(
    lambda _, indices: [_reduce_all(name, indices, initial=0) for name in ("min", "max")],
    _verify_indices,
)


def plan_indexing(table: Form, indices: Form) -> Plan:
    """`table[indices]`, for an array of integers."""
    if indices.is_scalar:
        refuse("indexing by a scalar, which gives a view", "index by an array, as in `x[i[None]]`")
    if indices.dtype == BOOL or (table.library == "torch" and indices.dtype == np.uint8):
        refuse("indexing by a mask", "use np.where")
    # The table of a trial has one element, whose index is 0.
    form = try_out(lambda x, i: x[i - i], [table, indices], False).form
    # JAX clamps an index that is out of range.
    clamps = table.library == "jax"
    build = functools.partial(take_rows, clamps=clamps)
    flows = (None, *range(indices.ndim, form.ndim)), tuple(range(indices.ndim))
    return Plan(form, build, check=None if clamps else _INDEX_CHECK, flows=flows)


def _run_op_lazily(bound: BoundOp, places: Sequence[Any], target: str | None, *given: Any) -> Any:
    return dispatch(bound.op, tuple(insert_blocks(places, given)), bound.options, None, target)


def plan_op(bound: BoundOp, places: tuple[Any, ...], *operands: Any) -> Plan:
    """Plans a call of one of `red`'s functions.

    `places` has an entry for each operand of the op: an Ellipsis if it is among `operands`, and
    otherwise the value that marks it as absent, such as None.

    The results are in the library of the first array. If there are several, the plan has a tuple
    for its form, and `plan_item` takes them apart.
    """

    def build(*traced: Any) -> Any:
        waiting = iter(traced)
        return bound(*(next(waiting) if each is ... else None for each in places))

    def describe(result: Traced) -> Form:
        is_scalar = x.library == "numpy" and not result.ndim
        return x._replace(dtype=result.dtype, ndim=result.ndim, is_scalar=is_scalar, is_weak=False)

    graph = Graph()
    x: Form = operands[0]
    found = build(
        *(graph.add(None, (), y.dtype, y.ndim) if isinstance(y, Form) else y for y in operands)
    )
    form: Any = tuple(map(describe, found)) if bound.op.pack else describe(found)
    # The one number that an op leaves without a type is `initial`, which takes that of the result.
    packers = [functools.partial(pack_number, form.dtype) for y in operands if type(y) is not Form]
    op, ranks = bound.op, [getattr(y, "ndim", 0) for y in insert_blocks(places, operands)]
    flows = op.flows(ranks, (form[0] if op.pack else form).ndim, bound.options)
    return Plan(
        form,
        build,
        packers,
        op.check and op.check(*bound.options),
        flows=[flow for flow, place in zip(flows, places, strict=True) if place is ...],
        run_lazily=functools.partial(_run_op_lazily, bound, places) if op.spans_chunks else None,
    )


def plan_item(number: int, forms: tuple[Form, ...]) -> Plan:
    return Plan(forms[number], operator.itemgetter(number), run_lazily=lambda _, x: x[number])


def plan_label_check(axis: int, ignore: int | None) -> Check:
    def measure(_logits: Traced, labels: Any, *_dy: Traced) -> list[Traced]:
        counted = labels if ignore is None else np.where(labels == ignore, 0, labels)
        return [_reduce_all(name, counted, initial=0) for name in ("min", "max")]

    def verify(shapes: Shapes, lowest: Any, highest: Any) -> None:
        classes = shapes[0][axis]
        if lowest < 0 or highest >= max(classes, 1):
            wrong = lowest if lowest < 0 else highest
            raise IndexError(f"expected labels from 0 to {classes - 1}, found {wrong}")

    return Check(measure, verify)
