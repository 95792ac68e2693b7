"""Scans of Dask arrays. Each chunk's task hands a *carry* to the next along the axis.

So the result has the chunks of the input, and no slice is ever loaded whole. The op's `resume`
does the work of one task.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from red._axes import resolve_one_axis
from red._dask_arrays import align_operands, insert_blocks
from red._dtypes import DType


@dataclass(frozen=True)
class Resume:
    """Where the scan of one chunk goes on."""

    axis: int
    reverse: bool
    # The types of the results.
    dtypes: Sequence[DType]
    target: str | None
    # What the task of the chunk before has given. The first chunk has None.
    carry: Any = None

    def drop_first(self, x: Any) -> Any:
        """`x` without the elements that the scan meets first."""
        return self._cut(x, slice(None, -1) if self.reverse else slice(1, None))

    def drop_last(self, x: Any) -> Any:
        return self._cut(x, slice(1, None) if self.reverse else slice(None, -1))

    def take_last(self, x: Any) -> Any:
        """The elements that the scan meets last. They are a copy, so `x` can be freed."""
        return self._cut(x, slice(None, 1) if self.reverse else slice(-1, None)).copy()

    def prepend(self, first: Any, x: Any) -> Any:
        """`x` with `first` where the scan starts."""
        return np.concatenate([x, first] if self.reverse else [first, x], self.axis)

    def _cut(self, x: Any, part: slice) -> Any:
        return x[(slice(None),) * self.axis + (part,)]


def _run_step(step: Callable[..., Any], at: Resume, given: Sequence[Any], *found: Any) -> Any:
    """`found` has the carry, and then a block for each Ellipsis among the operands `given`."""
    carry, *blocks = found
    return step(replace(at, carry=carry), insert_blocks(given, blocks))


def _get_result(number: int, found: tuple[Sequence[Any], Any]) -> Any:
    return found[0][number]


def scan_chunks(
    name: str, step: Callable[..., Any], operands: Sequence[Any], at: Resume, options: Any
) -> list[Any]:
    """A Dask array for each result.

    `step` takes a `Resume` and the operands of one chunk, and gives its results and its carry.
    """
    from dask.array import core
    from dask.base import tokenize
    from dask.highlevelgraph import HighLevelGraph

    given, arrays = align_operands(name, operands)
    model, token = arrays[0], f"red-{name}-{tokenize(operands, at, options)}"
    at = replace(at, axis=resolve_one_axis(at.axis, model.ndim))
    run, axis = functools.partial(_run_step, step, at, given), at.axis
    tasks: dict[Any, Any] = {}
    for block in np.ndindex(model.numblocks):
        earlier = block[axis] + (1 if at.reverse else -1)
        carry = f"{token}-carry", *block[:axis], earlier, *block[axis + 1 :]
        has_carry = 0 <= earlier < model.numblocks[axis]
        blocks = [(each.name, *block) for each in arrays]
        tasks[(token, *block)] = run, carry if has_carry else None, *blocks
        tasks[(f"{token}-carry", *block)] = operator.itemgetter(1), (token, *block)
    graph = HighLevelGraph.from_collections(token, tasks, arrays)
    empty = (0,) * model.ndim
    whole = core.Array(graph, token, model.chunks, meta=np.empty(empty, object))
    return [
        whole.map_blocks(functools.partial(_get_result, number), meta=np.empty(empty, dtype))
        for number, dtype in enumerate(at.dtypes)
    ]
