"""The functions on Dask arrays: a task for each chunk's state, and a tree of tasks that merge.

Dask is imported only once one of its arrays has been seen.
"""

import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from red import _native
from red._arrays import find_library, is_instance, is_number
from red._axes import reduce_shape, resolve_one_axis
from red._chunks import find_whole_shape, reduce_to_state
from red._dask_arrays import drop_empty_chunks, from_graph_array, to_graph_array
from red._dask_scans import Resume, scan_chunks
from red._dask_windows import slide_over_chunks
from red._dtypes import DType, to_supported
from red._jit import Call
from red._kinds import find_kind
from red._lazy import refuse_lazy, unwrap_xarray
from red._merges import Merge
from red._op import BoundOp, Op, Options
from red._recipe import Recipe
from red._settings import check_target
from red._state import State, merge, with_positions
from red._traced import Graph

# How many states one task merges. With a power of two, the tasks form the same tree as `merge`, and
# so give its bits.
_FAN_IN = 8

_Result = TypeVar("_Result")
_Numbers = tuple[int, ...]


def _find_dask_array(x: Any) -> Any:
    """`x` if it is a Dask array, or the one in an array of xarray. Otherwise None."""
    if not hasattr(type(x), "__dask_graph__"):
        return None
    x = unwrap_xarray(x)
    is_array = is_instance(x, "dask.array", "Array") or is_instance(x, "dask.array.core", "Array")
    return x if is_array else None


def has_dask_array(operands: Sequence[Any]) -> bool:
    return "dask" in sys.modules and any(_find_dask_array(each) is not None for each in operands)


def run_alone(task: Callable[..., _Result], *arguments: Any, **options: Any) -> _Result:
    """Runs `task` without the threads of `red`, since Dask has a task on each core already."""
    _native.set_works_alone(True)
    try:
        return task(*arguments, **options)
    finally:
        _native.set_works_alone(False)


def _reduce_block(recipe: Recipe, target: str | None, first: int, *blocks: Any) -> State:
    """Works where the block at `first` is. Beside a merge's arrays there may be numbers."""
    call = Call(blocks[first], target)
    found = call.x.dtype.name, len(call.x.shape)
    if not recipe.merge and found != (recipe.type, recipe.rank):
        raise TypeError(
            f"expected chunks of {recipe.type} with {recipe.rank} axes, as the Dask array says; "
            f"found one of {found[0]} with {found[1]}"
        )
    with call.entered():
        views = [
            call.x if place == first else x if recipe.merge and is_number(x) else call.view(x)
            for place, x in enumerate(blocks)
        ]
        return reduce_to_state(call, recipe, views)


def _place(start: _Numbers, extents: _Numbers, whole: _Numbers, shift: int, state: State) -> State:
    """Turns the positions within a block into positions within the whole slice, plus `shift`."""

    def move(positions: Any) -> Any:
        within = np.unravel_index(positions.reshape(-1), extents)
        moved = np.ravel_multi_index([a + b for a, b in zip(within, start, strict=True)], whole)
        return np.reshape(moved + shift, positions.shape)

    return with_positions(state, move)


def _finish(shift: int, states: list[State]) -> Any:
    state = merge(states)
    return (with_positions(state, lambda old: old - shift) if shift else state).result()


class _Tree:
    """The tasks of one reduction: a state for each block, and merges down to each result block."""

    def __init__(self, recipe: Recipe, arrays: Sequence[Any], target: str | None) -> None:
        from dask.array import core

        axes = tuple(range(recipe.rank))
        first = next(place for place, each in enumerate(arrays) if not is_number(each))
        indexed = [(x, None if is_number(x) else axes[recipe.rank - x.ndim :]) for x in arrays]
        if recipe.groups is not None:
            indexed[1] = arrays[1], recipe.axis
        self._recipe = recipe
        self._states = core.blockwise(
            functools.partial(run_alone, _reduce_block, recipe, target, first),
            axes,
            *itertools.chain(*indexed),
            token=f"red-{recipe.kind}-partial",
            meta=np.empty((0,) * recipe.rank, object),
        )
        self._name = self._states.name.replace("-partial", "", 1)
        self._tasks: dict[Any, Any] = {}
        self._chunks = [self._states.chunks[axis] for axis in recipe.axis]
        # `merge` adds the length of the earlier states to the positions of a later one. That is
        # right only if just the first reduced axis is cut into chunks. Otherwise each block finds
        # its true positions itself, and subtracts what `merge` will add. The shift keeps those
        # numbers positive.
        self._shift = 0
        is_cut = any(len(each) > 1 for each in self._chunks[1:])
        if is_cut and not recipe.merge and find_kind(recipe.kind).finds_position:
            self._shift = math.prod(map(sum, self._chunks))
            if math.isnan(self._shift):
                raise ValueError("expected known chunk sizes; call `x.compute_chunk_sizes()`")

    def _list_leaves(self, kept: _Numbers) -> list[Any]:
        """The keys of the states that merge into the result block `kept`, without empty ones."""
        leaves, before, whole = [], 0, tuple(map(sum, self._chunks))
        spans = [
            [
                (n, *span)
                for n, span in enumerate(
                    zip(itertools.accumulate(each, initial=0), each, strict=False)
                )
            ]
            for each in self._chunks
        ]
        for block in itertools.product(*spans):
            numbers, start, extents = zip(*block, strict=True) if block else ((), (), ())
            place = list(kept)
            for axis, number in zip(self._recipe.axis, numbers, strict=True):
                place.insert(axis, number)
            leaf: Any = (self._states.name, *place)
            if 0 in whole:
                return [leaf]
            if 0 in extents:
                continue
            if self._shift:
                move = functools.partial(_place, start, extents, whole, self._shift - before)
                leaf = self._add((f"{self._name}-place", *place), move, leaf)
                before += math.prod(extents)
            leaves.append(leaf)
        return leaves

    def _add(self, key: Any, task: Callable[..., Any], argument: Any) -> Any:
        self._tasks[key] = functools.partial(run_alone, task), argument
        return key

    def _add_block(self, key: Any, kept: _Numbers) -> None:
        nodes, level = self._list_leaves(kept), 0
        while len(nodes) > _FAN_IN:
            nodes = [
                self._add(
                    (f"{self._name}-merge", level, at, *kept), merge, nodes[at : at + _FAN_IN]
                )
                for at in range(0, len(nodes), _FAN_IN)
            ]
            level += 1
        self._add(key, functools.partial(_finish, self._shift), nodes)

    def build(self) -> Any:
        """The Dask array of the result. If there are several results, each block is a tuple."""
        from dask.array import core
        from dask.highlevelgraph import HighLevelGraph

        recipe, chunks = self._recipe, self._states.chunks
        extent = recipe.groups if recipe.k is None else recipe.k
        keeps_axes = recipe.keepdims or extent is not None
        for block in np.ndindex(reduce_shape(self._states.numblocks, recipe.axis, True, 1)):
            key = self._name, *reduce_shape(block, recipe.axis, keeps_axes, 0)
            self._add_block(key, reduce_shape(block, recipe.axis, False, 0))
        chunks = reduce_shape(chunks, recipe.axis, keeps_axes, (1 if extent is None else extent,))
        graph = HighLevelGraph.from_collections(self._name, self._tasks, [self._states])
        meta = np.empty((0,) * len(chunks), recipe.result_types[0])
        return core.Array(graph, self._name, chunks, meta=meta)


def to_dask(x: Any) -> Any:
    if (lazy := _find_dask_array(x)) is None:
        refuse_lazy("an array beside a Dask array", x)
    return drop_empty_chunks(to_graph_array(x if lazy is None else lazy))


def _flatten(x: Any) -> Any:
    """Flattens `x`, also if it is empty and has several chunks, which Dask cannot reshape."""
    return to_dask(np.empty(0, x.dtype)) if x.size == 0 else x.reshape(-1)


def _chunk_in_order(x: Any, recipe: Recipe) -> Any:
    """Leaves only the first reduced axis cut, so that a slice's chunks follow one another."""
    if not recipe.axis or is_number(x):
        return x
    first, *later = (axis - (recipe.rank - x.ndim) for axis in recipe.axis)
    chunks: dict[int, Any] = {axis: -1 for axis in later if axis >= 0 and x.numblocks[axis] > 1}
    if chunks and first >= 0 and x.size > 0:
        # Otherwise each chunk would grow by the number of those that it is joined with.
        chunks[first] = "auto"
    return x.rechunk(chunks) if chunks else x


def _reduce_to_results(recipe: Recipe, arrays: list[Any], target: str | None) -> list[Any]:
    shape = find_whole_shape(recipe, arrays)
    extents = [shape[axis] for axis in recipe.axis]
    recipe.require_length(0 if 0 in extents else math.prod(extents))
    if isinstance(recipe.work, Merge) and not recipe.work.commutative:
        arrays = [_chunk_in_order(each, recipe) for each in arrays]
    whole = _Tree(recipe, arrays, target).build()
    if not recipe.gives_tuple:
        return [whole]
    return [
        whole.map_blocks(operator.getitem, number, meta=np.empty((0,) * whole.ndim, dtype))
        for number, dtype in enumerate(recipe.result_types)
    ]


def _run_on_block(op: Op, options: Options, target: str | None, block: Any) -> Any:
    return run_alone(_native.dispatch, op, (block,), options, None, target)


def _map_slices(op: Op, x: Any, options: Options, target: str | None) -> Any:
    """For an op that has no small state, such as a sort: brings each slice into one chunk."""
    from dask.array import core

    assert op.axis_place is not None
    x, bound = x if x.ndim else _flatten(x), op.bind(options)
    dtype: DType = bound(Graph().add(None, (), to_supported(x.dtype), x.ndim)).dtype
    whole = x.rechunk({resolve_one_axis(options[op.axis_place], x.ndim): -1})
    task = functools.partial(_run_on_block, op, bound.options, target)
    axes, meta = tuple(range(x.ndim)), np.empty((0,) * x.ndim, dtype)
    return core.blockwise(task, axes, whole, axes, token=f"red-{op.name}", meta=meta)


def _resume(op: Op, options: Options, at: Resume, blocks: Sequence[Any]) -> Any:
    assert op.resume
    return run_alone(op.resume, at, blocks, *options)


def _find_result_types(bound: BoundOp, arrays: Sequence[Any]) -> list[DType]:
    graph = Graph()
    found = bound(
        *(x if x is None else graph.add(None, (), to_supported(x.dtype), x.ndim) for x in arrays)
    )
    return [each.dtype for each in (found if bound.op.pack else [found])]


def _run_on_blocks(op: Op, options: Options, target: str | None, blocks: Sequence[Any]) -> Any:
    found = run_alone(_native.dispatch, op, tuple(blocks), options, None, target)
    return found if op.pack else [found]


def _slide(op: Op, arrays: list[Any], options: Options, target: str | None) -> list[Any]:
    from dask.base import tokenize

    bound = op.bind(options)
    token = f"red-{op.name}-{tokenize(arrays, bound.options, target)}"
    run = functools.partial(_run_on_blocks, op, bound.options, target)
    return slide_over_chunks(token, run, arrays, options[0], _find_result_types(bound, arrays))


def _scan(op: Op, arrays: list[Any], options: Options, target: str | None) -> list[Any]:
    bound = op.bind(options)
    dtypes = _find_result_types(bound, arrays)
    if not any(each is not None and each.ndim for each in arrays):
        arrays[0] = _flatten(arrays[0])
    at = Resume(bound.options[0], bool(options[1]), dtypes, target)
    step = functools.partial(_resume, op, bound.options)
    return scan_chunks(op.name, step, arrays, at, bound.options)


def run_lazily(
    op: Op, operands: Sequence[Any], options: Options, out: Any, target: str | None
) -> Any:
    """The arguments are those of `dispatch`. With `out`, the result is computed at once."""
    check_target(target)
    if not op.spans_chunks and op.axis_place is None:
        refuse_lazy(op.name, operands)
    refuse_lazy("`out`", out)
    output = None if out is None else Call((), "cpu").view_output(out)
    x = to_dask(operands[0])
    x = _flatten(x) if op.flattens(options) else x
    others = op.read(to_supported(x.dtype), *operands[1:])
    arrays = [x, *(y if y is None or is_number(y) else to_dask(y) for y in others)]
    if op.resume:
        results = _scan(op, arrays, options, target)
    elif op.has_windows:
        results = _slide(op, arrays, options, target)
    elif op.split:
        split = op.split(arrays, None if output is None else output.dtype, *options)
        results = _reduce_to_results(*split, target)
    else:
        results = [_map_slices(op, x, options, target)]
    if output is None:
        adopted = [from_graph_array(each) for each in results]
        return op.pack(adopted) if op.pack else adopted[0]
    values = np.asarray(results[0].compute())
    if output.shape != values.shape:
        raise ValueError(f"expected the shape {values.shape} for `out`, found {output.shape}")
    find_library(out).assign(values)
    return out
