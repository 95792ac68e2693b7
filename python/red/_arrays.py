"""Takes the arrays of any library without a copy, and gives results of the same kind."""

import functools
import math
import sys
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._device import DLPACK_CUDA, CudaQueue, DeviceArray, OpenClQueue, Queue, dense_strides
from red._dtypes import DType, from_dlpack_type, is_from_ml_dtypes, to_supported
from red._tracing import refuse_traced

Operand = NDArray[Any] | DeviceArray
# Takes a result in host memory to the library and the device of some array.
Importer = Callable[[NDArray[Any]], Any]

# Plain and page-locked memory; device and managed memory.
_DLPACK_HOSTS = (1, 3)
_DLPACK_DEVICES = (DLPACK_CUDA, 13)
# What DLPack calls CUDA's stream 0.
_LEGACY_STREAM = 1
# What libraries raise for an array that DLPack cannot describe, such as Arrow's with nulls.
_DLPACK_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


def is_instance(x: object, module: str, name: str) -> bool:
    """Imports nothing: an array of a library exists only once that is loaded."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(x, kind)


def _make_readable(array: NDArray[Any]) -> NDArray[Any]:
    """Copies only what is byte-swapped or misaligned."""
    dtype = to_supported(array.dtype)
    return array if array.dtype.isnative and array.flags.aligned else array.astype(dtype)


def _export_dlpack(x: Any, queue: Queue | None) -> object:
    options = {"stream": queue.stream or _LEGACY_STREAM} if queue else {}
    try:
        return x.__dlpack__(max_version=(1, 1), **options)
    except TypeError as error:
        # An older library lacks that keyword. One with an error of its own refuses the array.
        if type(error) is not TypeError:
            raise
        return x.__dlpack__(**options)


def _import_dlpack(x: Any, queue: Queue | None) -> tuple[_native.Imported, DeviceArray]:
    imported = _native.Imported(_export_dlpack(x, queue))
    address, kind, shape, strides = imported.describe()
    device = int(x.__dlpack_device__()[1])
    return imported, DeviceArray(address, from_dlpack_type(kind), shape, strides, device, imported)


def import_to_numpy(result: NDArray[Any]) -> Any:
    return result[()] if result.ndim == 0 else result


def _import_to_jax(device: Any, result: NDArray[Any]) -> Any:
    with _allow_64_bits():
        return sys.modules["jax"].device_put(result, device)


def _allow_64_bits() -> Any:
    """Otherwise JAX would cut a 64-bit result to 32 bits, with no warning."""
    jax = sys.modules["jax"]
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def _import_to_torch(result: NDArray[Any]) -> Any:
    torch = sys.modules["torch"]
    if is_from_ml_dtypes(result.dtype):
        bits = torch.from_numpy(result.view(f"i{result.itemsize}"))
        return bits.view(getattr(torch, result.dtype.name))
    return torch.from_numpy(result)


class Library:
    """NumPy, and whatever NumPy can read. `like` is an array of the caller's."""

    def __init__(self, like: Any) -> None:
        self._like = like

    def get_queue(self, target: str) -> Queue | None:
        """None for an array in host memory."""
        return None

    def view(self, queue: Queue | None) -> Operand:
        """`like` itself. Work on `queue` sees all that has been written to it."""
        return _make_readable(self._to_numpy(copy=None))

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        """Never a copy, so it may be byte-swapped or misaligned. None if it cannot be written."""
        try:
            array = self._to_numpy(copy=False)
        except ValueError:
            return None
        return array if array.flags.writeable else None

    def _to_numpy(self, copy: bool | None) -> NDArray[Any]:
        x = self._like
        if is_instance(x, "numpy.ma", "MaskedArray"):
            raise TypeError(
                "expected a plain array, found a masked one; pass `x.filled(value)`, or `x.data` "
                "with `where=~x.mask`"
            )
        # The numbers of a list may have to be converted to one type.
        with _native.DefaultFloatMode():
            return np.asarray(memoryview(x) if isinstance(x, bytes) else x, copy=copy)

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        assert isinstance(queue, CudaQueue)
        return queue.allocate(shape, dtype)

    def allocate_workspace(self, queue: Queue, size: int) -> DeviceArray | None:
        """None leaves that to the runtime."""
        return None

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        """A new, dense result as the caller's kind."""
        return import_to_numpy(result)

    def get_importer(self) -> Importer:
        """For results that come after `like` has been freed."""
        return import_to_numpy

    def assign(self, values: NDArray[Any]) -> None:
        """Writes `like`, which is in host memory."""
        if not isinstance(self._like, np.ndarray):
            raise TypeError(f"expected an array that can be written, found {type(self._like)}")
        np.copyto(self._like, values, casting="unsafe")


class _Dlpack(Library):
    def get_queue(self, target: str) -> Queue | None:
        kind, device = map(int, self._like.__dlpack_device__())
        if kind in _DLPACK_HOSTS:
            return None
        if kind not in _DLPACK_DEVICES:
            raise TypeError(f"expected an array on the CPU or on CUDA, found DLPack device {kind}")
        try:
            stream = self._like.__cuda_array_interface__.get("stream")
        except (AttributeError, TypeError, RuntimeError):
            stream = None
        return CudaQueue(target, device, stream or 0)

    def view(self, queue: Queue | None) -> Operand:
        try:
            imported, array = _import_dlpack(self._like, queue)
        except _DLPACK_REFUSALS:
            if queue or not hasattr(self._like, "__array__"):
                raise
            return super().view(queue)
        return array if queue else _make_readable(imported.view(array.dtype))

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        # The first version of DLPack cannot say that an array is read-only.
        if not queue and hasattr(self._like, "__array__"):
            return super().view_to_write(queue)
        if not _native.can_write(_export_dlpack(self._like, queue)):
            return None
        imported, array = _import_dlpack(self._like, queue)
        return array if queue else imported.view(array.dtype)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        if queue:
            # Nothing else keeps the inputs alive, or orders the caller's later work.
            queue.wait()
        if hasattr(self._like, "__array_namespace__"):
            return self._like.__array_namespace__().from_dlpack(result)
        home = sys.modules.get(type(self._like).__module__.partition(".")[0])
        if hasattr(home, "from_dlpack"):
            return home.from_dlpack(result)  # type: ignore[union-attr]
        return result if queue else super().adopt(result, queue)


class _CudaInterface(Library):
    """Has only `__cuda_array_interface__`, which names no device and makes no new array."""

    def get_queue(self, target: str) -> Queue:
        stream = self._like.__cuda_array_interface__.get("stream") or 0
        # Such a call is refused, with no need of a driver.
        if target in ("cpu", "opencl"):
            return CudaQueue(target, 0, stream)
        return CudaQueue.on_current_device(target, stream)

    def view(self, queue: Queue | None) -> Operand:
        assert queue
        interface = self._like.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError("expected a plain array, found a masked one")
        given, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
        dtype, steps = to_supported(given), interface.get("strides")
        if not given.isnative or any(step % dtype.itemsize for step in steps or ()):
            raise TypeError("expected aligned elements in this machine's byte order on a GPU")
        if interface.get("stream") not in (None, queue.stream):
            writer = replace(queue, stream=interface["stream"])
            with writer.entered():
                writer.wait()
        strides = tuple(step // dtype.itemsize for step in steps) if steps else dense_strides(shape)
        return DeviceArray(interface["data"][0], dtype, shape, strides, queue.device, self._like)

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        _, is_read_only = self._like.__cuda_array_interface__["data"]
        return None if is_read_only else self.view(queue)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        assert queue
        queue.wait()
        return result


class _Jax(_Dlpack):
    def get_queue(self, target: str) -> Queue | None:
        if is_instance(self._like, "jax.core", "Tracer"):
            raise TypeError("expected a concrete array, found a JAX tracer, as in jit or grad")
        if all(device.platform == "cpu" for device in self._like.devices()):
            return None
        return super().get_queue(target)

    def view(self, queue: Queue | None) -> Operand:
        return super().view(queue) if queue else Library.view(self, queue)

    def view_to_write(self, queue: Queue | None) -> None:
        return None

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        if not queue:
            return self.get_importer()(result)
        with _allow_64_bits():
            return super().adopt(result, queue)

    def get_importer(self) -> Importer:
        return functools.partial(_import_to_jax, next(iter(self._like.devices())))


class _Torch(Library):
    def __init__(self, like: Any) -> None:
        is_dense = like.layout == sys.modules["torch"].strided and not like.is_nested
        if not is_dense or is_instance(like, "torch.masked", "MaskedTensor"):
            raise TypeError("expected a dense tensor, found a sparse, nested or masked one")
        refuse_traced(like)
        super().__init__(like)

    def get_queue(self, target: str) -> Queue | None:
        if self._like.is_cpu:
            return None
        if not self._like.is_cuda:
            raise TypeError(f"expected a tensor on the CPU or on CUDA, found {self._like.device}")
        device = self._like.get_device()
        return CudaQueue(target, device, sys.modules["torch"]._C._cuda_getCurrentRawStream(device))

    def view(self, queue: Queue | None) -> Operand:
        # PyTorch leaves a negation, and a tensor of zeros, unwritten for as long as it can.
        x = self._like
        array = self._view_memory(x.clone() if x.is_neg() or x._is_zerotensor() else x, queue)
        return _make_readable(array) if isinstance(array, np.ndarray) else array

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        x = self._like
        if x.is_neg() or x._is_zerotensor():
            return None
        # So that autograd notices, if it has saved the old values.
        if not x.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(x)
        return self._view_memory(x, queue)

    @staticmethod
    def _view_memory(x: Any, queue: Queue | None) -> Operand:
        """`x.numpy()` would forbid resizing `x` ever after."""
        address, dtype = x.data_ptr(), to_supported(x.dtype)
        if x.numel() and not x.untyped_storage().nbytes():
            raise TypeError("expected a tensor with data, found one whose storage has been freed")
        if queue:
            return DeviceArray(address, dtype, tuple(x.shape), x.stride(), queue.device, x)
        return _native.view_memory(x, address, dtype, x.shape, x.stride())

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        tensor = self._like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.name))
        strides = dense_strides(shape)
        return DeviceArray(tensor.data_ptr(), dtype, shape, strides, queue.device, tensor)

    def allocate_workspace(self, queue: Queue, size: int) -> DeviceArray | None:
        """PyTorch reuses it only for later work on this stream, so it may go after the launch."""
        return self.allocate(queue, (size,), np.dtype(np.uint8)) if size else None

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        return result.owner if queue else _import_to_torch(result)

    def get_importer(self) -> Importer:
        device = self._like.device
        return lambda result: _import_to_torch(result).to(device)

    def assign(self, values: NDArray[Any]) -> None:
        self._like.copy_(self.adopt(values, None))


class _PyOpenCl(Library):
    def get_queue(self, target: str) -> Queue:
        if (own := self._like.queue) is None:
            raise ValueError("expected an OpenCL array with a queue; pass `x.with_queue(queue)`")
        return OpenClQueue("opencl", own.context.int_ptr, own.int_ptr)

    def view(self, queue: Queue | None) -> DeviceArray:
        assert isinstance(queue, OpenClQueue)
        x, opencl = self._like, sys.modules["pyopencl"]
        dtype = to_supported(x.dtype)
        if not x.dtype.isnative or any(n % dtype.itemsize for n in (x.offset, *x.strides)):
            raise TypeError("expected aligned elements in this machine's byte order on a GPU")
        if x.size and not isinstance(x.base_data, opencl.MemoryObjectHolder):
            raise TypeError("expected an OpenCL array in a buffer, found shared virtual memory")
        if x.queue.int_ptr != queue.stream:
            x.queue.finish()
        elif pending := [event for event in x.events if event.command_execution_status]:
            opencl.enqueue_barrier(x.queue, wait_for=pending)
        start = queue.runtime.adopt(x.base_data.int_ptr) if x.size else 0
        holder = _PyOpenCl(x)
        weakref.finalize(holder, queue.runtime.free, start).atexit = False
        strides = tuple(step // dtype.itemsize for step in x.strides)
        return DeviceArray(start and start + x.offset, dtype, x.shape, strides, 0, holder)

    def view_to_write(self, queue: Queue | None) -> Operand:
        return self.view(queue)

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        x = self._like
        made = sys.modules["pyopencl.array"].empty(x.queue, shape, dtype, allocator=x.allocator)
        return _PyOpenCl(made).view(queue)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        array = result.owner._like
        # For work on other queues to wait for.
        array.add_event(sys.modules["pyopencl"].enqueue_marker(array.queue))
        return array


def _has_dlpack_device(x: Any) -> bool:
    try:
        x.__dlpack_device__()
    except _DLPACK_REFUSALS:
        return False
    return True


def find_library(x: object) -> Library:
    if isinstance(x, np.ndarray | np.generic):
        return Library(x)
    if is_instance(x, "torch", "Tensor"):
        return _Torch(x)
    if is_instance(x, "jax", "Array"):
        return _Jax(x)
    if is_instance(x, "pyopencl.array", "Array"):
        return _PyOpenCl(x)
    refuse_traced(x)
    if hasattr(x, "__array__"):
        return _Dlpack(x) if hasattr(x, "__dlpack__") and _has_dlpack_device(x) else Library(x)
    if hasattr(x, "__dlpack__"):
        return _Dlpack(x)
    return _CudaInterface(x) if hasattr(x, "__cuda_array_interface__") else Library(x)


def flatten(x: Operand) -> Operand:
    if isinstance(x, np.ndarray):
        return x.reshape(-1)
    if x.strides != dense_strides(x.shape):
        raise ValueError("expected a dense array on a GPU for axis=None")
    return replace(x, shape=(math.prod(x.shape),), strides=(1,))


def read_number(x: Any) -> Any:
    """An option that should be a number may be a tensor, which is then read as any other."""
    refuse_traced(x)
    if not is_instance(x, "torch", "Tensor"):
        return x
    return x.item() if x.numel() == 1 else x.tolist()


def choose_queue(library: Library, target: str | None) -> Queue | None:
    queue = library.get_queue(target or "cuda")
    is_opencl = isinstance(queue, OpenClQueue)
    if queue and target and (target == "cpu" or is_opencl != (target == "opencl")):
        own = " or of PyOpenCL" if target == "opencl" else "" if target == "cpu" else " or on CUDA"
        raise ValueError(
            f"expected an array in host memory{own} for target={target!r}, "
            f"found one on {'OpenCL' if is_opencl else 'CUDA'}"
        )
    return queue


def _find_beside(x: object, queue: Queue | None, role: str) -> tuple[Library, Queue | None]:
    library = find_library(x)
    own = library.get_queue(queue.target if queue else "cpu")
    if own and not (queue and queue.device == own.device):
        place = "in an OpenCL context" if isinstance(own, OpenClQueue) else f"on cuda:{own.device}"
        raise ValueError(f"expected {role} where the first array is, found it {place}")
    return library, queue if own else None


def view_beside(x: object, queue: Queue | None, role: str) -> Operand:
    """A further operand of a call that works on `queue`. It may be in host memory anyway."""
    library, own = _find_beside(x, queue, role)
    return library.view(own)


def view_to_write(x: object, queue: Queue | None, role: str) -> Operand:
    """The caller's own memory, for an operand that the call writes."""
    library, own = _find_beside(x, queue, role)
    if queue and not own:
        raise ValueError(f"expected {role}, which is written, on the GPU; found it in host memory")
    array = library.view_to_write(own)
    if array is None:
        raise ValueError(
            f"{role} is written: expected a writable array, found a {type(x).__name__} that is "
            "read-only or would have to be copied"
        )
    return array
