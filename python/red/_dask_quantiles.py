"""Quantiles of Dask arrays. No small state gives them exactly, so each task gets whole slices."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from red._dask import run_alone, to_dask
from red._dask_arrays import from_graph_array
from red._dtypes import DType
from red._weighted_quantiles import place_weights


def _join_slices(x: Any, axes: Sequence[int]) -> Any:
    """The chunks shrink along the other axes, as far as Dask's `array.chunk-size` asks."""
    if all(x.numblocks[axis] == 1 for axis in axes) or math.isnan(x.size) or not x.size:
        return x
    return x.rechunk({axis: -1 if axis in axes else "auto" for axis in range(x.ndim)})


def map_over_slices(
    find: Callable[..., Any],
    x: Any,
    weights: Any,
    axes: Sequence[int],
    keepdims: bool,
    leading: tuple[int, ...],
    dtype: DType,
) -> Any:
    """`find` takes a block of x and its weights. Its result has the `leading` axes first."""
    from dask.array import core

    x = _join_slices(to_dask(x), axes)
    indexed = [x, tuple(range(x.ndim)), None, None]
    if weights is not None:
        weights = to_dask(weights)
        places = tuple(place_weights(weights.shape, x.shape, axes))
        indexed[2:] = weights.rechunk([x.chunks[axis] for axis in places]), places
    # `blockwise` joins the chunks along each axis that the result lacks, so a kept one is new.
    added = {x.ndim + axis: 1 for axis in axes if keepdims}
    first = {2 * x.ndim + axis: extent for axis, extent in enumerate(leading)}
    own = [x.ndim + n if n in axes else n for n in range(x.ndim) if keepdims or n not in axes]
    found = core.blockwise(
        functools.partial(run_alone, find),
        (*first, *own),
        *indexed,
        new_axes=first | added,
        concatenate=True,
        token="red-quantile",
        meta=np.empty((0,) * (len(first) + len(own)), dtype),
    )
    return from_graph_array(found)
