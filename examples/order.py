"""The order in which `red` adds floats, on every device. This file is its definition."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

# Axis 0 runs along a slice. The other axes are slices, which all go the same way.
Array = np.ndarray[Any, Any]


def cut(x: Array, length: int) -> list[Array]:
    return [x[start : start + length] for start in range(0, len(x), length)]


def power_of_two_below(n: int) -> int:
    return 1 << ((n - 1).bit_length() - 1)


def in_turn(terms: Sequence[Array] | Array) -> Array:
    """((0 + 1) + 2) + 3"""
    return functools.reduce(np.add, terms)


def pairwise(terms: Sequence[Array]) -> Array:
    """(0 + 1) + (2 + 3)"""
    if len(terms) == 1:
        return terms[0]
    half = power_of_two_below(len(terms))
    return np.asarray(pairwise(terms[:half]) + pairwise(terms[half:]))


def by_halves(terms: Sequence[Array]) -> Array:
    """(0 + 2) + (1 + 3)"""
    if len(terms) == 1:
        return terms[0]
    half = power_of_two_below(len(terms))
    return by_halves([in_turn(terms[j::half]) for j in range(half)])


def row_leaf(x: Array) -> Array:
    lanes = [x[j::16] for j in range(min(16, len(x)))]
    return by_halves([in_turn([in_turn(run) for run in cut(lane, 16)]) for lane in lanes])


def column_leaf(x: Array) -> Array:
    rounds = len(x) // 4 if len(x) > 8 else 0
    order = [turn + quarter * rounds for turn in range(rounds) for quarter in range(4)]
    return in_turn(x[[*order, *range(4 * rounds, len(x))]])


def narrow_leaf(x: Array, lanes: int) -> Array:
    dealt = len(x) // lanes * lanes
    hands = [(x[j:dealt:lanes], x[dealt + j :][:1]) for j in range(min(lanes, len(x)))]
    return by_halves([in_turn([column_leaf(p) for p in hand if len(p)]) for hand in hands])


def count_lanes(width: int, length: int) -> int:
    """For columns whose rows of `width` follow one another without a gap. 1 if not narrow."""
    if length < (256 if width <= 8 else 64):
        return 1
    lanes = max(min(128 // width, length // 8), min(512 // width, length // 512), 1)
    return power_of_two_below(lanes + 1)


def find_fastest_group(x: Array, axes: Sequence[int]) -> tuple[list[int], int, int]:
    """`axes`, slowest in memory first; the extent and stride of the fastest that act as one."""
    order = sorted(axes, key=lambda axis: -(abs(x.strides[axis]) or math.inf))
    moving = [axis for axis in reversed(order) if x.shape[axis] > 1]
    extent, stride = 1, x.strides[moving[0]] if moving else 0
    for axis in moving:
        if x.strides[axis] != stride * extent:
            break
        extent *= x.shape[axis]
    return order, extent, stride


def ordered_sum(x: Array, axes: Sequence[int], accumulator: Any) -> Array:
    """The sum of `x`, which is not empty, over `axes`, which are not negative."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    reduced, length, down = find_fastest_group(x, axes)
    _, width, across = find_fastest_group(x, kept)
    lanes = count_lanes(width, length) if down == across * width else 1

    def add_segment(segment: Array) -> Array:
        if not 0 < abs(across) < abs(down):
            return pairwise([row_leaf(leaf) for leaf in cut(segment, 2048)])
        return pairwise([narrow_leaf(leaf, lanes) for leaf in cut(segment, 64 * lanes)])

    slices = x.transpose(*reduced, *kept).reshape(-1, *(x.shape[axis] for axis in kept))
    return pairwise([add_segment(each) for each in cut(slices.astype(accumulator), length)])
