"""Reduces a chunk of an array to its partial state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from red._arrays import broadcast
from red._broadcasting import join_shapes
from red._graph_writer import write_call, write_function
from red._group_writers import make_size, start_groups
from red._jit import Call, Program, Result
from red._merges import Merge, bind_start, fold_constants
from red._recipe import Recipe
from red._slices import Slice
from red._state import State
from red._state_code import Starting, StartingTop, Top


@dataclass(frozen=True)
class Chunk:
    """Given as `x` to a function, this makes it return the state of `array`."""

    array: Any


def split_shape(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """The extents that are kept, and the length of a slice."""
    kept = tuple([extent for axis, extent in enumerate(shape) if axis not in axes])
    return kept, math.prod([shape[axis] for axis in axes])


def write_start(recipe: Recipe, shape: tuple[int, ...]) -> Program:
    """The program that gives the state of a chunk that has `shape`, for one of `red`'s kinds."""
    work, own = recipe.work, recipe.get_field_shape(*split_shape(shape, recipe.axis))
    results = [Result(own, dtype) for dtype in recipe.field_types]
    if isinstance(work, Top):
        return Program(StartingTop(work, recipe.rank, *recipe.axis), results)
    assert isinstance(work, Slice)
    return Program(Starting(work), results, recipe.axis)


def find_whole_shape(recipe: Recipe, arrays: Sequence[Any]) -> tuple[Any, ...]:
    """The shape that the operands have together. Labels lie along one axis, and do not count."""
    if len(arrays) == 1 or recipe.groups is not None:
        return tuple(arrays[0].shape)
    return join_shapes([each.shape for each in arrays], recipe.kind)


def reduce_to_state(call: Call, recipe: Recipe, views: Sequence[Any]) -> State:
    """`views` are the chunk and its mask or its labels, if any, or the members for a merge."""
    shape = find_whole_shape(recipe, views)
    kept, length = split_shape(shape, recipe.axis)
    if recipe.groups is not None:
        arguments = [*views, call.view(make_size(recipe.groups))]
        types = [(each.dtype, each.shape) for each in arguments]
        program = write_function(start_groups, types, (recipe,))
        kept = program.results[0].shape
    elif isinstance(recipe.work, Merge):
        members, constants = fold_constants(recipe.work, views)
        program, arguments = write_call(bind_start(recipe.work, constants, recipe.axis), members)
    else:
        program = write_start(recipe, shape)
        arguments = [views[0], *(broadcast(mask, shape) for mask in views[1:])]
    fields = call.allocate_results(program)
    call.run(program, arguments, fields)
    fields = [call.download(each) for each in fields]
    return State(recipe, kept, length, fields, call.library.get_importer())
