"""What the functions share: NumPy's rules for axes, types, masks and outputs."""

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from red import _native
from red._arrays import Operand, find_library, read_number, view_beside
from red._device import DeviceArray
from red._dtypes import BOOL, FLOAT64, INT64, UINT64, DType, is_float, to_supported, widen_float8
from red._jit import Call, plain_calls, remember
from red._kinds import KINDS, Kind
from red._native import try_cached_reduction
from red._quantized import Quantization
from red._slices import Slice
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
        # An option may have no hash.
        with contextlib.suppress(TypeError):
            key = name, variant, target, *dtypes, wanted.has_mask, wanted.has_initial
            remember(key, (reducer, wanted.result, wanted.reports_all_nan))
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


class _Reduction:
    def __init__(self, name: str, call: Call, axis: Any, keepdims: bool) -> None:
        x = call.x
        self._name, self._call, self._queue, self._x = name, call, call.queue, x
        self._kind = KINDS[name.removeprefix("nan")]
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
        kind, source = self._kind, self._x.dtype
        if kind.finds_position and variant not in ("first", "last"):
            raise ValueError(f"expected 'first' or 'last' for tie, found {variant!r}")
        chosen, correction = variant if kind.takes_correction else (variant, 0)
        if not math.isfinite(correction):
            raise ValueError(f"expected a finite ddof or correction, found {correction}")
        if self._is_empty and initial is None and (kind.is_extreme or kind.finds_position):
            hint = "; pass `initial`" * kind.is_extreme
            raise ValueError(f"expected slices that are not empty for {self._name}{hint}")
        has_mask = where is not True
        if has_mask and initial is None and kind.is_extreme:
            raise ValueError(f"expected `initial` with `where`, since {self._name} has no identity")

        if out is not None:
            self._out = self._view_output(out)
        if isinstance(variant, Quantization):
            if has_mask or initial is not None:
                raise ValueError("expected neither `where` nor `initial` with `scale`")
            return Slice(kind, source, variant.choose_result_type(source), quantization=variant)
        dtype = _choose_result_type(
            kind, source, chosen, None if self._out is None else self._out.dtype
        )
        if self._name == "nanmean" and is_float(source) and not is_float(dtype):
            raise TypeError(f"expected a float dtype for nanmean of floats, found {dtype}")
        if has_mask:
            self._arguments.append(self._view_mask(where))
        if initial is not None:
            self._arguments.append(np.empty((), dtype))
            self._arguments[-1][()] = read_number(initial)
        if dtype == BOOL and kind.is_total:
            kind = KINDS["all" if kind.merge == "multiply" else "any"]
        # With no element, a NaN as `initial` must stay one.
        ignores_nan = self._name.startswith("nan") and is_float(source) and not self._is_empty
        return Slice(
            kind,
            source,
            dtype,
            ignores_nan,
            float(correction),
            kind.finds_position and variant == "last",
            has_mask,
            initial is not None,
        )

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

    def _view_output(self, out: Any) -> Operand:
        if not isinstance(out, np.ndarray) and not hasattr(out, "__setitem__"):
            raise TypeError(f"expected an array for `out`, found {type(out).__name__}")
        view = view_beside(out, self._queue, "`out`")
        if self._queue and not isinstance(view, DeviceArray):
            raise ValueError("expected `out` on the device of x, found it in host memory")
        if view.shape != self._shape:
            raise ValueError(f"expected the shape {self._shape} for `out`, found {view.shape}")
        return view

    def writes_in_place(self, wanted: Slice, out: Any) -> bool:
        return (
            isinstance(out, np.ndarray)
            and out is self._out
            and out.dtype == wanted.result
            and out.flags.writeable
            and out.flags.forc
            and not wanted.reports_all_nan
            and not any(np.may_share_memory(out, each) for each in self._arguments)
        )

    def run(self, wanted: Slice, reducer: _native.Reducer, out: Any) -> Any:
        queue = self._queue
        is_in_place = out is not None and self.writes_in_place(wanted, out)
        results = [out if is_in_place else self._call.allocate(self._shape, wanted.result)]
        if wanted.reports_all_nan:
            results.append(self._call.allocate(self._shape, BOOL))
        axes = sum(1 << each for each in self._axes)
        reducer.apply(axes, self._arguments, results, self._call.stream)
        if wanted.reports_all_nan and (queue.download(results[1]) if queue else results[1]).any():
            raise ValueError(f"expected a number in each slice for {self._name}, found only NaNs")

        if out is None:
            return self._call.adopt(results[0])
        if queue:
            out[...] = self._call.adopt(results[0])
        elif not is_in_place:
            find_library(out).assign(results[0])
        return out
