"""`segmented` on a Dask array.

The segments that lie within one chunk are reduced there, to their results. A segment that crosses
into other chunks is one group of `grouped`, so only its partial states travel.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from red import _native
from red._axes import resolve_one_axis
from red._dask import run_alone, to_dask
from red._dask_arrays import from_graph_array, to_graph_array
from red._dtypes import to_supported
from red._group_writers import check_offsets, choose_group_slice, make_size
from red._kinds import find_kind
from red._op import Op, Options
from red._settings import check_target


def _reduce_block(
    op: Op, offsets: Any, initial: Any, options: Options, target: str | None, block: Any
) -> Any:
    return run_alone(_native.dispatch, op, (block, offsets, None, initial), options, None, target)


def _find_runs(offsets: Any, chunks: tuple[int, ...]) -> list[tuple[int, int]]:
    """Cuts the segments into runs. Each lies in one chunk, or is a single segment."""
    borders = np.cumsum(chunks[:-1], dtype=np.int64)
    # A border lies between these two offsets, or at them.
    before = np.searchsorted(offsets, borders, "right") - 1
    after = np.searchsorted(offsets, borders, "left")
    count = len(offsets) - 1
    cuts = np.unique(np.clip([0, count, *before, *after], 0, count)).tolist()
    return list(itertools.pairwise(cuts)) or [(0, 0)]


def reduce_segments_lazily(
    op: Op, x: Any, offsets: Any, initial: Any, options: Options, target: str | None
) -> Any:
    """`op` and its `options` are those of `grouped`, and the offsets are NumPy's."""
    from dask.array import core

    check_target(target)
    name, variant, given_axis = options
    x = to_dask(x)
    axis = resolve_one_axis(given_axis, x.ndim)
    if math.isnan(x.shape[axis]):
        raise ValueError("expected known chunk sizes; call `x.compute_chunk_sizes()`")
    check_offsets(offsets, x.shape[axis])
    offsets = offsets.astype(np.int64)
    dtype = choose_group_slice(name, variant, to_supported(x.dtype), initial is not None).result
    meta = np.empty((0,) * x.ndim, dtype)

    pieces = []
    for first, last in _find_runs(offsets, x.chunks[axis]):
        begin, end = int(offsets[first]), int(offsets[last])
        part = to_dask(x[(slice(None),) * axis + (slice(begin, end),)])
        if part.numblocks[axis] == 1:
            own = offsets[first : last + 1] - begin
            task = functools.partial(_reduce_block, op, own, initial, options, target)
            chunks = (*part.chunks[:axis], (last - first,), *part.chunks[axis + 1 :])
            found = part.map_blocks(task, chunks=chunks, meta=meta, token=f"red-{name}-segments")
        else:
            labels = np.broadcast_to(np.int8(0), end - begin)
            zeros = core.from_array(labels, (part.chunks[axis],), name=f"red-zeros-{part.name}")
            operands = part, zeros, make_size(1), initial
            found = to_graph_array(_native.dispatch(op, operands, options, None, target))
        if find_kind(name).finds_position:
            found = found + (found >= 0) * begin
        pieces.append(found)
    return from_graph_array(core.concatenate(pieces, axis))
