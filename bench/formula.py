"""A row of family-cases.tsv, and the formula that says how each library computes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.support.reduction import DTYPES

# Takes a library's top module, such as `torch`, and then the operands as arrays of that library.
Spelling = Callable[..., Any]


@dataclass(frozen=True)
class Row:
    """The column `op` has the form `op:kind:size`, of which the formula reads what it needs."""

    name: str
    op: str
    kind: str
    size: int
    dtype: str
    # Of the first operand.
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @property
    def axis(self) -> int:
        return self.axes[0]

    def draw(self, *shapes: tuple[int, ...]) -> list[NDArray[Any]]:
        """The first operand, and one more for each of `shapes`. The same in every process."""
        rng, dtype = np.random.default_rng(0), DTYPES[self.dtype]

        def draw_one(shape: tuple[int, ...]) -> NDArray[Any]:
            if dtype.kind in "iu":
                return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
            return (rng.random(shape, np.float32) - 0.5).astype(dtype, copy=False)

        return [draw_one(shape) for shape in (self.shape, *shapes)]


@dataclass(frozen=True)
class Formula:
    operands: list[NDArray[Any]]
    # Takes the operands in `float64`.
    reference: Callable[..., NDArray[Any]]
    # The usual ways to write it in each library, of which the fastest counts.
    spellings: Mapping[str, Sequence[Spelling]]
    # Whether each row of the result needs only that row of the first operand. Then a sample of
    # the rows is checked, which saves a reference that would take gigabytes.
    is_by_rows: bool = False
    # So many of the last operands only restate another for some peers, and count as no input.
    unread: int = 0
