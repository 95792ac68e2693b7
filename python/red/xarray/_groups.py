"""`groupby` and `resample`. xarray numbers the groups, and one kernel then reduces all of them."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import Resampler

import red
from red._dask import has_dask_array
from red.xarray._reductions import (
    Dims,
    Flag,
    IterableWrapper,
    Labelled,
    Reduce,
    Reducer,
    Reduction,
    has_kernels,
    keeps_attrs,
    list_coords_along,
    list_dims,
    list_non_numeric,
    map_variables,
)

# The dimension that the reduced ones are joined into, and along which the groups then lie.
_JOINED = "__red_groups__"


def _by_codes(codes: Any, axis: int, size: int) -> Reduce:
    """Groups that lie one after another, as periods do, are segments. Few of those cross chunks."""
    if has_dask_array([codes]) or not codes.size or codes[0] < 0 or (np.diff(codes) < 0).any():
        return functools.partial(red.grouped, labels=codes, axis=axis, size=size)
    return functools.partial(red.segmented, offsets=codes.searchsorted(range(size + 1)), axis=axis)


def _join(x: xr.Variable, dims: list[Hashable]) -> xr.Variable:
    """Joins `dims` into one. A single one stays in its place, so that nothing is copied."""
    if len(dims) > 1:
        return cast(xr.Variable, x.stack({_JOINED: dims}))
    return xr.Variable([_JOINED if each in dims else each for each in x.dims], x.data)


def _name_groups(grouper: Any) -> Hashable:
    """The dimension along which the results of one grouper lie."""
    is_resampled = isinstance(grouper.grouper, Resampler)
    return cast(Hashable, grouper.group.dims[0] if is_resampled else grouper.name)


def _label_groups(grouper: Any) -> xr.Coordinates:
    name, index = _name_groups(grouper), grouper.full_index
    if isinstance(index, pd.MultiIndex):
        return xr.Coordinates.from_pandas_multiindex(index, name)
    # A dimension without labels has been grouped by its positions.
    if not isinstance(grouper.group, xr.DataArray):
        return xr.Coordinates()
    # Unlike the index, these labels keep a type such as NumPy's strings. They lack empty groups.
    labels = grouper.unique_coord.data if grouper.unique_coord.size == len(index) else index
    return xr.Coordinates({name: xr.Variable([name], labels, grouper.codes.attrs)})


class GroupBy(IterableWrapper, Reducer[Labelled]):
    """A result for each group. That of an empty group is NaN."""

    _obj: Labelled
    # The number of each element's group, or -1. With several groupers it counts through them all.
    _codes: xr.Variable
    # The number of groups along each dimension that the results gain.
    _sizes: dict[Hashable, int]

    def __init__(self, own: Any, obj: Labelled) -> None:
        super().__init__(own)
        self._obj = obj
        self._codes = own.encoded.codes.variable
        self._sizes = {_name_groups(each): len(each.full_index) for each in own.groupers}

    def _reduce(self, reduction: Reduction, dim: Dims, keep_attrs: Flag) -> Labelled:
        obj: Any = self._obj
        keeps = keeps_attrs(keep_attrs)
        dims: list[Hashable] = list(self._codes.dims) if dim is None else list_dims(dim, obj.dims)
        if isinstance(obj, xr.Dataset) and reduction.needs_numbers:
            obj = obj.drop_vars(list_non_numeric(obj, dims))
        arrays = obj.data_vars.values() if isinstance(obj, xr.Dataset) else [obj]
        is_of_groups = set(self._codes.dims) <= set(dims) <= {*obj.dims, *self._codes.dims}
        if (
            reduction.name == "median"
            or not is_of_groups
            or not all(has_kernels(each.data) for each in arrays)
        ):
            return self._map(lambda group, own: reduction.reduce(group, own, keeps), dim)
        obj = obj.drop_vars({*list_coords_along(obj, dims), *self._sizes} & {*obj.coords})
        found = map_variables(obj, lambda x: self._reduce_variable(reduction, dims, x), keeps)
        for labels in (obj.coords, *map(_label_groups, self._own.groupers)):
            found = found.assign_coords(labels)
        return cast(Labelled, found)

    def _reduce_variable(self, reduction: Reduction, dims: list[Hashable], x: Any) -> xr.DataArray:
        if set(self._codes.dims).isdisjoint(x.dims) and isinstance(self._obj, xr.Dataset):
            same = x.variable.reduce(reduction, [each for each in x.dims if each in dims])
            found = same.set_dims(self._sizes | dict(same.sizes))
        else:
            found = self._reduce_groups(reduction, dims, x.variable)
        found = found.transpose(*self._order_dims(x.dims, found.dims))
        return xr.DataArray(self._blank_empty_groups(found), name=x.name)

    def _order_dims(self, before: Any, after: Any) -> list[Hashable]:
        """Where xarray puts the dimensions of the groups, which come first in `after`."""
        count: int = len(self._sizes)
        if count == 1 and isinstance(self._obj, xr.Dataset):
            return list(after)
        if count == 1 and self._codes.ndim == 1:
            renamed = dict(zip(self._codes.dims, self._sizes, strict=True))
            return [name for each in before if (name := renamed.get(each, each)) in after]
        return [*after[count:], *after[:count]]

    def _reduce_groups(
        self, reduction: Reduction, dims: list[Hashable], x: xr.Variable
    ) -> xr.Variable:
        """The result has the dimensions of the groups first."""
        x = x.set_dims({**x.sizes, **self._codes.sizes})
        own = [each for each in x.dims if each in dims]
        codes = _join(self._codes.set_dims({each: x.sizes[each] for each in own}), own)
        x = _join(x, own)
        reduce = _by_codes(codes.data, x.get_axis_num(_JOINED), len(self._own))
        found: xr.Variable = xr.Variable(x.dims, reduction.apply(reduce, x.data))
        found = found.transpose(_JOINED, ...)
        shape = *self._sizes.values(), *found.shape[1:]
        return xr.Variable([*self._sizes, *found.dims[1:]], found.data.reshape(shape))

    @functools.cached_property
    def _is_filled(self) -> Any:
        codes = self._codes.data.reshape(-1)
        return red.grouped("any", codes >= 0, codes, size=len(self._own))

    def _blank_empty_groups(self, found: xr.Variable) -> xr.Variable:
        if not has_dask_array([self._is_filled]) and self._is_filled.all():
            return found
        is_filled = xr.Variable(self._sizes, self._is_filled.reshape(*self._sizes.values()))
        return cast(xr.Variable, found.where(is_filled))

    def _map(self, reduce: Callable[[Any, Any], Any], dim: Dims) -> Labelled:
        """Calls `reduce` with each group and its dimensions, for what no one kernel does."""

        # `group1d` is read only inside `map`, which first gives xarray's error for lazy labels.
        def apply(group: Any) -> Any:
            return reduce(group, self._own.group1d.dims if dim is None else dim)

        return cast(Labelled, self._own.map(apply))

    def quantile(self, q: Any, dim: Dims = None, **options: Any) -> Labelled:
        """The quantiles of each group. The `options` are those of the accessor's `quantile`."""
        return self._map(lambda group, own: group.red.quantile(q, own, **options), dim)

    def cumsum(self, dim: Dims = None, **options: Any) -> Labelled:
        """Running sums that start anew in each group."""
        return self._map(lambda group, own: group.red.cumsum(own, **options), dim)

    def cumprod(self, dim: Dims = None, **options: Any) -> Labelled:
        """Running products that start anew in each group."""
        return self._map(lambda group, own: group.red.cumprod(own, **options), dim)

    def __getitem__(self, label: Any) -> Labelled:
        return cast(Labelled, self._own[label])

    # As in `cube.red.groupby("time.month") - climatology`, which xarray computes.
    def __add__(self, other: Any) -> Any:
        return self._own + other

    def __sub__(self, other: Any) -> Any:
        return self._own - other

    def __mul__(self, other: Any) -> Any:
        return self._own * other

    def __truediv__(self, other: Any) -> Any:
        return self._own / other
