"""Arrays in the memory of a GPU, real or emulated."""

import contextlib
import math
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from red import _native
from red._dtypes import DType, to_dlpack_type
from red._gpu import GpuRuntime, OpenClRuntime, Runtime
from red._settings import load_runtime

DLPACK_CPU, DLPACK_CUDA = 1, 2
# CUDA's default stream has this handle as well as 0. DLPack and the array interface forbid 0.
LEGACY_STREAM = 1


def get_address(array: "DeviceArray | NDArray[Any]") -> int:
    return array.address if isinstance(array, DeviceArray) else array.ctypes.data


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class DeviceArray:
    """An array in a GPU's memory, whose strides count elements.

    Any library can take it, by DLPack or by CUDA's array interface.
    """

    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: int
    owner: object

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

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Ignores `stream`: the kernel that wrote this array has ended, so nothing has to wait."""
        own = self.__dlpack_device__()
        wanted = own if dl_device is None else tuple(map(int, dl_device))
        if wanted == own and not copy:
            code, bits, _ = to_dlpack_type(self.dtype)
            return _native.export_cuda(
                self, self.address, code, bits, self.shape, self.strides, self.device
            )
        if wanted not in (own, (DLPACK_CPU, 0)):
            raise BufferError(f"expected the DLPack device {own} or the CPU, found {wanted}")
        if copy is not None and not copy:
            raise BufferError("expected copy=None or True for the CPU, found copy=False")
        if wanted != own:
            host = self.__array__()
            # NumPy 2.0 lacks this keyword.
            with contextlib.suppress(TypeError):
                return host.__dlpack__(max_version=max_version)
            return host.__dlpack__()
        queue = self._get_queue_to_copy()
        with queue.entered():
            made = queue.allocate(self.shape, self.dtype)
            size = math.prod(self.shape) * self.dtype.itemsize
            queue.runtime.copy(made.address, self.address, size)
        return made.__dlpack__()

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Downloads it. Without this method, NumPy would silently make an array of one object."""
        if copy is not None and not copy:
            raise ValueError("expected copy=None or True for an array on a GPU, found copy=False")
        queue = self._get_queue_to_copy()
        with queue.entered():
            return np.asarray(queue.download(self), dtype)

    def _get_queue_to_copy(self) -> "CudaQueue":
        if not isinstance(self.owner, _Allocation) or self.strides != dense_strides(self.shape):
            raise BufferError("expected a result of red to copy, found another array")
        return CudaQueue(self.owner.target, self.device, 0)


class DeviceResult(NDArrayOperatorsMixin, DeviceArray):
    """The result for a library that cannot take a new array. Using its values downloads them."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, DeviceResult) for each in options.get("out", ())):
            raise TypeError("expected an array in host memory to write; take `np.asarray(result)`")
        if isinstance(options.get("where"), DeviceResult):
            options["where"] = np.asarray(options["where"])
        on_host = (np.asarray(each) if isinstance(each, DeviceResult) else each for each in inputs)
        return getattr(ufunc, method)(*on_host, **options)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __index__(self) -> int:
        return operator.index(np.asarray(self))


@dataclass(frozen=True)
class _Allocation:
    """Owns the memory of a result, which is freed when this object is."""

    target: str


@dataclass(frozen=True)
class Queue(ABC):
    """A stream of a CUDA device, or a queue of an OpenCL context."""

    target: str
    device: int
    stream: int
    _lent: list[int] = field(default_factory=list, compare=False, init=False)
    # The caller's arrays that the call uses, and that other streams may use after it.
    _borrowed: list[Any] = field(default_factory=list, compare=False, init=False)

    @property
    @abstractmethod
    def runtime(self) -> Runtime: ...

    @abstractmethod
    def _made_current(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def hand_back(self) -> None:
        """Orders whatever the caller does next with the borrowed arrays after the work so far."""

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Makes this queue current. Kernels and the other methods work only inside."""
        with _native.DefaultFloatMode(), self._made_current():
            try:
                yield
            finally:
                while self._lent:
                    self.runtime.free(self._lent.pop())
                self.hand_back()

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
    def find(cls, target: str, address: int, stream: int) -> "CudaQueue":
        """The queue for `stream`, on the device whose memory has `address`."""
        return cls(target, GpuRuntime(load_runtime(target)).find_device(address), stream)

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
        """Memory for a result, which lasts as long as anything refers to it.

        The library that takes it may still be reading it then, on a stream that we do not know.
        So it cannot come from the pool, whose memory is freed in the order of one stream.
        """
        owner, size = _Allocation(self.target), math.prod(shape) * dtype.itemsize
        address = self.runtime.allocate_plain(size, owner, self.device)
        return DeviceArray(address, dtype, shape, dense_strides(shape), self.device, owner)

    def has_stream(self, stream: int) -> bool:
        return (stream or LEGACY_STREAM) == (self.stream or LEGACY_STREAM)

    def borrow(self, x: object) -> None:
        """Makes the call wait at its end, since another stream may use `x` next."""
        self._borrowed.append(x)

    def borrow_from(self, stream: int, x: object) -> None:
        """Waits for the stream that may be writing `x`, and borrows it, unless that is this one."""
        if not self.has_stream(stream) and not self._is_capturing():
            writer = replace(self, stream=stream)
            with writer.entered():
                writer.wait()
            self.borrow(x)

    def hand_back(self) -> None:
        if self._borrowed and not self._is_capturing():
            self.wait()
        self._borrowed.clear()

    def wait(self) -> None:
        super().wait()
        self._borrowed.clear()

    def _is_capturing(self) -> bool:
        """Whether a CUDA graph is being captured. The caller orders that among other streams."""
        with self._made_current():
            return self.runtime.is_capturing()


@dataclass(frozen=True)
class OpenClQueue(Queue):
    """`device` is the context, and `own` is PyOpenCL's object for the queue."""

    own: Any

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

    def borrow(self, x: Any) -> None:
        """Makes this queue wait for the events of a PyOpenCL array, and for the array's queue."""
        opencl = sys.modules["pyopencl"]
        # A view, as from `with_queue`, shares its events. They may be of any queue, or of none.
        pending = [
            event
            for event in x.events
            if event.command_execution_status and not self._is_own(event.command_queue)
        ]
        # A kernel of the caller's own leaves no event in the array.
        if not self._is_own(x.queue):
            pending.append(opencl.enqueue_marker(x.queue))
        for event in pending:
            # OpenCL need not start the work of a queue that has not been flushed.
            if event.command_queue is not None:
                event.command_queue.flush()
        if pending:
            opencl.enqueue_barrier(self.own, wait_for=pending)
        self._borrowed.append(x)

    def hand_back(self) -> None:
        if not self._borrowed:
            return
        opencl = sys.modules["pyopencl"]
        done = opencl.enqueue_marker(self.own)
        self.own.flush()
        while self._borrowed:
            x = self._borrowed.pop()
            # `add_event` blocks once an array has a dozen events, as a much used input would.
            x.events[:] = [*filter(self._is_needed_beside_marker, x.events), done]
            if not self._is_own(x.queue):
                opencl.enqueue_barrier(x.queue, wait_for=[done])

    def _is_needed_beside_marker(self, event: Any) -> bool:
        """Whether an array must keep `event`, once it has a new marker of this queue.

        The event of a pending copy must stay, since it keeps the host's array alive.
        """
        is_marker = event.command_type == sys.modules["pyopencl"].command_type.MARKER
        is_covered = is_marker and self._is_own(event.command_queue)
        return bool(event.command_execution_status) and not is_covered

    def _is_own(self, queue: Any) -> bool:
        return queue is not None and queue.int_ptr == self.stream


def working_on(queue: Queue | None) -> AbstractContextManager[None]:
    """The context for the Python side of a call: its queue, and the default rounding mode."""
    return queue.entered() if queue else _native.DefaultFloatMode()
