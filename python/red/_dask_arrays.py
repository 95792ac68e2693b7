"""Takes Dask's two kinds of array, and gives results of the kind that is in use.

With the setting `array.query-planning`, `dask.array.Array` is an expression that takes no graph of
tasks and cannot be reshaped. So `red` works on the arrays of `dask.array.core`, which are graphs.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from red._arrays import is_number
from red._broadcasting import join_shapes
from red._jit import Call


def to_graph_array(x: Any) -> Any:
    """`x` is a Dask array of either kind, or an array in memory."""
    import dask.array
    from dask.array import core
    from dask.core import flatten
    from dask.highlevelgraph import HighLevelGraph

    if isinstance(x, core.Array):
        return x
    if not isinstance(x, dask.array.Array):
        return core.from_array(Call(x, "cpu").x, chunks=-1)
    planned = x.optimize()
    name = next(flatten(planned.__dask_keys__()))[0]
    graph = HighLevelGraph.from_collections(name, dict(planned.__dask_graph__()))
    return core.Array(graph, name, planned.chunks, meta=np.empty((0,) * x.ndim, x.dtype))


def from_graph_array(x: Any) -> Any:
    import dask.array
    from dask.core import flatten
    from dask.highlevelgraph import HighLevelGraph

    if isinstance(x, dask.array.Array):
        return x
    from dask.array._array_expr._collection import from_graph

    graph = HighLevelGraph(x.dask.layers, x.dask.dependencies)
    # Otherwise Dask would name the expression by hashing every task, and the data that those hold.
    graph.__dask_tokenize__ = functools.partial(str, x.name)
    return from_graph(graph, x._meta, x.chunks, list(flatten(x.__dask_keys__())), "red")


def align_operands(name: str, operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The `operands` with an Ellipsis in place of each Dask array, and those arrays.

    Each of the arrays gets the shape and the chunks of all together.
    """
    from dask.array import core

    given = [each if each is None or is_number(each) else Ellipsis for each in operands]
    arrays = [x for x, own in zip(operands, given, strict=True) if own is Ellipsis]
    join_shapes([each.shape for each in arrays], name)
    return given, list(core.broadcast_arrays(*arrays) if len(arrays) > 1 else arrays)


def insert_blocks(given: Sequence[Any], blocks: Iterable[Any]) -> list[Any]:
    """The operands of one task: those `given` by `align_operands`, with a block for each array."""
    remaining = iter(blocks)
    return [next(remaining) if each is Ellipsis else each for each in given]


def drop_empty_chunks(x: Any) -> Any:
    """Dask fails to align or reshape some arrays with empty chunks. An empty axis keeps one."""
    for axis, extents in enumerate(x.chunks):
        kept = [number for number, extent in enumerate(extents) if extent != 0] or [0]
        if len(kept) < len(extents):
            x = x.blocks[(slice(None),) * axis + (kept,)]
    return x
