"""The order in which `red` merges a window, on every device. This file is its definition."""

from collections.abc import Callable

from examples.order import Array

Merge = Callable[[Array, Array], Array]


def merge_runs(merge: Merge, states: Array, length: int, dilation: int = 1) -> Array:
    """The state of each run of `length` places along axis 0, by where it starts."""
    if length == 1:
        return states
    half = length // 2
    halves = merge_runs(merge, states, half, dilation)
    count = len(states) - (length - 1) * dilation
    runs = merge(halves[:count], halves[half * dilation :][:count])
    return merge(runs, states[-count:]) if length % 2 else runs


def ordered_windows(merge: Merge, padded: Array, windows: dict[int, tuple[int, int, int]]) -> Array:
    """`windows` has the size, the stride and the dilation along each axis that slides.

    The padding holds a state that changes no other, such as -0 for a sum.
    """
    for axis, (size, stride, dilation) in sorted(windows.items(), reverse=True):
        runs = merge_runs(merge, padded.swapaxes(0, axis), size, dilation)
        padded = runs[::stride].swapaxes(0, axis)
    return padded
