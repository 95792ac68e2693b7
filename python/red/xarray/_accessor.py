"""The methods behind `.red`. xarray's own `reduce` gives their results labels and attributes."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

import red
from red.xarray._groups import GroupBy
from red.xarray._positions import find_labels, find_positions
from red.xarray._reductions import (
    Dims,
    Flag,
    Labelled,
    Reducer,
    Reduction,
    has_kernels,
    keeps_attrs,
    list_coords_along,
    list_dims,
    list_non_numeric,
    map_variables,
)
from red.xarray._weighted import Weighted
from red.xarray._windows import Coarsen, Rolling


def _find_quantiles(
    x: xr.Variable, q: Any, dims: list[Hashable], method: Any, skipna: Flag
) -> xr.Variable:
    if not has_kernels(x.data):
        return x.quantile(q, dims, method, skipna=skipna)
    find = getattr(red, Reduction("quantile", {"skipna": skipna}).get_kind(x.data))
    found = find(x.data, q, x.get_axis_num(dims), method=method)
    return xr.Variable(["quantile"] * q.ndim + [d for d in x.dims if d not in dims], found)


class Accessor(Reducer[Labelled]):
    """`array.red` or `dataset.red`. See xarray's methods of the same names for the parameters."""

    def __init__(self, obj: Labelled) -> None:
        self._obj: Labelled = obj

    def _reduce(self, reduction: Reduction, dim: Dims, keep_attrs: Flag) -> Labelled:
        return reduction.reduce(self._obj, dim, keep_attrs)

    def cumsum(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None, **more: Any
    ) -> Labelled:
        """The running sums."""
        return self._reduce(Reduction("cumsum", {"skipna": skipna, **more}), dim, keep_attrs)

    def cumprod(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None, **more: Any
    ) -> Labelled:
        """The running products."""
        return self._reduce(Reduction("cumprod", {"skipna": skipna, **more}), dim, keep_attrs)

    def quantile(
        self,
        q: Any,
        dim: Dims = None,
        *,
        method: str = "linear",
        keep_attrs: Flag = None,
        skipna: Flag = None,
        numeric_only: bool = False,
    ) -> Labelled:
        """The quantiles `q`, along a new dimension "quantile" if `q` has an axis."""
        obj, q = self._obj, np.asarray(q, np.float64)
        dims = list_dims(dim, obj.dims)
        if q.ndim > 1 or not set(dims) <= set(obj.dims):
            raise ValueError(
                f"expected a q with at most one axis, and dimensions among {tuple(obj.dims)}; "
                f"found {q.ndim} axes and {tuple(dims)}"
            )

        def find(x: xr.DataArray) -> xr.DataArray:
            own = [each for each in x.dims if each in dims]
            if x.dims and not own:
                return x
            found = _find_quantiles(x.variable, q, own, method, skipna)
            return xr.DataArray(found, x.drop_vars(list_coords_along(x, dims)).coords, name=x.name)

        if numeric_only and isinstance(obj, xr.Dataset):
            obj = obj.drop_vars(list_non_numeric(obj, dims))
        # As in xarray, a quantile also drops the coordinates that have no dimension.
        obj = obj.drop_vars([name for name, each in obj.coords.items() if not each.dims])
        found = map_variables(obj, find, keeps_attrs(keep_attrs))
        kept = obj.drop_vars(list_coords_along(obj, dims)).coords
        return found.assign_coords(kept).assign_coords(quantile=q)

    def argmin(self, dim: Dims = None, *, keep_attrs: Flag = None, skipna: Flag = None) -> Any:
        """The position of the least element. Several dimensions give a dict of positions."""
        return find_positions(self._obj, Reduction("argmin", {"skipna": skipna}), dim, keep_attrs)

    def argmax(self, dim: Dims = None, *, keep_attrs: Flag = None, skipna: Flag = None) -> Any:
        """The position of the largest element. Several dimensions give a dict of positions."""
        return find_positions(self._obj, Reduction("argmax", {"skipna": skipna}), dim, keep_attrs)

    def _find_labels(
        self, name: str, dim: Hashable, skipna: Flag, fill_value: Any, keep_attrs: Flag
    ) -> Labelled:
        reduction = Reduction(name, {"skipna": skipna})
        find = functools.partial(find_labels, reduction=reduction, dim=dim, fill_value=fill_value)
        return map_variables(self._obj, find, keeps_attrs(keep_attrs))

    def idxmin(
        self,
        dim: Hashable = None,
        *,
        skipna: Flag = None,
        fill_value: Any = None,
        keep_attrs: Flag = None,
    ) -> Labelled:
        """The label of the least element. A slice of NaNs gives `fill_value`, or else a gap."""
        return self._find_labels("argmin", dim, skipna, fill_value, keep_attrs)

    def idxmax(
        self,
        dim: Hashable = None,
        *,
        skipna: Flag = None,
        fill_value: Any = None,
        keep_attrs: Flag = None,
    ) -> Labelled:
        """The label of the largest element. A slice of NaNs gives `fill_value`, or else a gap."""
        return self._find_labels("argmax", dim, skipna, fill_value, keep_attrs)

    def rolling(
        self,
        dim: Mapping[Any, int] | None = None,
        min_periods: int | None = None,
        center: bool | Mapping[Any, bool] = False,
        **windows: int,
    ) -> Rolling[Labelled]:
        """A window at each element, as in `rolling(time=31).mean()`."""
        return Rolling(self._obj.rolling(dim, min_periods, center, **windows))

    def cumulative(self, dim: str | Iterable[Hashable], min_periods: int = 1) -> Rolling[Labelled]:
        """A window from the start to each element, as in `cumulative("time").max()`."""
        return Rolling(self._obj.cumulative(dim, min_periods))

    def coarsen(self, *given: Any, **named: Any) -> Coarsen[Labelled]:
        """Blocks that do not overlap, as in `coarsen(lat=2, lon=2).mean()`."""
        return Coarsen(self._obj.coarsen(*given, **named))

    def groupby(self, *given: Any, **named: Any) -> GroupBy[Labelled]:
        """Groups by label, as in `groupby("time.month").mean()`."""
        return GroupBy(self._obj.groupby(*given, **named), self._obj)

    def groupby_bins(self, *given: Any, **named: Any) -> GroupBy[Labelled]:
        """Groups by interval, as in `groupby_bins("lat", [-90, 0, 90]).mean()`."""
        return GroupBy(self._obj.groupby_bins(*given, **named), self._obj)

    def resample(self, *given: Any, **named: Any) -> GroupBy[Labelled]:
        """Groups by period, as in `resample(time="MS").sum()`."""
        return GroupBy(self._obj.resample(*given, **named), self._obj)

    def weighted(self, weights: xr.DataArray) -> Weighted[Labelled]:
        """Reductions with weights, as in `weighted(area).mean(("lat", "lon"))`."""
        return Weighted(self._obj.weighted(weights))
