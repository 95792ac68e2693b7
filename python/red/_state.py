"""Partial states: how they merge, give their result, and are stored."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._arrays import Importer, import_to_numpy
from red._dtypes import BOOL, INT64
from red._jit import Source, get_host_function
from red._merges import Merge, MergingOwn
from red._recipe import Recipe
from red._slices import Slice, refuse_missing
from red._state_code import (
    Finishing,
    Merging,
    MergingTop,
    Top,
    complete_short_fields,
    list_position_fields,
    order_arguments,
)
from red._top_k import TopK

# The version of the pickled form, which docs/states.md describes.
VERSION = 2

# For each kind of work, the source of the function that merges two of its states.
_MERGING: dict[type, Callable[[Any], Source]] = {Slice: Merging, Top: MergingTop, Merge: MergingOwn}


class State:
    """What a reduction knows of a part of its input.

    `red.partial` makes one, `red.merge` joins several, and `result` finishes one. A state never
    changes, and can be pickled.

    Example:
        >>> state = red.partial("var", [[1.0, 2.0], [3.0, 2.0]], axis=0)
        >>> state.kind, state.count, state.shape
        ('var', 2, (2,))
        >>> state.result()
        array([1., 0.])
    """

    # Pickles name the class, so they must not depend on the file that it is in.
    __module__ = "red"
    __slots__ = ("_fields", "_import", "_kept", "_length", "_recipe")

    version = VERSION

    def __init__(
        self,
        recipe: Recipe,
        kept: tuple[int, ...],
        length: int,
        fields: Sequence[NDArray[Any]],
        importer: Importer = import_to_numpy,
    ) -> None:
        """`kept` are the extents that are not reduced, and `length` is that of a slice."""
        self._recipe, self._kept, self._length = recipe, kept, length
        self._fields, self._import = fields, importer

    @property
    def kind(self) -> str:
        """The name of the function that it is a state of."""
        return self._recipe.kind

    @property
    def count(self) -> int:
        """How many elements of each slice it covers, counting those that are NaN or masked."""
        return self._length

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of its result."""
        recipe, shape = self._recipe, list(self._kept)
        if recipe.keepdims or recipe.k is not None:
            for axis in recipe.axis:
                shape.insert(axis, 1 if recipe.k is None else recipe.k)
        return tuple(shape)

    @property
    def nbytes(self) -> int:
        """The size of its data."""
        return sum(field.nbytes for field in self._fields)

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides where a task runs."""
        return object.__sizeof__(self) + self.nbytes

    def __repr__(self) -> str:
        return f"<red.State: {self.kind} of {self.count} {self._recipe.type}, shape {self.shape}>"

    def result(self) -> Any:
        """Gives what the function would for all the chunks together, or raises what it would."""
        work = self._recipe.work
        self._recipe.require_length(self._length)
        if isinstance(work, Top):
            found = (np.moveaxis(each, -1, self._recipe.axis[0]) for each in self._fields)
            return TopK._make(self._import(each.copy()) for each in found)
        if isinstance(work, Merge):
            fields = [self._import(each.reshape(self.shape).copy()) for each in self._fields]
            return tuple(fields) if work.is_tuple else fields[0]
        return self._import(self._finish(work).reshape(self.shape))

    def _finish(self, work: Slice) -> NDArray[Any]:
        arguments = [*itertools.chain(*self._list_arguments())]
        if work.has_initial:
            with _native.DefaultFloatMode():
                arguments.append(np.array(self._recipe.initial, work.result))
            # With no element to take its place, a NaN as `initial` stays.
            if self._length == 0 and work.kind.is_extreme:
                return np.full(self._kept, arguments[-1])
        dtypes = [work.result, BOOL] if work.reports_missing else [work.result]
        results = [_native.create_result((math.prod(self._kept),), each) for each in dtypes]
        get_host_function(Finishing(work)).call(arguments, results)
        if work.reports_missing and results[1].any():
            refuse_missing(self.kind, work)
        return results[0]

    def _list_arguments(self) -> list[list[Any]]:
        """The fields as the kernels take them: flattened, in one list for each reducing op."""
        work, length = self._recipe.work, np.array(self._length, INT64)
        shape = self._recipe.get_field_shape((math.prod(self._kept),), self._length)
        fields = [field.reshape(shape) for field in self._fields]
        if isinstance(work, Slice):
            return order_arguments(work, fields, length)
        return [[*fields, length] if isinstance(work, Top) else fields]

    def __getstate__(self) -> dict[str, Any]:
        fields = [field.tobytes() for field in self._fields]
        return {**describe(self), "count": self._length, "fields": fields}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] != 1:
            require_alike({"version": VERSION}, stored)
        options = dict(stored)
        self._kept, self._length = options.pop("shape"), options.pop("count")
        version, fields = options.pop("version"), options.pop("fields")
        self._recipe, self._import = Recipe(**options), import_to_numpy
        if version == 1 and isinstance(work := self._recipe.work, Slice):
            fields = complete_short_fields(work, fields)
        shape = self._recipe.get_field_shape(self._kept, self._length)
        self._fields = [
            np.frombuffer(data, dtype).reshape(shape)
            for data, dtype in zip(fields, self._recipe.field_types, strict=True)
        ]


def describe(state: State) -> dict[str, Any]:
    """All that two states must agree in, with what is most likely to be the cause first."""
    first = {"version": state.version, "kind": state.kind, "type": None, "shape": state._kept}
    return first | state._recipe.describe()


def require_alike(
    expected: Mapping[str, Any], found: Mapping[str, Any], places: tuple[str, str] = ("", "")
) -> None:
    """Raises unless two descriptions of states agree. `places` say where each is from."""
    for name, value in expected.items():
        # As text, a NaN equals itself.
        if repr(value) == repr(other := found.get(name)):
            continue
        if name == "merge":
            raise ValueError(
                f"expected a state with the same merge, types, identity and `commutative`"
                f"{places[0]}, found one that differs{places[1]}"
            )
        raise ValueError(
            f"expected a state with {name} {value!r}{places[0]}, "
            f"found one with {name} {other!r}{places[1]}"
        )


def with_importer_of(model: State, state: State) -> State:
    return State(state._recipe, state._kept, state._length, state._fields, model._import)


def with_positions(state: State, move: Callable[[Any], Any]) -> State:
    """A copy of a state of `argmax` or its kin, with `move` applied to its positions."""
    work = state._recipe.work
    assert isinstance(work, Slice)
    fields = list(state._fields)
    for number in list_position_fields(work):
        fields[number] = np.asarray(move(fields[number]), INT64)
    return State(state._recipe, state._kept, state._length, fields)


def merge_two(first: State, second: State) -> State:
    """Merges two states that are known to be alike."""
    recipe, kept, length = first._recipe, first._kept, first._length + second._length
    shape, flat = (recipe.get_field_shape(each, length) for each in (kept, (math.prod(kept),)))
    fields = [_native.create_result(shape, dtype) for dtype in recipe.field_types]
    steps = zip(first._list_arguments(), second._list_arguments(), strict=True)
    jit = get_host_function(_MERGING[type(recipe.work)](recipe.work))
    jit.call([x for a, b in steps for x in a + b], [field.reshape(flat) for field in fields])
    return State(recipe, kept, length, fields, first._import)


def check_states(states: Iterable[State]) -> Iterable[State]:
    """Yields the states, and raises at the first that cannot merge with the others."""
    model = None
    for state in states:
        if not isinstance(state, State):
            raise TypeError(f"expected states of red.partial, found {type(state).__name__}")
        model = model or state
        if (state._recipe, state._kept) != (model._recipe, model._kept):
            require_alike(describe(model), describe(state))
        yield state


def merge(states: Iterable[State]) -> State:
    """The state of several chunks, as if they were joined along their first reduced axis.

    Args:
        states: The states of the chunks, in order. They merge pairwise, so of a generator's n
            states only log2(n) are in memory at a time.

    Example:
        >>> states = (red.partial("argmax", chunk) for chunk in ([1, 5], [9, 2]))
        >>> red.merge(states).result()
        np.int64(2)
    """
    # The roots of the complete subtrees so far, from the largest to the smallest.
    roots: list[State] = []
    empty, merged = None, 0
    for state in check_states(states):
        if state.count == 0:
            empty = state
            continue
        merged += 1
        for _ in range((merged & -merged).bit_length() - 1):
            state = merge_two(roots.pop(), state)
        roots.append(state)
    if not roots:
        if empty is None:
            raise ValueError("expected at least one state to merge, found none")
        return empty
    while len(roots) > 1:
        last = roots.pop()
        roots.append(merge_two(roots.pop(), last))
    return roots[0]
