"""Registers the scans of `torch.ops.red`, in the way of `red.torch._ops`.

The gradient of each is a scan in the other direction.
"""

from typing import Any

from red import _scan_writers
from red.torch._formulas import shift
from red.torch._ops import add_derivatives, define, define_gradient, empty_like


def _scan_program(x: Any, kind: str, axis: int, reverse: bool, dtype: str) -> Any:
    return _scan_writers.scan(x, kind, axis, reverse, False, dtype)


# Only a sum is ever reversed, as the gradient of another.
scan = define(
    "scan(Tensor x, str kind, int axis, bool reverse, ScalarType dtype) -> Tensor",
    lambda x, _, __, ___, dtype: x.new_empty(x.shape, dtype=dtype),
    _scan_program,
)
scan_grad = define_gradient(
    "scan_grad(Tensor x, Tensor dy, str kind, int axis) -> Tensor",
    empty_like,
    function=_scan_writers.scan_grad,
)


def _scan_backward(ctx: Any, dys: Any, x: Any, kind: str, axis: int, reverse: bool, _: Any) -> Any:
    if kind == "sum":
        return [scan(*dys, kind, axis, not reverse, dys[0].dtype).to(ctx.input_type)]
    return [scan_grad(x, *dys, kind, axis)]


add_derivatives(
    scan, _scan_backward, lambda given, _, kind, *__: [None] if kind == "sum" else given
)


def _recurrence_program(b: Any, a: Any, initial: Any, axis: int, reverse: bool) -> Any:
    return _scan_writers.linear_recurrence(a, b, initial, axis, reverse, b.dtype)


# `a` broadcasts to `b`. So does `initial`, which has an extent of 1 along the axis.
recurrence = define(
    "recurrence(Tensor b, Tensor a, Tensor? initial, int axis, bool reverse) -> Tensor",
    empty_like,
    _recurrence_program,
    weights=(1, 2),
)
recurrence_grad = define_gradient(
    "recurrence_grad(Tensor dy, Tensor a, int axis, bool reverse) -> Tensor",
    empty_like,
    function=_scan_writers.linear_recurrence_grad,
    weights=(1,),
)


def _recurrence_backward(
    ctx: Any, dys: Any, h: Any, a: Any, initial: Any, axis: int, reverse: bool
) -> list[Any]:
    found = [db := recurrence_grad(*dys, a, axis, reverse), None, None]
    if ctx.needs_input_grad[1]:
        before = shift(h, 0 if initial is None else initial, 1, axis, reverse)
        found[1] = (db * before).sum_to_size(a.shape).to(a.dtype)
    if initial is not None and ctx.needs_input_grad[2]:
        count = min(h.shape[axis], 1)
        start = h.shape[axis] - count if reverse else 0
        first, factor = (x.expand(h.shape).narrow(axis, start, count) for x in (db, a))
        found[2] = (first * factor).sum_to_size(initial.shape).to(initial.dtype)
    return found


add_derivatives(recurrence, _recurrence_backward, lambda given, h, *_: [h, *given[1:]])
