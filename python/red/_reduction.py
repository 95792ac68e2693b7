"""What the functions share: NumPy's rules for axes, types, masks and outputs."""

import contextlib
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from red import _native
from red._arrays import Library, Operand, choose_queue, find_library, read_number, view_beside
from red._device import DeviceArray, Queue, working_on
from red._dtypes import BOOL, FLOAT64, INT64, UINT64, DType, is_float, to_supported, widen_float8
from red._kinds import KINDS, Kind
from red._native import try_cached
from red._quantized import Quantization
from red._settings import check_target, get_cache_folder, get_pipeline_options
from red._slices import Slice
from red._tracing import refuse_traced

# Options such as `scale` and `ddof` may differ in every call, so the caches have this cap.
_MOST_CACHED = 512

# The calls that `try_cached` can make alone.
_calls: dict[Any, tuple[_native.Reducer, DType, bool]] = {}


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
    result = try_cached(_calls, name, variant, target, x, axis, keepdims, out, where, initial)
    if result is not None:
        return result

    check_target(target)
    library = find_library(x)
    queue = choose_queue(library, target)
    array = library.view(queue)
    if array is not x and out is None:
        result = try_cached(
            _calls, name, variant, target, array, axis, keepdims, out, where, initial
        )
        if result is not None:
            return library.adopt(np.asarray(result), None)

    with working_on(queue):
        call = _Call(name, library, queue, array, axis, keepdims)
        wanted = call.prepare(variant, out, where, initial)
        reducer = _create_reducer(wanted, queue.target if queue else target or "cpu", bool(queue))
        result = call.run(wanted, reducer, out)
    if not queue and 0 not in array.shape and (out is None or call.writes_in_place(wanted, out)):
        dtypes = array.dtype, None if out is None else out.dtype
        if len(_calls) >= _MOST_CACHED:
            _calls.clear()
        with contextlib.suppress(TypeError):
            key = name, variant, target, *dtypes, wanted.has_mask, wanted.has_initial
            _calls[key] = reducer, wanted.result, wanted.reports_all_nan
    return result


@functools.lru_cache(_MOST_CACHED)
def _create_reducer(wanted: Slice, target: str, is_on_device: bool) -> _native.Reducer:
    options = get_pipeline_options(target, is_on_device)
    return _native.Reducer(wanted.write(), target, options, get_cache_folder())


def forget_kernels() -> None:
    _calls.clear()
    _create_reducer.cache_clear()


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


class _Call:
    def __init__(
        self,
        name: str,
        library: Library,
        queue: Queue | None,
        x: Operand,
        axis: Any,
        keepdims: bool,
    ) -> None:
        self._name, self._library, self._queue, self._x = name, library, queue, x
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
        mask = view_beside(where, self._queue, "`where`")
        if mask.dtype != BOOL:
            raise TypeError(f"expected bool for `where`, found {mask.dtype}")
        if self._queue and isinstance(mask, np.ndarray):
            mask = self._queue.upload(mask)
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

    def _allocate(self, dtype: DType) -> Any:
        if self._queue:
            return self._library.allocate(self._queue, self._shape, dtype)
        return _native.create_result(self._shape, dtype)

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
        results = [out if is_in_place else self._allocate(wanted.result)]
        if wanted.reports_all_nan:
            results.append(self._allocate(BOOL))
        axes = sum(1 << each for each in self._axes)
        reducer.apply(axes, self._arguments, results, queue.stream if queue else 0)
        if wanted.reports_all_nan and (queue.download(results[1]) if queue else results[1]).any():
            raise ValueError(f"expected a number in each slice for {self._name}, found only NaNs")

        if out is None:
            return self._library.adopt(results[0], queue)
        if queue:
            out[...] = self._library.adopt(results[0], queue)
        elif not is_in_place:
            find_library(out).assign(results[0])
        return out
