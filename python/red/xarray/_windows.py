"""`rolling` and `coarsen`."""

import functools
from collections.abc import Sequence
from typing import Any, Generic, cast

import numpy as np
import xarray as xr

import red
from red._dtypes import is_float
from red._windows import move_along
from red.xarray._reductions import (
    Dims,
    Flag,
    IterableWrapper,
    Labelled,
    Reducer,
    Reduction,
    Wrapper,
    has_kernels,
    keeps_attrs,
    map_variables,
)

# For each axis of a window: its number, the window's extent, and whether that is centred.
_Axes = Sequence[tuple[int, int, bool]]


@red.fuse
def _count(x: Any, axes: _Axes, least: int) -> Any:
    return move_along("nansum", np.where(x == x, 1.0, np.nan), axes, least, None, None, {})


@red.fuse
def _find_positions(x: Any, kind: str, axes: _Axes, least: int, missing: Any) -> Any:
    """xarray also counts the places that are `missing` from a window before the axis starts."""
    positions = move_along(kind, x, axes, 1, None, None, {}) + missing
    return np.where(np.isnan(_count(x, axes, least)), np.nan, positions)


def _roll(data: Any, name: str, axes: _Axes, least: int, options: dict[str, Any]) -> Any:
    if name == "count":
        return _count(data, axes, least)
    # A window with too few elements is NaN, so every result is a float.
    data = data if is_float(data.dtype) else data.astype(np.float64)
    if not name.startswith("arg"):
        return move_along(f"nan{name}", data, axes, least, None, None, dict(options))
    if len(axes) != 1:
        raise ValueError(f"expected windows along one dimension for {name}, found {len(axes)}")
    ((axis, window, center),) = axes
    missing = np.maximum((window // 2 if center else window - 1) - np.arange(data.shape[axis]), 0)
    shape = -1, *[1] * (data.ndim - 1 - axis)
    return _find_positions(data, f"nan{name}", axes, least, missing.reshape(shape))


class Rolling(IterableWrapper, Generic[Labelled]):
    """A result for each element's window, which is NaN if too few elements count.

    As in xarray, a window always skips its NaNs, so `skipna` changes nothing.
    """

    def _reduce(self, name: str, keep_attrs: Flag, **options: Any) -> Labelled:
        roll = functools.partial(self._reduce_variable, name, options)
        found = map_variables(self._own.obj, roll, keeps_attrs(keep_attrs))
        return cast(Labelled, found.assign_coords(self._own.obj.coords))

    def _reduce_variable(self, name: str, options: dict[str, Any], x: xr.DataArray) -> Any:
        # xarray's rolling of a Dataset holds a rolling for each variable that the windows cross.
        own = self._own.rollings.get(x.name) if hasattr(self._own, "rollings") else self._own
        if own is None:
            return x
        if not has_kernels(x.data):
            return getattr(own, name)(**options)
        axes = tuple(zip(x.get_axis_num(own.dim), map(int, own.window), own.center, strict=True))
        if own.min_periods > np.prod(own.window):
            raise ValueError(f"expected min_periods within the window, found {own.min_periods}")
        found = _roll(x.data, name, axes, int(own.min_periods), options)
        return xr.DataArray(found, dims=x.dims, name=x.name)

    def count(self, keep_attrs: Flag = None) -> Labelled:
        return self._reduce("count", keep_attrs)

    def sum(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("sum", keep_attrs)

    def prod(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("prod", keep_attrs)

    def mean(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("mean", keep_attrs)

    def min(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("min", keep_attrs)

    def max(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("max", keep_attrs)

    def median(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("median", keep_attrs)

    def argmin(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("argmin", keep_attrs)

    def argmax(self, keep_attrs: Flag = None, *, skipna: Flag = None) -> Labelled:
        return self._reduce("argmax", keep_attrs)

    def var(self, keep_attrs: Flag = None, *, skipna: Flag = None, ddof: int = 0) -> Labelled:
        return self._reduce("var", keep_attrs, ddof=ddof)

    def std(self, keep_attrs: Flag = None, *, skipna: Flag = None, ddof: int = 0) -> Labelled:
        return self._reduce("std", keep_attrs, ddof=ddof)


class Coarsen(Wrapper, Reducer[Labelled]):
    """A result for each block. xarray cuts the blocks, and finds their labels."""

    def _reduce(self, reduction: Reduction, dim: Dims, keep_attrs: Flag) -> Labelled:
        if dim is not None:
            raise TypeError(
                f"expected no dimension for the {reduction.name} of blocks, found {dim}"
            )
        return cast(Labelled, self._own.reduce(reduction, keep_attrs))
