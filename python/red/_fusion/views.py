"""Records and plans the views of a fused function: indexing, transposes and reshapes.

The compiler folds these ops into the kernel that reads them. Their MLIR has an extent as a
constant only where it must, so that one kernel serves many shapes.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from red._flow import Flow
from red._fusion.forms import Form, is_array, try_out
from red._fusion.operations import Plan, plan_indexing
from red._fusion.recording import Value
from red._native import record
from red._traced import refuse
from red._writer import UNIT_AXIS, Axes, Axis, Tensor, Writer


class Bounds(NamedTuple):
    """A `slice` that can be part of a key."""

    start: int | None
    stop: int | None
    step: int


# What an index says of one axis. None adds an axis.
Item = int | Bounds | None
WHOLE = Bounds(None, None, 1)


def _plan_view(
    form: Form, write: Callable[[Writer, Tensor], Tensor], flow: Flow, of_dask: Any = None
) -> Plan:
    """`of_dask` takes the same view of a Dask array."""
    return Plan(
        form,
        lambda x: x.graph.add(write, [x], x.dtype, form.ndim),
        flows=[flow],
        run_lazily=of_dask and (lambda _, x: of_dask(x)),
    )


def plan_transposition(order: tuple[int, ...], x: Form) -> Plan:
    """Axis n of the result is axis `order[n]` of `x`."""
    flow = tuple(map(order.index, range(x.ndim)))
    return _plan_view(x, lambda text, whole: text.transpose(whole, order), flow)


def _spell_place(text: Writer, axis: Axis, place: int, is_from_end: bool) -> str:
    if not is_from_end or not axis.size:
        return text.define(f"arith.constant {place} : index")
    distance = text.define(f"arith.constant {axis.extent - place} : index")
    return text.define(f"arith.subi {axis.size}, {distance} : index")


def _cut_axis(text: Writer, axis: Axis, item: int | Bounds) -> tuple[str, Axis, int]:
    """The offset of what `item` takes of `axis`, the axis that this has, and its stride."""
    if isinstance(item, int):
        if not -axis.extent <= item < axis.extent:
            raise IndexError(
                f"expected an index from {-axis.extent} to {axis.extent - 1}, found {item}"
            )
        return _spell_place(text, axis, item % axis.extent, item < 0), UNIT_AXIS, 1
    if item == WHOLE:
        return "0", axis, 1
    taken = range(axis.extent)[slice(*item)]
    if not taken:
        return "0", text.make_axis(0), 1

    def spell(bound: int | None, place: int, lies_at_end: bool) -> str:
        # A bound that is absent or cut off stands at one end of the axis.
        is_inside = bound is not None and -axis.extent <= bound < axis.extent
        return _spell_place(text, axis, place, (bound or 0) < 0 if is_inside else lies_at_end)

    start = spell(item.start, taken.start, item.step < 0)
    if len(taken) == 1:
        return start, UNIT_AXIS, 1
    stop = spell(item.stop, taken.stop, item.step > 0)
    low, high = (start, stop) if item.step > 0 else (stop, start)
    size = text.define(f"arith.subi {high}, {low} : index")
    if abs(item.step) > 1:
        step = text.define(f"arith.constant {abs(item.step)} : index")
        size = text.define(f"arith.ceildivui {size}, {step} : index")
    return start, Axis(size, len(taken)), item.step


def _write_index(text: Writer, x: Tensor, items: Sequence[Item]) -> Tensor:
    taken = [item for item in items if item is not None]
    if any(item != WHOLE for item in taken):
        cuts = [_cut_axis(text, *pair) for pair in zip(x.axes, taken, strict=True)]
        offsets, axes, strides = zip(*cuts, strict=True)
        sizes = (axis.size or "1" for axis in axes)
        lists = f"[{', '.join(offsets)}] [{', '.join(sizes)}] {list(strides)}"
        left = tuple(axis for axis, item in zip(axes, taken, strict=True) if type(item) is Bounds)
        x = text.emit(f"tensor.extract_slice {x.name}{lists} : {x.type} to", x.dtype, left)
    if None not in items:
        return x
    shown = [item for item in items if not isinstance(item, int)]
    waiting = iter(x.axes)
    spread = tuple(UNIT_AXIS if item is None else next(waiting) for item in shown)
    places = [place for place, item in enumerate(shown) if item is not None]
    return text.emit_generic(x, places, x.dtype, spread)


def plan_index(items: tuple[Item, ...], has_ellipsis: bool, x: Form) -> Plan:
    """`x[items]`, which have one number or `Bounds` for each axis of `x`."""
    # The array of a trial has one element. An ellipsis keeps NumPy from giving a scalar.
    trial = [
        slice(None, None, item.step) if isinstance(item, Bounds) else item and 0 for item in items
    ]
    form = try_out(operator.itemgetter((*trial, *[...] * has_ellipsis)), [x], False).form

    def write(text: Writer, whole: Tensor) -> Tensor:
        try:
            return _write_index(text, whole, items)
        except IndexError:
            if x.library == "jax":
                refuse("a number out of range as the index of a JAX array", "clamp it")
            raise

    # An item that is no number has an axis of the result.
    ends = itertools.accumulate(not isinstance(item, int) for item in items)
    pairs = zip(items, ends, strict=True)
    flow = tuple(end - 1 if item == WHOLE else None for item, end in pairs if item is not None)
    index = tuple(slice(*item) if isinstance(item, Bounds) else item for item in items)
    return _plan_view(form, write, flow, operator.itemgetter(index))


def _resolve_shape(wanted: tuple[int, ...], found: tuple[int, ...]) -> tuple[int, ...]:
    """`wanted` with a number in place of -1. NumPy checks it, on an array that takes no memory."""
    return np.broadcast_to(np.int8(0), found).reshape(wanted).shape


def _count_common(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((number for number, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _regroup(
    text: Writer, x: Tensor, first: int, count: int, extents: list[int], rest: int
) -> Tensor:
    """Replaces `count` axes from the `first` on by axes with `extents`.

    The size of the axis number `rest` among those follows from that of `x`, and is no constant.
    """
    before, after = x.axes[:first], x.axes[first + count :]

    def list_groups(size: int) -> list[list[int]]:
        later = range(first + size, first + size + len(after))
        return [*([n] for n in range(first)), [*range(first, first + size)], *([n] for n in later)]

    joined = text.join(x.axes[first : first + count])
    if count > 1:
        op = f"tensor.collapse_shape {x.name} {list_groups(count)} : {x.type} into"
        x = text.emit(op, x.dtype, (*before, joined, *after))
    if len(extents) == 1:
        return x
    new = [text.make_axis(extent) for extent in extents]
    others = text.join(new[:rest] + new[rest + 1 :])
    size = text.define(f"arith.divui {joined.size}, {others.size} : index")
    new[rest] = Axis(size, extents[rest])
    axes: Axes = (*before, *new, *after)
    sizes = ", ".join(axis.size or "1" for axis in axes)
    op = f"tensor.expand_shape {x.name} {list_groups(len(new))} output_shape [{sizes}]"
    return text.emit(f"{op} : {x.type} into", x.dtype, axes)


def _write_reshape(text: Writer, x: Tensor, wanted: tuple[int, ...]) -> Tensor:
    shape = _resolve_shape(wanted, x.shape)
    if not math.prod(shape):
        return text.fill(0, x.dtype, tuple(map(text.make_axis, shape)))
    # Axes of 1 are dropped first and added last, and the axes that both shapes start or end with
    # stay as they are.
    x = _write_index(text, x, [0 if extent == 1 else WHOLE for extent in x.shape])
    numbers = [number for number, extent in enumerate(shape) if extent != 1]
    extents = [shape[number] for number in numbers]
    if list(x.shape) != extents:
        first = _count_common(x.shape, extents)
        last = _count_common(x.shape[first:][::-1], extents[first:][::-1])
        own = numbers[first : len(numbers) - last]
        rest = next((n for n, number in enumerate(own) if wanted[number] < 0), 0)
        count = len(x.axes) - first - last
        x = _regroup(text, x, first, count, [shape[number] for number in own], rest)
    return _write_index(text, x, [None if extent == 1 else WHOLE for extent in shape])


def _reshape_lazily(wanted: tuple[int, ...], x: Any) -> Any:
    try:
        return x.reshape(wanted)
    except NotImplementedError:
        refuse("a reshape that Dask cannot make", "first join the axes, and then split them")


def plan_reshape(wanted: tuple[int, ...], x: Form) -> Plan:
    form = try_out(lambda each: each.reshape((1,) * len(wanted)), [x], False).form
    write = functools.partial(_write_reshape, wanted=wanted)
    return _plan_view(form, write, (None,) * x.ndim, functools.partial(_reshape_lazily, wanted))


def _read_item(item: Any) -> Item:
    if item is None:
        return None
    if not isinstance(item, slice):
        return operator.index(item)
    start, stop, step = (
        None if each is None else operator.index(each)
        for each in (item.start, item.stop, item.step)
    )
    if step == 0:
        raise ValueError("expected a step other than 0 in a slice")
    return Bounds(start, stop, step or 1)


def take(x: Value, *operation: Any) -> Any:
    """Records the view of `x` that a planner and its options give."""
    view = record(x.recording, operation, (x,))
    x.recording.note_view(x.node, view.node)
    return view


def _is_array_index(item: Any) -> bool:
    return issubclass(type(item), Value | list) or is_array(item)


def index(x: Value, key: Any) -> Any:
    """`x[key]`."""
    given, rank = list(key) if isinstance(key, tuple) else [key], x.node.form.ndim
    if any(isinstance(each, bool | np.bool_) for each in given):
        x.recording.refuse("indexing by a mask", "use np.where")
    ellipses = [place for place, each in enumerate(given) if each is ...]
    missing = rank - sum(each is not None and each is not ... for each in given)
    if len(ellipses) > 1 or missing < 0:
        raise IndexError(f"expected an index for at most {rank} axes, found {key}")
    at = ellipses[0] if ellipses else len(given)
    given[at : at + 1] = [slice(None)] * missing
    for place, each in enumerate(given):
        if _is_array_index(each):
            with x.recording.making_copy():
                return _gather(x, given, place)
    return take(x, plan_index, tuple(map(_read_item, given)), bool(ellipses))


def _gather(table: Value, given: list[Any], at: int) -> Any:
    """Indexing by the items that are `given` for all axes. The one `at` a place is an array."""
    indices, given[at] = given[at], slice(None)
    if not all(each is None or isinstance(each, slice) for each in given):
        table.recording.refuse(
            "an array of integers beside another, or beside a number, as an index",
            "index one axis at a time",
        )
    if isinstance(indices, list):
        indices = np.asarray(indices, None if indices else np.int64)
    items = tuple(map(_read_item, given))
    if any(item != WHOLE for item in items):
        table = take(table, plan_index, items, False)
    if at:
        table = take(table, plan_transposition, (at, *range(at), *range(at + 1, len(items))))
    rows = record(table.recording, (plan_indexing,), (table, indices))
    if not at:
        return rows
    count = rows.ndim - len(items) + 1
    order = *range(count, count + at), *range(count), *range(count + at, rows.ndim)
    return take(rows, plan_transposition, order)
