"""Arrays in the memory of a GPU, real or emulated."""

import contextlib
import math
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._dtypes import DType, to_dlpack_type
from red._gpu import GpuRuntime
from red._settings import load_runtime

DLPACK_CUDA = 2


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class DeviceArray:
    """Strides count elements. Any library can take it, by DLPack or by CUDA's array interface."""

    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: int
    owner: object

    def broadcast_to(self, shape: tuple[int, ...]) -> "DeviceArray":
        if np.broadcast_shapes(self.shape, shape) != shape:
            raise ValueError(f"expected a shape that broadcasts to {shape}, found {self.shape}")
        own = (0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(self.shape)) + (*own,))

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return {
            "version": 3,
            "data": (self.address, False),
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": tuple(stride * self.dtype.itemsize for stride in self.strides),
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self.device

    def __dlpack__(self, **_options: object) -> object:
        """The work that wrote it has ended, so no stream has to wait."""
        code, bits, _ = to_dlpack_type(self.dtype)
        return _native.export_cuda(
            self, self.address, code, bits, self.shape, self.strides, self.device
        )


class _Allocation:
    pass


@dataclass(frozen=True)
class Queue:
    """A stream of a device."""

    target: str
    device: int
    stream: int

    @classmethod
    def on_current_device(cls, target: str, stream: int) -> "Queue":
        return cls(target, GpuRuntime(load_runtime(target)).get_device(), stream)

    @property
    def _runtime(self) -> GpuRuntime:
        return GpuRuntime(load_runtime(self.target))

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The other methods, and kernels, work only in here."""
        runtime = self._runtime
        context, stream = runtime.enter_device(self.device), runtime.get_stream()
        runtime.set_stream(self.stream)
        try:
            yield
        finally:
            runtime.set_stream(stream)
            runtime.leave_device(context)

    def allocate(self, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        address = self._runtime.allocate(math.prod(shape) * dtype.itemsize)
        owner = _Allocation()
        # By then this stream may be gone. The default one waits for the others.
        weakref.finalize(owner, replace(self, stream=0)._free, address).atexit = False
        return DeviceArray(address, dtype, shape, dense_strides(shape), self.device, owner)

    def _free(self, address: int) -> None:
        with self.entered():
            self._runtime.free(address)

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        dense = array.copy()
        result = self.allocate(array.shape, array.dtype)
        self._runtime.copy(result.address, dense.ctypes.data, dense.nbytes)
        return result

    def download(self, dense: DeviceArray) -> NDArray[Any]:
        result = np.empty(dense.shape, dense.dtype)
        self._runtime.copy(result.ctypes.data, dense.address, result.nbytes)
        return result

    def wait(self) -> None:
        self._runtime.wait()


@contextlib.contextmanager
def working_on(queue: Queue | None) -> Iterator[None]:
    """For the Python side of a call, whose conversions must not round as the caller does."""
    with _native.DefaultFloatMode(), queue.entered() if queue else contextlib.nullcontext():
        yield
