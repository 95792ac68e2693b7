"""Calls `_mlir_ciface_` functions, which take and give memref descriptors."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.support.reduction import DTYPES, Reduction
from red_harness.device import describe

# Allocated pointer, aligned pointer and offset; then the sizes and the strides.
_HEADER_WORDS = 3


def _describe(array: NDArray[Any]) -> "ctypes.Array[ctypes.c_int64]":
    return describe(array.ctypes.data, array.shape, [s // array.itemsize for s in array.strides])


class Function:
    """A compiled function. `results` has the type and the rank of each."""

    def __init__(self, entry: Any, free: Any, results: Sequence[tuple[str, int]]) -> None:
        self._entry, self._free, self._results = entry, free, results
        self._result_type = ctypes.c_int64 * sum(_HEADER_WORDS + 2 * rank for _, rank in results)

    def call(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        descriptors = self._result_type()
        self._entry(descriptors, *map(_describe, arrays))
        words, results = list(descriptors), []
        for dtype, rank in self._results:
            allocated, aligned, offset, *words = words
            values = np.empty(words[:rank], DTYPES[dtype])
            ctypes.memmove(values.ctypes.data, aligned + offset * values.itemsize, values.nbytes)
            self._free(allocated)
            results.append(values)
            words = words[2 * rank :]
        return results

    def __call__(self, *arrays: NDArray[Any]) -> NDArray[Any]:
        (result,) = self.call(*arrays)
        return result


class Library:
    def __init__(self, path: Path, free: str = "free") -> None:
        self.handle = ctypes.CDLL(str(path))
        self._free = self.handle[free]
        self._free.argtypes = [ctypes.c_void_p]
        self._free.restype = None

    def function(self, name: str, dtype: str, rank: int) -> Function:
        return self.with_results(name, [(dtype, rank)])

    def with_results(self, name: str, results: Sequence[tuple[str, int]]) -> Function:
        entry = self.handle[f"_mlir_ciface_{name}"]
        entry.restype = None
        return Function(entry, self._free, results)

    def reduction(self, name: str, reduction: Reduction) -> Function:
        rank = len(reduction.result_shape(reduction.shape))
        return self.function(name, reduction.result_dtype, rank)
