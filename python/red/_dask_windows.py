"""Windows of Dask arrays. The task of each chunk of results gathers just the elements under them.

It runs the very op that the whole array would get, and drops the windows that reach past what it
has gathered. No window's bits depend on where the array began, so they are those of the whole.
"""

import bisect
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from red._dask_arrays import align_operands, insert_blocks
from red._dtypes import DType
from red._window_geometry import Slide, Windows


class _Piece(NamedTuple):
    """What one chunk of results needs along one axis."""

    # The number of each chunk that it reads, and the part of that.
    parts: list[tuple[int, slice]]
    # Its own results, among those of the parts together.
    kept: slice


def _cover(starts: Sequence[int], begin: int, end: int) -> list[tuple[int, slice]]:
    """The parts of the chunks, which have these `starts`, that make up a range of elements."""
    first = min(bisect.bisect_right(starts, begin), len(starts)) - 1
    last = max(bisect.bisect_left(starts, end) - 1, first)
    return [(n, slice(max(begin - starts[n], 0), end - starts[n])) for n in range(first, last + 1)]


def _cut_axis(chunks: Sequence[int], slide: Slide | None, count: int) -> list[_Piece]:
    """Each of the `count` windows goes with the chunk in which it would start without padding."""
    if slide is None:
        return [_Piece([(n, slice(None))], slice(0, extent)) for n, extent in enumerate(chunks)]
    *starts, extent = itertools.accumulate(chunks, initial=0)
    bounds = sorted({min(-(-start // slide.stride), count) for start in starts} | {count})
    pieces = []
    for first, end in list(itertools.pairwise(bounds)) or [(0, 0)]:
        # The gathered elements start at a multiple of the stride, as the windows of the whole do.
        skipped = min(max(first * slide.stride - slide.before, 0), extent) // slide.stride
        begin = skipped * slide.stride
        stop = min(max((end - 1) * slide.stride - slide.before + slide.span, begin), extent)
        pieces.append(_Piece(_cover(starts, begin, stop), slice(first - skipped, end - skipped)))
    return pieces


def _run_pieces(
    run: Callable[..., Any], given: Sequence[Any], pieces: Sequence[_Piece], *blocks: Any
) -> list[Any]:
    """`blocks` has a list of chunks for each Ellipsis among the operands `given`."""
    from dask.array.core import concatenate3

    def join(chunks: Sequence[Any]) -> Any:
        parts = itertools.product(*([part for _, part in each.parts] for each in pieces))
        cut = [chunk[part] for chunk, part in zip(chunks, parts, strict=True)]
        for each in reversed(pieces):
            cut = [cut[at : at + len(each.parts)] for at in range(0, len(cut), len(each.parts))]
        return concatenate3(cut[0])

    results = run(insert_blocks(given, map(join, blocks)))
    return [each[tuple(piece.kept for piece in pieces)] for each in results]


def slide_over_chunks(
    token: str,
    run: Callable[..., Any],
    operands: Sequence[Any],
    windows: Windows,
    dtypes: Sequence[DType],
) -> list[Any]:
    """A Dask array for each result. `run` takes operands in memory, and gives a list of results."""
    from dask.array import core
    from dask.highlevelgraph import HighLevelGraph

    given, arrays = align_operands("windows", operands)
    model, windows = arrays[0], windows.resolve(arrays[0].ndim)
    if any(map(math.isnan, model.shape)):
        raise ValueError(
            "expected chunks of known extents for windows, found unknown ones; call "
            "compute_chunk_sizes first"
        )
    slides, shape = {each.axis: each for each in windows.slides}, windows.find_shape(model.shape)
    grid = [_cut_axis(model.chunks[n], slides.get(n), count) for n, count in enumerate(shape)]
    tasks: dict[Any, Any] = {}
    for block in np.ndindex(*map(len, grid)):
        pieces = [along[number] for along, number in zip(grid, block, strict=True)]
        read = list(itertools.product(*([n for n, _ in each.parts] for each in pieces)))
        keys = [[(each.name, *numbers) for numbers in read] for each in arrays]
        tasks[(token, *block)] = functools.partial(_run_pieces, run, given, pieces), *keys
    chunks = tuple(tuple(each.kept.stop - each.kept.start for each in along) for along in grid)
    graph, empty = HighLevelGraph.from_collections(token, tasks, arrays), (0,) * model.ndim
    whole = core.Array(graph, token, chunks, meta=np.empty(empty, object))
    return [
        whole.map_blocks(operator.getitem, number, meta=np.empty(empty, dtype))
        for number, dtype in enumerate(dtypes)
    ]
