"""Calls functions that were compiled with `memory=device`."""

import ctypes
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from red._gpu import GpuRuntime


def describe(
    address: int, shape: Sequence[int], strides: Sequence[int]
) -> ctypes.Array[ctypes.c_int64]:
    """The memref whose first element is at `address`. Strides count elements."""
    words = [address, address, 0, *shape, *strides]
    return (ctypes.c_int64 * len(words))(*words)


class Device(GpuRuntime):
    """The GPU, real or emulated, of the runtime that a library of kernels was linked with."""

    def __init__(self, kernels: Path) -> None:
        super().__init__(ctypes.CDLL(str(kernels)))

    def write(self, address: int, data: bytes) -> None:
        self.copy(
            address, ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0, len(data)
        )

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.copy(ctypes.addressof(data), address, size)
        return data.raw

    def bind(
        self, name: str, rank: int, argument: ctypes.Array[ctypes.c_int64]
    ) -> Callable[[], None]:
        """A call that launches the function and frees its result, without waiting."""
        entry, free = self._library[f"_mlir_ciface_{name}"], self._library["redGpuFree"]
        free.argtypes = [ctypes.c_void_p]
        result = describe(0, [0] * rank, [0] * rank)

        def call() -> None:
            entry(result, argument)
            free(result[0])

        return call

    def run(
        self, name: str, rank: int, itemsize: int, argument: ctypes.Array[ctypes.c_int64]
    ) -> bytes:
        """The bytes of the function's result."""
        result = describe(0, [0] * rank, [0] * rank)
        self._library[f"_mlir_ciface_{name}"](result, argument)
        data = self.read(result[1], math.prod(result[3 : 3 + rank]) * itemsize)
        self.free(result[0])
        return data

    def run_on_copy(
        self,
        name: str,
        rank: int,
        itemsize: int,
        data: bytes,
        first: int,
        shape: Sequence[int],
        strides: Sequence[int],
        gap: int = 0,
    ) -> bytes:
        """Runs on the view from byte `first` of `data`, `gap` bytes into an allocation."""
        address = self.allocate(gap + len(data))
        self.write(address + gap, data)
        result = self.run(name, rank, itemsize, describe(address + gap + first, shape, strides))
        self.free(address)
        return result
