"""Graphs that fuse into one kernel, over `f32` matrices `%a` and `%b` and a mask `%m`."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cases import LARGE_BYTES

# X, M, Y and I are the types of a matrix, a mask, a result and positions. K is the axis.
_BODIES = {
    "scaled-max": """
        %two = arith.constant dense<2.0> : X
        %p = arith.mulf %a, %two : X
        %y = red.reduce max %p axis = K : X -> Y
        return %y : Y""",
    "squared-distance": """
        %d = arith.subf %a, %b : X
        %p = arith.mulf %d, %d : X
        %y = red.reduce sum %p axis = K : X -> Y
        return %y : Y""",
    "masked-sum": """
        %zero = arith.constant dense<0.0> : X
        %p = arith.select %m, %a, %zero : M, X
        %y = red.reduce sum %p axis = K : X -> Y
        return %y : Y""",
    "min-max": """
        %y = red.reduce min %a axis = K : X -> Y
        %z = red.reduce max %a axis = K : X -> Y
        return %y, %z : Y, Y""",
    "mean-var": """
        %y = red.reduce mean %a axis = K : X -> Y
        %z = red.reduce var %a axis = K : X -> Y
        return %y, %z : Y, Y""",
    "max-argmax": """
        %y = red.reduce max %a axis = K : X -> Y
        %z = red.argreduce max %a axis = K : X -> I
        return %y, %z : Y, I""",
}


@dataclass(frozen=True)
class FusedCase:
    graph: str
    shape: tuple[int, int]
    axis: int

    @property
    def name(self) -> str:
        return f"{self.graph} {self.shape[0]}x{self.shape[1]} {('columns', 'rows')[self.axis]}"

    @property
    def _inputs(self) -> list[str]:
        return [name for name in "abm" if f"%{name}" in _BODIES[self.graph]]

    @property
    def _results(self) -> list[str]:
        return _BODIES[self.graph].rpartition(": ")[2].split(", ")

    @property
    def input_bytes(self) -> int:
        return math.prod(self.shape) * sum(1 if name == "m" else 4 for name in self._inputs)

    @property
    def result_bytes(self) -> int:
        return self.shape[1 - self.axis] * sum(8 if each == "I" else 4 for each in self._results)

    @property
    def is_large(self) -> bool:
        return self.input_bytes >= LARGE_BYTES

    def source(self) -> str:
        whole, kept = f"{self.shape[0]}x{self.shape[1]}", self.shape[1 - self.axis]
        arguments = ", ".join(f"%{name}: {'M' if name == 'm' else 'X'}" for name in self._inputs)
        text = (
            f"func.func @f({arguments}) -> ({', '.join(self._results)}) {{{_BODIES[self.graph]}}}"
        )
        words = {"X": f"tensor<{whole}xf32>", "M": f"tensor<{whole}xi1>", "K": str(self.axis)}
        words |= {"Y": f"tensor<{kept}xf32>", "I": f"tensor<{kept}xi64>"}
        return re.sub(r"\b[XMYIK]\b", lambda letter: words[letter[0]], text)

    def data(self) -> list[NDArray[Any]]:
        """The same in every process."""
        rng = np.random.default_rng(0)
        arrays = [rng.random(self.shape, np.float32) for _ in self._inputs]
        return [x < 0.5 if name == "m" else x for name, x in zip(self._inputs, arrays, strict=True)]

    def compute(self, xp: Any, a: Any, other: Any = None) -> tuple[Any, ...]:
        """`xp` is numpy, torch or jax.numpy."""
        axis = self.axis
        if self.graph == "scaled-max":
            return (xp.amax(a * 2, axis),)
        if self.graph == "squared-distance":
            return (((a - other) ** 2).sum(axis),)
        if self.graph == "masked-sum":
            return (xp.where(other, a, 0).sum(axis),)
        if self.graph == "min-max":
            return xp.amin(a, axis), xp.amax(a, axis)
        if self.graph == "mean-var":
            return a.mean(axis), xp.var(a, axis, correction=0)
        return xp.amax(a, axis), a.argmax(axis)

    def reference(self) -> NDArray[Any]:
        arrays = (x if x.dtype == bool else x.astype(np.float64) for x in self.data())
        return np.concatenate(self.compute(np, *arrays), dtype=np.float64)

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        if result.shape != reference.shape:
            return False
        return bool(np.allclose(result, reference, 0 if "max" in self.graph else 1e-4, 0))


FUSED_CASES = [
    FusedCase(graph, shape, axis)
    for graph in _BODIES
    for shape, axis in (((32768, 768), 1), ((192, 128256), 1), ((16384, 1536), 0))
]
