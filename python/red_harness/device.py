"""Calls functions that were compiled with `memory=device`. Needs only the standard library."""

import ctypes
import math
from collections.abc import Callable, Sequence
from pathlib import Path


def describe(
    address: int, shape: Sequence[int], strides: Sequence[int]
) -> ctypes.Array[ctypes.c_int64]:
    """The memref whose first element is at `address`. Strides count elements."""
    words = [address, address, 0, *shape, *strides]
    return (ctypes.c_int64 * len(words))(*words)


class Device:
    """The GPU, real or emulated, of the runtime that a library of kernels was linked with."""

    def __init__(self, kernels: Path) -> None:
        self._library = library = ctypes.CDLL(str(kernels))
        # Of the result of the last `run`.
        self.last_shape: tuple[int, ...] = ()
        library.redGpuAllocate.argtypes = [ctypes.c_int64]
        library.redGpuAllocate.restype = ctypes.c_void_p
        library.redGpuCopy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64]
        library.redGpuFree.argtypes = library.redGpuSetStream.argtypes = [ctypes.c_void_p]
        library.redGpuDescribeFailure.restype = ctypes.c_char_p

    def _check(self) -> None:
        if self._library.redGpuTakeStatus() != 0:
            raise RuntimeError(self._library.redGpuDescribeFailure().decode())

    def set_stream(self, stream: int) -> None:
        self._library.redGpuSetStream(stream)

    def allocate(self, size: int) -> int:
        address = self._library.redGpuAllocate(size)
        self._check()
        return int(address or 0)

    def free(self, address: int) -> None:
        self._library.redGpuFree(address)
        self._check()

    def write(self, address: int, data: bytes) -> None:
        self._library.redGpuCopy(address, data, len(data))
        self._check()

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self._library.redGpuCopy(data, address, size)
        self._check()
        return data.raw

    def bind(
        self, name: str, rank: int, argument: ctypes.Array[ctypes.c_int64]
    ) -> Callable[[], None]:
        """A call that launches the function and frees its result, without waiting."""
        entry, free = self._library[f"_mlir_ciface_{name}"], self._library.redGpuFree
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
        self.last_shape = tuple(result[3 : 3 + rank])
        data = self.read(result[1], math.prod(self.last_shape) * itemsize)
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
