"""NumPy's broadcasting, for the tensors of a function that is being written."""

import itertools
from collections.abc import Sequence
from typing import Any

from red._writer import UNIT_AXIS, Axes, Axis, Tensor, Writer


class UnstatedOneError(Exception):
    """An axis of extent 1 must be broadcast, but its type has `?` there and not 1.

    Programs are first written with `?` for every extent, so that one serves many shapes. This error
    makes the writer start again, with the extents of 1 in the types.
    """


def _fits(own: Axis, wanted: Axis) -> bool:
    if own.size and own.extent == 1 and (wanted.extent != 1 or not wanted.size):
        raise UnstatedOneError
    return own.extent in (1, wanted.extent)


def join_axes(tensors: Sequence[Tensor], name: str) -> Axes:
    """The axes to which the operands of the elementwise function `name` broadcast."""
    joined = []
    for back in range(max(len(each.axes) for each in tensors), 0, -1):
        found = [each.axes[-back] for each in tensors if len(each.axes) >= back]
        sized = [axis for axis in found if axis.size] or [UNIT_AXIS]
        joined.append(next((axis for axis in sized if axis.extent != 1), sized[0]))
        if not all(_fits(axis, joined[-1]) for axis in found):
            shapes = " and ".join(str(each.shape) for each in tensors)
            raise ValueError(f"expected shapes that broadcast for {name}, found {shapes}")
    return tuple(joined)


def stretch(
    text: Writer, x: Tensor, like: Tensor, role: str, places: Sequence[int] | None = None
) -> Tensor:
    """Broadcasts `x` to the shape of `like`, or raises an error that calls it `role`.

    `places` are the axes of `like` along which those of `x` lie; by default, the last ones.
    """
    wanted = like.axes if places is None else [like.axes[place] for place in places]
    if len(x.axes) > len(wanted) or not all(map(_fits, reversed(x.axes), reversed(wanted))):
        shape = tuple(axis.extent for axis in wanted)
        raise ValueError(f"expected a shape that broadcasts to {shape} for {role}, found {x.shape}")
    return text.broadcast(x, like.axes, places)


def join_shapes(shapes: Sequence[Sequence[Any]], name: str) -> tuple[Any, ...]:
    """The shape to which `shapes` broadcast. Dask's NaN for an unknown extent fits any."""
    joined = []
    for extents in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        joined.append(next((each for each in extents if each != 1), 1))
        if any(each != 1 and abs(each - joined[-1]) > 0 for each in extents):
            found = " and ".join(map(str, shapes))
            raise ValueError(f"expected shapes that broadcast for {name}, found {found}")
    return tuple(reversed(joined))


def require_broadcast(shape: Sequence[float], whole: Sequence[float], role: str) -> None:
    """Raises unless `shape` broadcasts to `whole`. Dask's NaN for an unknown extent fits any."""
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    if len(shape) > len(whole) or any(own != 1 and abs(own - other) > 0 for own, other in pairs):
        raise ValueError(f"expected a shape that broadcasts to {whole} for {role}, found {shape}")


def require_axes(x: Tensor, axes: Axes, role: str) -> None:
    shape = tuple(axis.extent for axis in axes)
    if x.shape != shape:
        raise ValueError(f"expected the shape {shape} for {role}, found {x.shape}")
