"""Reduces a chunk of an array to its partial state."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from red import _native
from red._arrays import Operand, flatten, read_number
from red._axes import resolve_axes, resolve_sorted_axis
from red._dtypes import DType
from red._jit import MOST_CACHED, Call
from red._recipe import Recipe
from red._slices import choose_slice
from red._state import State
from red._state_code import Starting, StartingTop, Top


class Request(NamedTuple):
    """The options of a call, as `reduce` gets them."""

    name: str
    variant: Any
    axis: Any
    keepdims: bool
    initial: Any

    def resolve(self, source: DType, rank: int, has_mask: bool, out: DType | None = None) -> Recipe:
        """Raises if an option is wrong."""
        axes = tuple(sorted(resolve_axes(self.axis, rank, self.name)))
        has_initial = self.initial is not None
        wanted = choose_slice(
            self.name,
            self.variant,
            source,
            out=out,
            is_empty=False,
            has_mask=has_mask,
            has_initial=has_initial,
        )
        initial, scales = None, wanted.quantization
        if has_initial:
            with _native.DefaultFloatMode():
                stored = np.empty((), wanted.result)
                stored[()] = read_number(self.initial)
                initial = stored.item()
        quantization = None
        if scales:
            scales.spell_types(source, wanted.result)
            quantization = scales.scale, scales.zero_point, scales.out_scale, scales.out_zero_point
        return Recipe(
            self.name,
            source.name,
            rank,
            axes,
            wanted.result.name,
            keepdims=bool(self.keepdims),
            where=has_mask,
            initial=initial,
            ddof=wanted.correction,
            tie="last" if wanted.last_tie else "first",
            quantization=quantization,
        )


@functools.lru_cache(MOST_CACHED)
def _resolve_top(source: DType, rank: int, k: int, axis: int, largest: bool) -> Recipe:
    if k < 0:
        raise ValueError(f"expected a k that is not negative, found {k}")
    return Recipe("topk", source.name, rank, (axis,), source.name, k=k, largest=largest)


def resolve_top(source: DType, rank: int, k: Any, axis: Any, largest: Any) -> Recipe:
    number = resolve_sorted_axis(axis, rank)
    return _resolve_top(source, rank, operator.index(k), number, bool(largest))


def split_shape(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """The extents that are kept, and the length of a slice."""
    kept = tuple([extent for axis, extent in enumerate(shape) if axis not in axes])
    return kept, math.prod([shape[axis] for axis in axes])


def reduce_to_state(recipe: Recipe, call: Call, x: Operand, where: Any = True) -> State:
    """`x` is the array of `call`, or a view of it."""
    work, (kept, length) = recipe.work, split_shape(x.shape, recipe.axis)
    shape = recipe.get_field_shape(kept, length)
    with call.entered():
        arguments = [x, call.view_mask(where)] if recipe.where else [x]
        fields = [call.allocate(shape, dtype) for dtype in recipe.field_types]
        if isinstance(work, Top):
            jit = call.get_code(_native.Jit, StartingTop(work, recipe.rank, *recipe.axis))
            call.run(jit, arguments, fields)
        else:
            reducer = call.get_code(_native.Reducer, Starting(work))
            call.run(reducer, arguments, fields, sum(1 << axis for axis in recipe.axis))
        if call.queue:
            fields = [call.queue.download(field) for field in fields]
    return State(recipe, kept, length, fields, call.library.get_importer())


@dataclass(frozen=True)
class Chunk:
    """Given as `x` to a function, this makes it return the state of `array`."""

    array: Any

    def reduce(self, request: Request, where: Any, target: str | None) -> State:
        call = Call(self.array, target)
        recipe = request.resolve(call.x.dtype, len(call.x.shape), where is not True)
        return reduce_to_state(recipe, call, call.x, where)

    def find_top(
        self, k: Any, axis: Any = -1, *, largest: bool = True, target: str | None = None
    ) -> State:
        call = Call(self.array, target)
        x = flatten(call.x) if axis is None or not call.x.shape else call.x
        return reduce_to_state(resolve_top(x.dtype, len(x.shape), k, axis, largest), call, x)
