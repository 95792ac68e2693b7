"""`weighted`. Each statistic is one fused function, so no product with the weights is stored."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Generic, cast

import numpy as np
import xarray as xr

import red
from red._dtypes import is_float
from red.xarray._reductions import (
    Dims,
    Flag,
    Labelled,
    Wrapper,
    has_kernels,
    keeps_attrs,
    list_coords_along,
    list_dims,
    map_variables,
)

# Each statistic takes the array, weights that broadcast against it, the axes, and `skipna`.
_Axes = tuple[int, ...]


def _sum(x: Any, weights: Any, axes: _Axes, skipna: bool) -> Any:
    terms = (np.where(np.isnan(x), 0, x) if skipna and is_float(x.dtype) else x) * weights
    return red.sum(terms, axes)


def _sum_of_weights(x: Any, weights: Any, axes: _Axes, _skipna: bool) -> Any:
    total = red.sum((x == x) * weights, axes)
    return np.where(total == 0, np.nan, total)


def _mean(x: Any, weights: Any, axes: _Axes, skipna: bool) -> Any:
    return _sum(x, weights, axes, skipna) / _sum_of_weights(x, weights, axes, skipna)


def _sum_of_squares(x: Any, weights: Any, axes: _Axes, skipna: bool) -> Any:
    return _sum(
        (x - np.expand_dims(_mean(x, weights, axes, True), axes)) ** 2, weights, axes, skipna
    )


def _var(x: Any, weights: Any, axes: _Axes, skipna: bool) -> Any:
    return _sum_of_squares(x, weights, axes, skipna) / _sum_of_weights(x, weights, axes, skipna)


def _std(x: Any, weights: Any, axes: _Axes, skipna: bool) -> Any:
    return np.sqrt(_var(x, weights, axes, skipna))


_STATISTICS: dict[str, Callable[..., Any]] = {
    each.__name__[1:]: red.fuse(each)
    for each in (_sum, _sum_of_weights, _mean, _sum_of_squares, _var, _std)
}


@red.fuse
def _interpolate(values: Any, weights: Any, q: Any, skipna: bool) -> Any:
    """The weighted quantiles of sorted rows, by Akinshin's extension of the linear method.

    The elements share the range from 0 to 1 by their weights. A quantile is their mean over a part
    of that range, whose width is 1 over the effective number of elements.
    """
    is_gap = np.isnan(values)
    weights = np.where(is_gap, 0, weights)
    shares = weights / weights.sum(-1, keepdims=True)
    width = (shares**2).sum(-1, keepdims=True)[..., None]
    start, ends = q[:, None] * (1 - width), shares.cumsum(-1)[..., None, :]
    before = red.cumsum(shares, -1, exclusive=True)[..., None, :]
    parts = np.clip(ends, start, start + width) - np.clip(before, start, start + width)
    found = (parts * np.where(weights == 0, 0, values)[..., None, :]).sum(-1) / width[..., 0]
    return found if skipna else np.where(is_gap.any(-1, keepdims=True), np.nan, found)


def _find_quantiles(x: Any, weights: Any, q: Any, count: int, skipna: bool) -> Any:
    """`x` and `weights` have one shape, and the slices lie along their last `count` axes."""
    x, weights = (each.reshape(*x.shape[: x.ndim - count], -1) for each in (x, weights))
    order = red.argsort(x)
    x, weights = (np.take_along_axis(each, order, -1).astype(np.float64) for each in (x, weights))
    return _interpolate(x, weights, q, skipna)


def _spread(x: xr.DataArray, dims: list[Hashable]) -> Any:
    """The data of `x`, with an axis for each of `dims`."""
    return x.variable.set_dims(dims).data


class Weighted(Wrapper, Generic[Labelled]):
    """Statistics with weights. A NaN in the array takes its weight with it."""

    def _map(self, find: Callable[..., Any], dim: Dims, keep_attrs: Flag) -> Labelled:
        """`find` takes each variable and the weights, which are aligned, and their dimensions."""
        obj, weights = self._own.obj, self._own.weights
        dims = list_dims(dim, known := list({**obj.sizes, **weights.sizes}))
        if not set(dims) <= set(known):
            raise ValueError(f"expected dimensions among {tuple(known)}, found {tuple(dims)}")

        def apply(x: xr.DataArray) -> Any:
            own = [each for each in {**x.sizes, **weights.sizes} if each in dims]
            return find(*xr.align(x, weights, join="inner", copy=False), own).rename(x.name)

        return cast(Labelled, map_variables(obj, apply, keeps_attrs(keep_attrs)))

    def _reduce(self, name: str, dim: Dims, keep_attrs: Flag, **options: Flag) -> Labelled:
        def find(x: xr.DataArray, weights: xr.DataArray, dims: list[Hashable]) -> Any:
            if not (has_kernels(x.data) and has_kernels(weights.data)):
                return getattr(x.weighted(weights), name)(dims, **options)
            every = list({**x.sizes, **weights.sizes})
            axes, skipna = tuple(map(every.index, dims)), options.get("skipna") is not False
            found = _STATISTICS[name](_spread(x, every), _spread(weights, every), axes, skipna)
            labels = x.coords.merge(weights.coords)
            labels = labels.drop_vars(list_coords_along(labels, dims))
            return xr.DataArray(found, labels.coords, [each for each in every if each not in dims])

        return self._map(find, dim, keep_attrs)

    def sum_of_weights(self, dim: Dims = None, *, keep_attrs: Flag = None) -> Labelled:
        return self._reduce("sum_of_weights", dim, keep_attrs)

    def sum(self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None) -> Labelled:
        return self._reduce("sum", dim, keep_attrs, skipna=skipna)

    def sum_of_squares(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None
    ) -> Labelled:
        return self._reduce("sum_of_squares", dim, keep_attrs, skipna=skipna)

    def mean(self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None) -> Labelled:
        return self._reduce("mean", dim, keep_attrs, skipna=skipna)

    def var(self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None) -> Labelled:
        return self._reduce("var", dim, keep_attrs, skipna=skipna)

    def std(self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None) -> Labelled:
        return self._reduce("std", dim, keep_attrs, skipna=skipna)

    def quantile(
        self, q: Any, *, dim: Dims = None, keep_attrs: Flag = None, skipna: bool = True
    ) -> Labelled:
        q = np.atleast_1d(np.asarray(q, np.float64))
        if q.ndim > 1 or not ((q >= 0) & (q <= 1)).all():
            raise ValueError(f"expected q from 0 to 1, with at most one axis; found {q}")

        def find(x: xr.DataArray, weights: xr.DataArray, dims: list[Hashable]) -> Any:
            dims = list(x.dims) if dim is None else dims
            found = xr.apply_ufunc(
                functools.partial(_find_quantiles, q=q, count=len(dims), skipna=skipna),
                *xr.broadcast(x, weights),
                input_core_dims=[dims, dims],
                output_core_dims=[["quantile"]],
                output_dtypes=[np.float64],
                dask="parallelized",
                dask_gufunc_kwargs={"output_sizes": {"quantile": len(q)}, "allow_rechunk": True},
            )
            return found.transpose("quantile", ...).assign_coords(quantile=q).squeeze()

        return self._map(find, dim, keep_attrs)
