"""The order in which `red` adds up a group, on every device. This file is its definition."""

import numpy as np

from examples.order import Array, by_halves, cut, in_turn, pairwise, power_of_two_below


def add_strands(x: Array) -> Array:
    """The sum along axis 0. That of no elements is -0, which changes no other sum."""
    nothing = np.full(x.shape[1:], -0.0, x.dtype)
    return pairwise([in_turn(strand) for strand in cut(x, 128)] or [nothing])


def add_segment(x: Array, is_wide: bool) -> Array:
    if is_wide or not len(x):
        return add_strands(x)
    leaves = [[leaf[lane::16] for lane in range(16)] for leaf in cut(x, 2048)]
    return pairwise([by_halves([add_strands(lane) for lane in leaf]) for leaf in leaves])


def count_blocks(length: int, size: int, columns: int, is_wide: bool) -> int:
    """For so many labels, groups and columns."""
    each = length // size
    first, most = (each // 8, 64) if is_wide else (each // 4, 64 // columns)
    wanted = min(max(each // 32, min(first, 4)), length // 4096, most)
    least = 1 << ((length - 1) >> 30).bit_length()
    return max(power_of_two_below(max(wanted, 1) + 1), least)


def add_group(x: Array, is_member: Array, size: int, is_wide: bool) -> Array:
    """The sum along axis 0 of the members of one of `size` groups. That axis is not empty."""
    blocks = count_blocks(len(x), size, x[0].size, is_wide)
    length = -(-len(x) // blocks)
    pairs = zip(cut(x, length), cut(is_member, length), strict=True)
    return pairwise([add_strands(block[members]) for block, members in pairs])
