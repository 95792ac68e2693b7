"""What the functions share: NumPy's rules for axes, types, masks and outputs."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from red import _native
from red._arrays import Operand, read_number
from red._device import DeviceArray
from red._dtypes import BOOL
from red._jit import Call, can_hold_result, plain_calls, remember
from red._native import try_cached_reduction
from red._replay import describe_call, find_replay
from red._slices import Slice, choose_slice
from red._traced import find_graph, trace_reduction
from red._tracing import refuse_traced


def reduce(
    name: str,
    variant: Any,
    x: Any,
    axis: Any,
    keepdims: bool,
    out: Any,
    where: Any,
    initial: Any,
    target: str | None,
) -> Any:
    """`variant` is the function's own: `tie`, `dtype`, that and the correction, or quantization."""
    result = try_cached_reduction(
        plain_calls, name, variant, target, x, axis, keepdims, out, where, initial
    )
    if result is not None:
        return result

    tensors = (x,) if where is True else (x, where)
    is_pure = out is None and initial is None
    call_key = describe_call(variant, (name, axis, keepdims, target), tensors) if is_pure else None
    if call_key and (replay := find_replay(call_key)):
        return replay.run(tensors)

    if graph := find_graph(x, where, initial):
        x = graph.lift(x)
        axes = resolve_axes(axis, x.ndim, name)
        return trace_reduction(name, variant, x, axes, bool(keepdims), out, where, initial)

    call = Call(x, target)
    array = call.x
    if array is not x and out is None:
        result = try_cached_reduction(
            plain_calls, name, variant, target, array, axis, keepdims, out, where, initial
        )
        if result is not None:
            return call.adopt(np.asarray(result))

    with call.entered():
        reduction = _Reduction(name, call, axis, keepdims)
        wanted = reduction.prepare(variant, out, where, initial)
        reducer = call.get_code(_native.Reducer, wanted)
        result = reduction.run(wanted, reducer, out)
    is_plain = not call.queue and 0 not in array.shape
    if is_plain and (out is None or reduction.writes_in_place(wanted, out)):
        dtypes = array.dtype, None if out is None else out.dtype
        key = name, variant, target, *dtypes, wanted.has_mask, wanted.has_initial
        remember(key, (reducer, wanted.result, wanted.reports_all_nan))
    if not wanted.reports_all_nan:
        call.keep_replay(call_key, tensors)
    return result


def resolve_axes(axis: Any, rank: int, name: str) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    is_one = not isinstance(axis, Sequence) and not getattr(axis, "ndim", 0)
    axes = (axis,) if is_one else tuple(axis)
    if any(isinstance(each, bool | np.bool_) for each in axes):
        raise TypeError("expected an integer for an axis, found a bool")
    axes = tuple(map(operator.index, axes))
    # NumPy lets a scalar have an axis, except in these three functions.
    if rank == 0 and is_one and axes[0] in (0, -1) and name not in ("mean", "var", "std"):
        return ()
    return normalize_axis_tuple(axes, rank)


class _Reduction:
    def __init__(self, name: str, call: Call, axis: Any, keepdims: bool) -> None:
        x = call.x
        self._name, self._call, self._queue, self._x = name, call, call.queue, x
        self._axes = resolve_axes(axis, len(x.shape), name)
        self._is_empty = any(x.shape[each] == 0 for each in self._axes)
        self._shape = tuple(
            1 if each in self._axes else extent
            for each, extent in enumerate(x.shape)
            if keepdims or each not in self._axes
        )
        self._arguments: list[Any] = [x]
        self._out: Operand | None = None

    def prepare(self, variant: Any, out: Any, where: Any, initial: Any) -> Slice:
        if out is not None:
            self._out = self._call.view_output(out, self._shape)
        wanted = choose_slice(
            self._name,
            variant,
            self._x.dtype,
            out=None if self._out is None else self._out.dtype,
            is_empty=self._is_empty,
            has_mask=where is not True,
            has_initial=initial is not None,
        )
        if wanted.has_mask:
            self._arguments.append(self._view_mask(where))
        if wanted.has_initial:
            self._arguments.append(np.empty((), wanted.result))
            self._arguments[-1][()] = read_number(initial)
        return wanted

    def _view_mask(self, where: Any) -> Operand:
        if isinstance(where, list | tuple | int):
            refuse_traced(where)
            where = np.asarray(where, BOOL)
        mask = self._call.view(where, "`where`")
        if mask.dtype != BOOL:
            raise TypeError(f"expected bool for `where`, found {mask.dtype}")
        if isinstance(mask, DeviceArray):
            return mask.broadcast_to(self._x.shape)
        return np.broadcast_to(mask, self._x.shape)

    def writes_in_place(self, wanted: Slice, out: Any) -> bool:
        return (
            out is self._out
            and can_hold_result(out, wanted.result, self._arguments)
            and out.flags.forc
            and not wanted.reports_all_nan
        )

    def run(self, wanted: Slice, reducer: _native.Reducer, out: Any) -> Any:
        queue = self._queue
        is_in_place = out is not None and self.writes_in_place(wanted, out)
        results = [out if is_in_place else self._call.allocate(self._shape, wanted.result)]
        if wanted.reports_all_nan:
            results.append(self._call.allocate(self._shape, BOOL))
        axes = sum(1 << each for each in self._axes)
        self._call.run(reducer, self._arguments, results, axes)
        if wanted.reports_all_nan and (queue.download(results[1]) if queue else results[1]).any():
            raise ValueError(f"expected a number in each slice for {self._name}, found only NaNs")

        if out is None:
            return self._call.adopt(results[0])
        if not is_in_place:
            self._call.copy_to_output(results[0], out)
        return out
