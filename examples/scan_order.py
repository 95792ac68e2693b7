"""The order in which `red` scans, on every device. This file is its definition."""

from collections.abc import Callable

import numpy as np

from examples.order import Array

Merge = Callable[[Array, Array], Array]
LEAF = 4096


def chain(merge: Merge, states: Array, count: int, length: int) -> None:
    """Of `count` neighbouring blocks of `length`, each takes in the last state before it."""
    blocks = states.reshape(-1, count, length, *states.shape[1:])
    for number in range(1, count):
        blocks[:, number] = merge(blocks[:, number - 1, -1:], blocks[:, number])


def scan_each_leaf(merge: Merge, x: Array) -> Array:
    """The last leaf is filled up with elements that reach no result."""
    states = np.concatenate([x, np.zeros((-len(x) % LEAF, *x.shape[1:]), x.dtype)])
    for count, length in (2, 1), (2, 2), (2, 4), (2, 8), (16, 16), (16, 256):
        chain(merge, states, count, length)
    return states


def ordered_scan(merge: Merge, x: Array) -> Array:
    """The scan of axis 0 of `x`, which is not empty."""
    states = scan_each_leaf(merge, x)
    chain(merge, states, len(states) // LEAF, LEAF)
    return states[: len(x)]


def ordered_cumsum(x: Array) -> Array:
    """From leaf to leaf, a float sum also carries what its total has lost to rounding."""
    leaves = scan_each_leaf(np.add, x).reshape(-1, LEAF, *x.shape[1:])
    total, lost = leaves[0, -1], np.zeros(x.shape[1:], x.dtype)
    for leaf in leaves[1:]:
        due = lost + leaf
        leaf[:] = total + due
        taken = leaf[-1] - total
        total, lost = leaf[-1], (total - (leaf[-1] - taken)) + (due[-1] - taken)
    return leaves.reshape(-1, *x.shape[1:])[: len(x)]
