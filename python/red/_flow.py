"""Tells which axes of an op's operands can be cut, so that each piece is computed by itself.

The *flow* of an operand has an entry for each of its axes. That is the axis of the result which
follows it place by place, or None if the op mixes the places along it. So the flow of `x` in
`x.sum(1)` is (0, None, 1) for three axes. `red.fuse` runs on the chunks of Dask arrays by these.
"""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

from red._axes import resolve_axes

Flow = tuple[int | None, ...]
# Takes the rank of each operand, which is 0 if it is absent, that of the result, and the options.
FindFlows = Callable[[Sequence[int], int, Sequence[Any]], list[Flow]]


class Lies(enum.Enum):
    """How an operand lies beside the first, if it has fewer axes."""

    # It broadcasts, as a mask does.
    BROADCAST = enum.auto()
    # It has a value for each slice, as the labels of a loss do.
    ACROSS_SLICES = enum.auto()
    # It lies along each slice if it has as many axes as that, and otherwise broadcasts.
    AS_WEIGHT = enum.auto()
    # It serves all slices, as the labels of groups do.
    APART = enum.auto()
    # It serves all slices, and its axes come first in the result, as those of a q do.
    IN_FRONT = enum.auto()


def broadcast_flows(ranks: Sequence[int], result: int) -> list[Flow]:
    """For an elementwise op."""
    return [tuple(range(result - rank, result)) for rank in ranks]


def mix_all(ranks: Sequence[int], _result: int, _options: object) -> list[Flow]:
    """The default flows, which are safe for any op: no operand may be chunked along any axis."""
    return [(None,) * rank for rank in ranks]


def matmul_flows(ranks: Sequence[int], result: int, _options: object = ()) -> list[Flow]:
    batch = max(*ranks, 2) - 2
    a, b = (tuple(range(batch + 2 - rank, batch)) for rank in ranks)
    return [(*a, batch, None)[-ranks[0] :], (*b, None, result - 1) if ranks[1] > 1 else (None,)]


def _find_flows(
    get_axis: Callable[[Sequence[Any]], Any],
    others: Sequence[Lies],
    ranks: Sequence[int],
    result: int,
    options: Sequence[Any],
) -> list[Flow]:
    roles = [Lies.BROADCAST, *others, *[Lies.BROADCAST] * len(ranks)]
    pairs = list(zip(roles, ranks, strict=False))
    whole = max(rank for role, rank in pairs if role is Lies.BROADCAST)
    front = sum(rank for role, rank in pairs if role is Lies.IN_FRONT)
    axes = resolve_axes(get_axis(options), whole, "") if whole else ()
    kept = [axis for axis in range(whole) if axis not in axes]
    places = range(whole) if result - front == whole else kept
    flow = tuple(None if axis in axes else front + places.index(axis) for axis in range(whole))

    def follow(role: Lies, rank: int) -> Flow:
        if role in (Lies.APART, Lies.IN_FRONT) or (role is Lies.AS_WEIGHT and rank == len(axes)):
            return (None,) * rank
        is_across = role is Lies.ACROSS_SLICES and rank < whole
        own = tuple(flow[axis] for axis in kept) if is_across else flow
        return own[len(own) - rank :]

    return [follow(*pair) for pair in pairs]


def along(place: int, *others: Lies) -> FindFlows:
    """For an op along the axes that its option at `place` names. Later operands broadcast."""
    return functools.partial(_find_flows, lambda options: options[place], others)


# For an op whose first option is `Windows`.
along_windows: FindFlows = functools.partial(
    _find_flows, lambda options: [each.axis for each in options[0].slides], ()
)
