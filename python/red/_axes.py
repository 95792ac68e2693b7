"""NumPy's rules for the argument `axis`."""

import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

_Entry = TypeVar("_Entry")


def resolve_axes(axis: Any, rank: int, name: str) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    is_one = not isinstance(axis, Sequence) and not getattr(axis, "ndim", 0)
    axes = (axis,) if is_one else tuple(axis)
    if any(isinstance(each, bool | np.bool_) for each in axes):
        raise TypeError("expected an integer for an axis, found a bool")
    axes = tuple(map(operator.index, axes))
    # NumPy's reductions accept an axis of 0 or -1 for a scalar, except for these three.
    if rank == 0 and is_one and axes[0] in (0, -1) and name not in ("mean", "var", "std"):
        return ()
    return normalize_axis_tuple(axes, rank)


def resolve_one_axis(axis: Any, rank: int) -> int:
    """The axis of a sort or a scan, from 0. None stands for the only axis of a flattened array."""
    if isinstance(axis, bool | np.bool_):
        raise TypeError("expected an integer for an axis, found a bool")
    return normalize_axis_index(0 if axis is None else operator.index(axis), rank)


def reduce_shape(
    shape: Sequence[_Entry], axes: Sequence[int], keepdims: bool, unit: _Entry
) -> tuple[_Entry, ...]:
    """`shape` without `axes`, or under `keepdims` with `unit` in their places."""
    return tuple(
        [
            unit if axis in axes else entry
            for axis, entry in enumerate(shape)
            if keepdims or axis not in axes
        ]
    )
