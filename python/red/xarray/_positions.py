"""The positions and the labels of extremes: `argmax`, `idxmax` and their twins."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

import red
from red.xarray._reductions import Dims, Flag, Reduction, has_kernels, list_coords_along, list_dims


def find_positions(obj: Any, reduction: Reduction, dim: Dims, keep_attrs: Flag) -> Any:
    if dim is None or isinstance(dim, str):
        return reduction.reduce(obj, dim, keep_attrs)
    if isinstance(obj, xr.Dataset):
        raise ValueError(f"expected one dimension for {reduction.name} of a Dataset, found {dim}")
    if not has_kernels(obj.data):
        return getattr(obj, reduction.name)(dim, keep_attrs=keep_attrs, **reduction.options)
    # Of equal extremes, the first in the order of `dims` counts.
    dims = list_dims(dim, obj.dims)
    flat = reduction.reduce(obj.transpose(..., *dims), dims, keep_attrs)
    positions, rest = {}, flat.data
    for each in reversed(dims):
        rest, position = divmod(rest, obj.sizes[each])
        positions[each] = flat.copy(data=position)
    return {each: positions[each] for each in dims}


def find_labels(x: xr.DataArray, reduction: Reduction, dim: Hashable, fill_value: Any) -> Any:
    filling = {} if fill_value is None else {"fill_value": fill_value}
    dim = x.dims[0] if dim is None and x.ndim == 1 else dim
    # xarray also raises its own errors for a wrong `dim`.
    if not (has_kernels(x.data) and dim in x.dims and dim in x.coords and x.sizes[dim]):
        return getattr(x, reduction.name.replace("arg", "idx"))(dim, **reduction.options, **filling)
    # Unlike a slice, a segment of NaNs alone is no error: its position is -1.
    axis, kind = x.get_axis_num(dim), reduction.get_kind(x.data)
    positions = red.segmented(kind, x.data, [0, x.sizes[dim]], axis)
    kept = x.drop_vars(list_coords_along(x, [dim])).coords
    places = xr.DataArray(xr.Variable(x.dims, positions).squeeze(dim), kept)
    found = places.copy(data=_take(x[dim].values, places.data)).rename(dim)
    return found.where(places >= 0, *filling.values()) if reduction.skips_gaps(x.data) else found


def _take(labels: Any, places: Any) -> Any:
    if isinstance(places, np.ndarray | np.generic):
        return np.asarray(labels[places], labels.dtype)
    return places.map_blocks(lambda block: _take(labels, block), dtype=labels.dtype)
