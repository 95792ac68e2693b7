"""The cases, their data and their right answers."""

import csv
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.support.reduction import DTYPES, Reduction

CASES_FILE = Path(__file__).with_name("cases.tsv")
LARGE_BYTES = 48_000_000


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    transposed: bool

    @property
    def is_float(self) -> bool:
        return "f" in self.dtype

    @property
    def result_dtype(self) -> str | None:
        """Sums of small integers widen; every other case has its kind's default."""
        if self.kind in ("sum", "sum_sq") and self.dtype[1:] in ("8", "16") and not self.is_float:
            return "i32"
        return "f32" if self.kind in ("mean", "var") and not self.is_float else None

    def reduction(self, dynamic: bool = False) -> Reduction:
        reduction = Reduction(self.kind, self.dtype, self.shape, self.axes, self.result_dtype)
        if self.transposed:
            strides = tuple(math.prod(self.shape[:axis]) for axis in range(len(self.shape)))
            reduction = replace(reduction, strides=strides)
        if not dynamic:
            return reduction
        unknown = (None,) * len(self.shape)
        return replace(reduction, shape=unknown, strides=unknown if self.transposed else None)

    @property
    def input_bytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].itemsize

    @property
    def result_bytes(self) -> int:
        kept = (extent for axis, extent in enumerate(self.shape) if axis not in self.axes)
        return math.prod(kept) * DTYPES[self.reduction().result_dtype].itemsize

    @property
    def is_large(self) -> bool:
        return self.input_bytes >= LARGE_BYTES

    def scaled_down(self, elements: int) -> "Case":
        """About that many elements. The first axis shrinks first, which keeps the strategy."""
        shape = list(self.shape)
        shortest_first = 1024 if len(shape) == 2 and 0 in self.axes else 4
        while math.prod(shape) > elements:
            axis = 0 if shape[0] >= 2 * shortest_first else 1 + shape[1:].index(max(shape[1:]))
            shape[axis] //= 2
        return replace(self, shape=tuple(shape))

    def data(self) -> NDArray[Any]:
        """The same in every process."""
        rng = np.random.default_rng(0)
        shape = self.shape[::-1] if self.transposed else self.shape
        dtype = DTYPES[self.dtype]
        values: NDArray[Any]
        if self.dtype == "i1":
            # True comes only last, so that stopping early saves nothing.
            values = np.full(shape, False)
            values[..., -1] = rng.random(shape[:-1]) < 0.5
        elif self.is_float:
            values = rng.random(shape, np.float32)
            values -= 0.5
        else:
            values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        values = values.astype(dtype, copy=False)
        return values.T if self.transposed else values

    def reference(self) -> NDArray[Any]:
        return self.compute(self.data())

    def compute(self, x: NDArray[Any]) -> NDArray[Any]:
        if self.kind in ("argmin", "argmax", "min", "max", "any", "all"):
            x = x.astype(np.float32) if self.is_float and x.itemsize == 2 else x
            axis = self.axes[0] if self.kind.startswith("arg") else self.axes
            return np.asarray(getattr(np, self.kind)(x, axis))
        x = x.astype(np.float64)
        if self.kind == "sum_sq":
            return np.asarray((x * x).sum(self.axes))
        if self.kind == "logsumexp":
            return np.asarray(np.log(np.exp(x).sum(self.axes)))
        return np.asarray(getattr(np, self.kind)(x, self.axes))

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        if result.shape != reference.shape:
            return False
        if not self.is_float or self.kind in ("argmin", "argmax", "min", "max"):
            return bool(
                np.allclose(result, reference, 1e-5, 1e-4)
                if self.result_dtype == "f32"
                else (result == reference).all()
            )
        tolerance = 1e-2 if DTYPES[self.dtype].itemsize == 2 else 1e-4
        return bool(abs(result - reference).max() <= tolerance * abs(reference).max())


def read_cases(path: Path = CASES_FILE) -> list[Case]:
    with path.open() as file:
        return [
            Case(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                tuple(map(int, row["axes"].split(","))),
                row["view"] == "transposed",
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]
