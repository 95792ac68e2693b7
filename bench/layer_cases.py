"""Softmax, norms and losses of real models, forward and backward."""

import csv
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cases import LARGE_BYTES
from bench.support.reduction import DTYPES

EPS = 1e-5


@dataclass(frozen=True)
class LayerCase:
    name: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    axis: int
    is_backward: bool = False

    @property
    def _whole_bytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].itemsize

    @property
    def is_loss(self) -> bool:
        return self.op == "cross_entropy"

    @property
    def input_bytes(self) -> int:
        return self._whole_bytes * (2 if self.is_backward and not self.is_loss else 1)

    @property
    def result_bytes(self) -> int:
        is_small = self.is_loss and not self.is_backward
        return self._whole_bytes // (self.shape[self.axis] if is_small else 1)

    @property
    def is_large(self) -> bool:
        return self.input_bytes >= LARGE_BYTES

    def _draw(self, seed: int, shape: tuple[int, ...]) -> NDArray[Any]:
        values = np.random.default_rng(seed).random(shape, np.float32)
        values *= 8
        values -= 4
        return values.astype(DTYPES[self.dtype], copy=False)

    @property
    def _kept_shape(self) -> tuple[int, ...]:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    def data(self) -> list[NDArray[Any]]:
        """x, and then the labels, or the weight and the bias. The same in every process."""
        x, length = self._draw(0, self.shape), self.shape[self.axis]
        if self.is_loss:
            return [x, np.random.default_rng(1).integers(0, length, self._kept_shape)]
        count = {"layer_norm": 2, "rms_norm": 1}.get(self.op, 0)
        return [x, *(self._draw(1 + number, (length,)) for number in range(count))]

    def gradient(self) -> NDArray[Any]:
        """That of the forward result."""
        return self._draw(3, self._kept_shape if self.is_loss else self.shape)

    def sample(self, result: NDArray[Any]) -> NDArray[Any]:
        """The part that is checked, since the whole would take long in `float64`."""
        return result[[0, -1]]

    def reference(self) -> NDArray[Any]:
        x, *rest = self.data()
        x, axis = self.sample(x).astype(np.float64), self.axis
        dy: Any = self.sample(self.gradient()).astype(np.float64) if self.is_backward else 0
        if self.op.endswith("norm"):
            weight, bias = (*(each.astype(np.float64) for each in rest), np.zeros(()))[:2]
            is_centered = self.op == "layer_norm"
            x -= x.mean(axis, keepdims=True) * is_centered
            factor = 1 / np.sqrt((x * x).mean(axis, keepdims=True) + EPS)
            y, dy = x * factor, dy * weight
            if not self.is_backward:
                return np.asarray(y * weight + bias)
            along = y * (dy * y).mean(axis, keepdims=True)
            return np.asarray(factor * (dy - dy.mean(axis, keepdims=True) * is_centered - along))
        logs = x - np.log(np.exp(x).sum(axis, keepdims=True))
        p = np.exp(logs)
        if self.is_loss:
            is_label = np.arange(x.shape[1]) == self.sample(rest[0])[:, None]
            return np.asarray(
                (p - is_label) * np.reshape(dy, (-1, 1)) if self.is_backward else -logs[is_label]
            )
        if not self.is_backward:
            return np.asarray(p if self.op == "softmax" else logs)
        if self.op == "softmax":
            return np.asarray(p * (dy - (p * dy).sum(axis, keepdims=True)))
        return np.asarray(dy - p * np.sum(dy, axis, keepdims=True))

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        tolerance = 2e-2 if DTYPES[self.dtype].itemsize == 2 else 1e-4
        return result.shape == reference.shape and bool(
            abs(result - reference).max() <= tolerance * abs(reference).max()
        )


def _read_cases(name: str) -> list[LayerCase]:
    with Path(__file__).with_name(name).open() as file:
        return [
            LayerCase(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                int(row["axes"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


LAYER_CASES = _read_cases("layer-cases.tsv")
LAYER_SHAPE_CASES = _read_cases("layer-shape-cases.tsv")
BACKWARD_CASES = [
    replace(case, is_backward=True)
    for case in LAYER_CASES
    if case.op in ("softmax", "layer_norm", "cross_entropy") and not case.name.startswith("decode")
]
