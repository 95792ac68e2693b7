"""Arrays in the memory of a GPU, real or emulated."""

import contextlib
import math
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._dtypes import DType, to_dlpack_type
from red._gpu import GpuRuntime, OpenClRuntime, Runtime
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
class Queue(ABC):
    """A stream of a CUDA device, or a queue of an OpenCL context."""

    target: str
    device: int
    stream: int
    _lent: list[int] = field(default_factory=list, compare=False, init=False)

    @property
    @abstractmethod
    def runtime(self) -> Runtime: ...

    @abstractmethod
    def _made_current(self) -> AbstractContextManager[None]: ...

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The other methods, and kernels, work only in here."""
        with self._made_current():
            try:
                yield
            finally:
                while self._lent:
                    self.runtime.free(self._lent.pop())

    def lend(self, array: NDArray[Any]) -> DeviceArray:
        """A copy on the device, which this stream frees after the work of the call."""
        dense, shape = array.copy(), array.shape
        address = self.runtime.allocate(dense.nbytes)
        self._lent.append(address)
        self.runtime.copy(address, dense.ctypes.data, dense.nbytes)
        return DeviceArray(address, array.dtype, shape, dense_strides(shape), self.device, None)

    def bind(
        self, code: Any, axes: int, arguments: list[Any], results: list[Any]
    ) -> _native.DeviceCall:
        runtime = load_runtime(self.target)._handle
        device = self.device if isinstance(self, CudaQueue) else None
        return _native.DeviceCall(code, axes, arguments, results, runtime, device)

    def download(self, dense: DeviceArray) -> NDArray[Any]:
        result = np.empty(dense.shape, dense.dtype)
        self.runtime.copy(result.ctypes.data, dense.address, result.nbytes)
        return result

    def wait(self) -> None:
        self.runtime.wait()


class CudaQueue(Queue):
    @classmethod
    def on_current_device(cls, target: str, stream: int) -> "CudaQueue":
        return cls(target, GpuRuntime(load_runtime(target)).get_device(), stream)

    @property
    def runtime(self) -> GpuRuntime:
        return GpuRuntime(load_runtime(self.target))

    @contextlib.contextmanager
    def _made_current(self) -> Iterator[None]:
        runtime = self.runtime
        context, stream = runtime.enter_device(self.device), runtime.get_stream()
        runtime.set_stream(self.stream)
        try:
            yield
        finally:
            runtime.set_stream(stream)
            runtime.leave_device(context)

    def allocate(self, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        """Memory for a result, which lasts as long as anything refers to it."""
        address = self.runtime.allocate(math.prod(shape) * dtype.itemsize)
        owner = _Allocation()
        # By then this stream may be gone.
        weakref.finalize(owner, replace(self, stream=0)._free, address).atexit = False
        return DeviceArray(address, dtype, shape, dense_strides(shape), self.device, owner)

    def _free(self, address: int) -> None:
        with self.entered():
            # The library that took the result may still be reading it, on any stream.
            self.runtime.wait_for_device()
            self.runtime.free(address)


class OpenClQueue(Queue):
    """`device` is the context."""

    @property
    def runtime(self) -> OpenClRuntime:
        return OpenClRuntime(load_runtime(self.target))

    @contextlib.contextmanager
    def _made_current(self) -> Iterator[None]:
        runtime = self.runtime
        previous = runtime.get_queue()
        runtime.set_queue(self.stream)
        try:
            yield
        finally:
            runtime.set_queue(previous)


@contextlib.contextmanager
def working_on(queue: Queue | None) -> Iterator[None]:
    """For the Python side of a call, whose conversions must not round as the caller does."""
    with _native.DefaultFloatMode(), queue.entered() if queue else contextlib.nullcontext():
        yield
