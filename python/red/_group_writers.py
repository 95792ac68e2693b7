"""The functions that write the programs of groups."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from red._axes import resolve_one_axis
from red._dtypes import INT64, DType
from red._jit import MOST_CACHED
from red._recipe import Recipe
from red._slices import ReductionWriter, Slice, Step, choose_slice
from red._state_code import get_value_types
from red._traced import Traced
from red._writer import Axis, Tensor, Writer

# The ops' own limit on the number of groups.
MOST_GROUPS = 2**31 - 1


@functools.lru_cache(MOST_CACHED)
def make_size(size: int) -> Any:
    """An operand that stands for a number of groups: an empty array with that many rows.

    A kernel serves any extents, so a new number compiles nothing, as a new option would.
    """
    return np.empty((size, 0), np.int8)


def check_keys(role: str, dtype: DType, ndim: int) -> None:
    """`role` is "labels" or "offsets"."""
    if dtype.kind not in ("iub" if role == "labels" else "iu"):
        raise TypeError(f"expected integers for {role}, found {dtype}")
    if ndim != 1:
        raise ValueError(f"expected 1 axis for {role}, found {ndim}")


def check_label_count(labels: float, places: float) -> None:
    """Dask's NaN for an unknown extent fits any."""
    if abs(labels - places) > 0:
        raise ValueError(
            f"expected a label for each of the {places} places along the axis, found {labels}"
        )


def check_offsets(offsets: Any, places: float) -> None:
    """Raises an error that names the first wrong one of the `offsets`, which are NumPy's."""
    check_keys("offsets", offsets.dtype, offsets.ndim)
    if not len(offsets):
        raise ValueError("expected at least one offset, found none") from None
    is_wrong = (offsets < 0) | (offsets > places)
    is_wrong[1:] |= offsets[1:] < offsets[:-1]
    if is_wrong.any():
        place = int(is_wrong.argmax())
        raise ValueError(
            f"expected ascending offsets from 0 to {places}, "
            f"found {offsets[place]} at place {place}"
        ) from None


def to_signed(numbers: Any) -> Any:
    """Integers in a signed type. One that `int64` cannot hold becomes its largest."""
    dtype = numbers.dtype
    if dtype.kind == "i":
        return numbers
    if dtype.itemsize == 8:
        numbers = np.minimum(numbers, np.iinfo(INT64).max)
    return numbers.astype(f"i{min(2 * dtype.itemsize, 8)}")


class _GroupOps:
    """Adds the ops of one call to `text`. Without the axis of `groups`, `keys` are offsets."""

    def __init__(self, text: Writer, keys: Tensor, axis: int, groups: Axis | None) -> None:
        self._text, self._keys, self._axis, self._groups = text, keys, axis, groups

    def emit(self, step: Step, terms: Tensor, is_partial: bool) -> list[Tensor]:
        text, keys, axis, groups = self._text, self._keys, self._axis, self._groups
        if groups:
            check_label_count(keys.shape[0], terms.shape[axis])
        elif not keys.shape[0]:
            raise ValueError("expected at least one offset, found none")
        own = groups or Axis("?", keys.shape[0] - 1)
        axes = (*terms.axes[:axis], own, *terms.axes[axis + 1 :])
        dtypes = [INT64, *get_value_types(step)] if is_partial else [step.result]
        found = text.emit_op(
            f"{'grouped' if groups else 'segmented'} {step.kind.name}",
            [terms, keys],
            f"axis = {axis}{' partial' * is_partial} {step.spell_clauses(not is_partial)}",
            *((dtype, axes) for dtype in dtypes),
            index=groups and groups.size,
        )
        return found if groups else text.read_new_axes(found, [axis])


def _write(
    x: Traced,
    keys: Traced,
    size: Traced | int | None,
    axis: int,
    write: Callable[..., Any],
    others: Sequence[Traced] = (),
) -> tuple[Callable[..., Any], list[Traced]]:
    """A step of a graph and its operands. `write` takes the writer, the ops, x and `others`."""
    check_keys("offsets" if size is None else "labels", keys.dtype, keys.ndim)

    def write_step(text: Writer, whole: Tensor, own: Tensor, *rest: Tensor) -> Any:
        if isinstance(size, Traced):
            groups: Axis | None = rest[-1].axes[0]
        else:
            groups = None if size is None else text.make_axis(size)
        return write(text, _GroupOps(text, own, axis, groups), whole, *rest[: len(others)])

    return write_step, [x, to_signed(keys), *others, *([size] if isinstance(size, Traced) else [])]


def choose_group_slice(name: str, variant: Any, dtype: DType, has_initial: bool) -> Slice:
    return replace(choose_slice(name, variant, dtype, False, has_initial), is_grouped=True)


def reduce_groups(
    x: Traced,
    keys: Traced,
    size: Traced | int | None,
    initial: Traced | None,
    name: str,
    variant: Any,
    axis: Any,
) -> Traced:
    """The reduction `name` of each group. `red._reduction` explains `variant`.

    `size` is a number, or comes from `make_size`. Without it, the keys are offsets.
    """
    wanted = choose_group_slice(name, variant, x.dtype, initial is not None)

    def write(text: Writer, ops: _GroupOps, whole: Tensor, first: Tensor | None = None) -> Tensor:
        writer = ReductionWriter(
            text, wanted, (), False, lambda step, terms: ops.emit(step, terms, step.gives_state)
        )
        return writer.write(whole, None, first)[0]

    others = [] if initial is None else [initial.astype(wanted.result)]
    step = _write(x, keys, size, resolve_one_axis(axis, x.ndim), write, others)
    return x.graph.add(*step, wanted.result, x.ndim)


def start_groups(x: Traced, labels: Traced, size: Traced, recipe: Recipe) -> tuple[Traced, ...]:
    """The fields of the partial state of `recipe`."""
    wanted = recipe.work
    assert isinstance(wanted, Slice)

    def write(text: Writer, ops: _GroupOps, whole: Tensor) -> list[Tensor]:
        fields: list[Tensor] = []

        def write_step(step: Step, terms: Tensor) -> list[Tensor]:
            state = ops.emit(step, terms, is_partial=True)
            fields.extend(state)
            # The ops that finish the reduction are written too, but nothing uses them.
            return state if step.gives_state else [text.fill(0, step.result, state[0].axes)]

        initial = text.fill(0, wanted.result, ()) if wanted.has_initial else None
        ReductionWriter(text, wanted, (), False, write_step).write(whole, None, initial)
        return fields

    step = _write(x, labels, size, recipe.axis[0], write)
    return x.graph.add_several(*step, recipe.field_types, x.ndim)
