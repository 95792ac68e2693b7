"""The functions that write the programs of scans, and of their gradients.

As those of `red._op_writers` do, each takes its traced arrays and then its options.
"""

import functools
import math
from typing import Any

import numpy as np

from red._axes import resolve_one_axis
from red._broadcasting import stretch
from red._dtypes import BOOL, FLOAT32, FLOAT64, DType, from_name, is_float, to_mlir_type
from red._fusion.forms import Form
from red._fusion.merging import trace_block
from red._kinds import KINDS
from red._merges import Merge, spell_bits, trace_scan
from red._op_writers import add_op, flatten_for_axis
from red._slices import Step, choose_slice
from red._traced import Traced
from red._writer import UNIT_AXIS, Tensor, Writer


def choose_scan_type(
    name: str, source: DType, dtype: str | None, out: DType | None = None
) -> DType:
    """The type of the running reduction `name`, such as "nansum". It is that of the reduction."""
    chosen = None if dtype is None else from_name(dtype)
    if chosen is not None and name in ("min", "max"):
        return chosen
    return choose_slice(name, chosen, source, out=out).result


def scan(x: Any, name: str, axis: Any, reverse: bool, exclusive: bool, dtype: str | None) -> Traced:
    kind, result = KINDS[name.removeprefix("nan")], choose_scan_type(name, x.dtype, dtype)
    ignores_nan = name.startswith("nan") and is_float(x.dtype)
    x = flatten_for_axis(x, axis)
    if ignores_nan and not is_float(result):
        x, ignores_nan = np.where(np.isnan(x), int(kind.get_identity(result)), x), False
    if result == BOOL and kind.is_total:
        kind = KINDS["max" if kind.merge == "add" else "min"]
    # The op itself widens, and gives floats of integers.
    if kind.is_extreme or (is_float(x.dtype) and not is_float(result)):
        x = x.astype(result)
    rules = Step(kind, x.dtype, result, ignores_nan).spell_clauses()
    direction = " reverse" * bool(reverse) + " exclusive" * bool(exclusive)
    clauses = f"axis = {resolve_one_axis(axis, x.ndim)}{direction} {rules}"
    return add_op(f"scan {kind.name}", clauses, result, x)


def _scale(x: Any, factor: Any) -> Any:
    """x times `factor`, but 0 for an x of 0 even if the factor is a product that has overflowed."""
    return np.where((x == 0) & np.isinf(factor), 0, x * factor) if is_float(x.dtype) else x * factor


def _compose(dtype: DType) -> Merge:
    """The merge of states (a, b), each of which stands for the function from h to a h + b."""
    name, suffix = to_mlir_type(dtype), "f" if is_float(dtype) else "i"
    mark = "{red.keeps_zero}" * is_float(dtype)
    block = f"""^bb0(%a1: {name}, %b1: {name}, %a2: {name}, %b2: {name}):
    %a = arith.mul{suffix} %a1, %a2 {mark} : {name}
    %left = arith.mul{suffix} %b1, %a2 {mark} : {name}
    %b = arith.add{suffix} %left, %b2 : {name}"""
    identity = spell_bits(1, dtype), spell_bits(0, dtype)
    return Merge(block, f"%a, %b : {name}, {name}", (dtype.name,) * 2, identity, False, True)


def _recur(a: Any, b: Any, axis: int, reverse: bool, exclusive: bool = False) -> tuple[Any, ...]:
    """The running product of `a`, and the recurrence from 0. Both have one type."""
    if is_float(a.dtype):
        # The first factor meets no state, but a NaN there must show.
        b = np.where(np.isnan(a), a, b)
    return trace_scan(_compose(a.dtype), [a, b], axis, reverse, exclusive)


def _widen(x: Traced, dtype: DType) -> Any:
    """`x` in the type in which to compute a result of `dtype`."""
    return x.astype(FLOAT32 if is_float(dtype) and dtype.itemsize < 4 else dtype)


def _spread_initial(initial: Traced, h: Traced, axis: int) -> Traced:
    """`initial` broadcasts to the shape of `h` without `axis`, or with an extent of 1 there."""

    def write(text: Writer, own: Tensor, whole: Tensor) -> Tensor:
        places = [place for place in range(h.ndim) if place != axis]
        if initial.ndim < h.ndim:
            return stretch(text, own, whole, "`initial`", places[len(places) - initial.ndim :])
        first = Tensor("", whole.dtype, (*whole.axes[:axis], UNIT_AXIS, *whole.axes[axis + 1 :]))
        return text.broadcast(stretch(text, own, first, "`initial`"), whole.axes)

    return h.graph.add(write, [initial, h], initial.dtype, h.ndim)


def linear_recurrence(
    a: Traced, b: Traced, initial: Traced | None, axis: Any, reverse: bool, dtype: DType
) -> Any:
    number = resolve_one_axis(axis, max(a.ndim, b.ndim))
    decay, h = _recur(_widen(a, dtype), _widen(b, dtype), number, bool(reverse))
    if initial is not None:
        h = _scale(_spread_initial(_widen(initial, dtype), h, number), decay) + h
    return h.astype(dtype)


def _pass_back(a: Any, dy: Any, axis: int, reverse: bool) -> Any:
    """g[t] = dy[t] + a[t + 1] g[t + 1], the gradient of a recurrence with respect to b.

    An exclusive recurrence in the other direction gives the second term, with no shifted copy of a.
    """
    return dy + _recur(a, a * dy, axis, not reverse, exclusive=True)[1]


def linear_recurrence_grad(dy: Traced, a: Traced, axis: int, reverse: bool) -> Any:
    found = _pass_back(_widen(a, dy.dtype), _widen(dy, dy.dtype), axis + dy.ndim, reverse)
    return found.astype(dy.dtype)


def _add_weights(first: Any, second: Any) -> tuple[Any, Any]:
    """A state is the largest element, and the sum of e^(x - largest)."""
    top = np.maximum(first[0], second[0])
    return top, first[1] * _weigh(first[0], top) + second[1] * _weigh(second[0], top)


def _weigh(x: Any, top: Any) -> Any:
    """e^(x - top), which is 1 also if both are the same infinity."""
    return np.exp(np.where(x == top, 0, x - top))


@functools.cache
def _trace_weights(dtype: DType) -> Merge:
    block, yielded, _ = trace_block(_add_weights, Form("numpy", dtype, 0), [dtype] * 2, tuple)
    identity = spell_bits(-math.inf, dtype), spell_bits(0, dtype)
    return Merge(block, yielded, (dtype.name,) * 2, identity, commutative=True, is_tuple=True)


def scan_grad(x: Traced, dy: Traced, name: str, axis: int) -> Any:
    """The gradient of a forward scan by "prod" or "logsumexp". Each is a recurrence."""
    number = axis + x.ndim
    if name == "prod":
        # The products before and after an element may leave the range, and their product not.
        wide = x.astype(FLOAT64)
        before = scan(wide, name, axis, reverse=False, exclusive=True, dtype=None)
        after = _pass_back(wide, dy.astype(FLOAT64), number, reverse=False)
        return np.where(after == 0, _scale(after, before), _scale(before, after)).astype(x.dtype)
    # The rounded results would not tell the weights of large elements, so those are found anew.
    own = _widen(x, x.dtype)
    merge, ones = _trace_weights(own.dtype), x.graph.lift_as(1, own.dtype)
    states: Any = trace_scan(merge, [own, ones], number, reverse=False, exclusive=True)
    top, total = states
    both = np.maximum(top, own)
    earlier, weight = total * _weigh(top, both), _weigh(own, both)
    passed = _pass_back(earlier / (earlier + weight), _widen(dy, x.dtype), number, reverse=False)
    return (weight / (earlier + weight) * passed).astype(x.dtype)
