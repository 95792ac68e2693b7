"""Takes the arrays of any library without a copy, and gives results of the same kind."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._device import (
    DLPACK_CPU,
    DLPACK_CUDA,
    LEGACY_STREAM,
    CudaQueue,
    DeviceArray,
    DeviceResult,
    OpenClQueue,
    Queue,
    dense_strides,
)
from red._dtypes import DType, from_dlpack_type, is_from_ml_dtypes, to_supported
from red._lazy import refuse_lazy
from red._tracing import is_plain_tensor, may_be_recording, refuse_traced

Operand = NDArray[Any] | DeviceArray
# Takes a result in host memory to the library and the device of some array.
Importer = Callable[[NDArray[Any]], Any]

_NUMBERS = int, float, np.generic

# DLPack's codes for host memory, plain or page-locked, and for CUDA's, plain or managed.
_DLPACK_HOSTS = (DLPACK_CPU, 3)
_DLPACK_DEVICES = (DLPACK_CUDA, 13)
# What libraries raise for an array that DLPack cannot describe, such as Arrow's with nulls.
_DLPACK_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


def is_instance(x: object, module: str, name: str) -> bool:
    """`isinstance` without an import: a library's arrays exist only once it has been loaded."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(x, kind)


def _get_cuda_interface(x: Any) -> dict[str, Any] | None:
    """`x.__cuda_array_interface__`, or None. Libraries raise for it if `x` is on the host."""
    try:
        interface: dict[str, Any] = x.__cuda_array_interface__
    except (AttributeError, *_DLPACK_REFUSALS):
        return None
    return interface


def _export_dlpack(x: Any, queue: Queue | None, **newer: bool) -> object:
    """The DLPack capsule of `x`. `newer` are the options that only version 1 of DLPack has."""
    options = {"stream": queue.stream or LEGACY_STREAM} if queue else {}
    try:
        return x.__dlpack__(max_version=(1, 1), **newer, **options)
    except TypeError as error:
        # An older library lacks those keywords. One with an error of its own refuses the array.
        if type(error) is not TypeError:
            raise
        return x.__dlpack__(**options)


def _import_dlpack(
    x: Any, queue: Queue | None, **newer: bool
) -> tuple[_native.Imported, DeviceArray]:
    imported = _native.Imported(_export_dlpack(x, queue, **newer))
    if isinstance(queue, CudaQueue):
        # DLPack has made our stream wait for whatever writes `x`. But later work on `x`, on a
        # stream of its own, would not wait for our kernel, so the call must.
        stream = (_get_cuda_interface(x) or {}).get("stream")
        if stream is None or not queue.has_stream(stream):
            queue.borrow(x)
    address, kind, shape, strides = imported.describe()
    device = int(x.__dlpack_device__()[1])
    return imported, DeviceArray(address, from_dlpack_type(kind), shape, strides, device, imported)


def import_to_numpy(result: NDArray[Any]) -> Any:
    return result[()] if result.ndim == 0 else result


def _import_to_jax(device: Any, result: NDArray[Any]) -> Any:
    with _allow_64_bits():
        return sys.modules["jax"].device_put(result, device)


def _allow_64_bits() -> Any:
    """A context in which JAX keeps 64-bit types. Outside, it silently cuts them to 32 bits."""
    jax = sys.modules["jax"]
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def _import_to_torch(result: NDArray[Any]) -> Any:
    torch = sys.modules["torch"]
    if is_from_ml_dtypes(result.dtype):
        bits = torch.from_numpy(result.view(f"i{result.itemsize}"))
        return bits.view(getattr(torch, result.dtype.name))
    return torch.from_numpy(result)


class Library:
    """How to read the arrays of one library, and to make new ones.

    This class serves NumPy and whatever NumPy can read, and each subclass another library. `like`
    is the caller's array that an instance is about.
    """

    # Whether `view` copies elements that are not aligned to their size.
    aligns = True

    def __init__(self, like: Any) -> None:
        self._like = like

    def _make_readable(self, array: NDArray[Any]) -> NDArray[Any]:
        """An array that a kernel can read: `array`, or a copy if it is swapped or misaligned."""
        dtype = to_supported(array.dtype)
        is_readable = array.dtype.isnative and (array.flags.aligned or not self.aligns)
        return array if is_readable else array.astype(dtype)

    def get_queue(self, target: str) -> Queue | None:
        """The stream or queue on which work on `like` runs. None if it is in host memory."""
        return None

    def view(self, queue: Queue | None) -> Operand:
        """A view of `like` for a kernel to read. Work on `queue` sees all earlier writes to it."""
        return self._make_readable(self._to_numpy(copy=None))

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        """A view of `like` for a kernel to write, or None if it cannot be written.

        The view is never a copy, so it may be byte-swapped or misaligned.
        """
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
        refuse_lazy("this call", x)
        # Converting the numbers of a list to one type rounds, which the caller's mode must not
        # affect.
        with _native.DefaultFloatMode():
            return np.asarray(memoryview(x) if isinstance(x, bytes) else x, copy=copy)

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        assert isinstance(queue, CudaQueue)
        return queue.allocate(shape, dtype)

    def allocate_workspace(self, queue: Queue, size: int) -> DeviceArray | None:
        """A kernel's scratch memory, from the library. With None, the runtime allocates it."""
        return None

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        """Turns a result, which is new and dense, into an array of this library."""
        return import_to_numpy(result)

    def get_importer(self) -> Importer:
        """A function like `adopt` that does not keep `like` alive, as a partial state needs."""
        return import_to_numpy

    def assign(self, values: NDArray[Any]) -> None:
        """Copies `values` into `like`, which is in host memory."""
        if not isinstance(self._like, np.ndarray):
            raise TypeError(f"expected an array that can be written, found {type(self._like)}")
        np.copyto(self._like, values, casting="unsafe")

    def assign_on_device(self, result: Any, queue: Queue) -> None:
        """Copies an adopted result to `like`, which the call on `queue` has viewed."""
        # The library copies on a stream of its own, which has to follow the kernel.
        queue.hand_back()
        self._like[...] = result
        # In turn `queue` has to follow the copy, before it reuses the result's memory.
        self.view(queue)


class _Dlpack(Library):
    def get_queue(self, target: str) -> Queue | None:
        kind, device = map(int, self._like.__dlpack_device__())
        if kind in _DLPACK_HOSTS:
            return None
        if kind not in _DLPACK_DEVICES:
            raise TypeError(f"expected an array on the CPU or on CUDA, found DLPack device {kind}")
        stream = (_get_cuda_interface(self._like) or {}).get("stream")
        return CudaQueue(target, device, stream or 0)

    def view(self, queue: Queue | None) -> Operand:
        try:
            imported, array = _import_dlpack(self._like, queue)
        except _DLPACK_REFUSALS:
            if queue or not hasattr(self._like, "__array__"):
                raise
            return super().view(queue)
        return array if queue else self._make_readable(imported.view(array.dtype))

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        # The first version of DLPack cannot say that an array is read-only.
        if not queue and hasattr(self._like, "__array__"):
            return super().view_to_write(queue)
        # By default a library may export a copy, and the writes would be lost.
        try:
            if not _native.can_write(_export_dlpack(self._like, queue, copy=False)):
                return None
        except BufferError:
            return None
        imported, array = _import_dlpack(self._like, queue, copy=False)
        return array if queue else imported.view(array.dtype)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        if queue:
            # The call must wait for its kernel: nothing else keeps the inputs alive until then, or
            # makes the caller's later work follow it.
            queue.wait()
        if hasattr(self._like, "__array_namespace__"):
            return self._like.__array_namespace__().from_dlpack(result)
        home = sys.modules.get(type(self._like).__module__.partition(".")[0])
        if hasattr(home, "from_dlpack"):
            return home.from_dlpack(result)  # type: ignore[union-attr]
        return DeviceResult(**vars(result)) if queue else super().adopt(result, queue)


class _CudaInterface(Library):
    """A library with `__cuda_array_interface__` but no DLPack, which cannot take a new array."""

    def get_queue(self, target: str) -> Queue:
        interface = self._like.__cuda_array_interface__
        return CudaQueue.find(target, interface["data"][0], interface.get("stream") or 0)

    def view(self, queue: Queue | None) -> Operand:
        assert isinstance(queue, CudaQueue)
        interface = self._like.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError("expected a plain array, found a masked one")
        given, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
        dtype, steps = to_supported(given), interface.get("strides")
        if not given.isnative or any(step % dtype.itemsize for step in steps or ()):
            raise TypeError("expected aligned elements in this machine's byte order on a GPU")
        # Numba names no stream for an array that its default stream is still writing.
        queue.borrow_from(interface.get("stream") or 0, self._like)
        strides = tuple(step // dtype.itemsize for step in steps) if steps else dense_strides(shape)
        return DeviceArray(interface["data"][0], dtype, shape, strides, queue.device, self._like)

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        _, is_read_only = self._like.__cuda_array_interface__["data"]
        return None if is_read_only else self.view(queue)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        assert queue
        queue.wait()
        return DeviceResult(**vars(result))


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


def _get_torch_stream(device: int) -> int:
    return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(device))


class _Torch(Library):
    def __init__(self, like: Any) -> None:
        torch = sys.modules["torch"]
        if may_be_recording(torch) or not is_plain_tensor(torch, like):
            is_dense = like.layout == torch.strided and not like.is_nested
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
        return CudaQueue(target, device, _get_torch_stream(device))

    def view(self, queue: Queue | None) -> Operand:
        # PyTorch leaves a negation, and a tensor of zeros, unwritten for as long as it can.
        x = self._like
        array = self._view_memory(x.clone() if x.is_neg() or x._is_zerotensor() else x, queue)
        return self._make_readable(array) if isinstance(array, np.ndarray) else array

    def view_to_write(self, queue: Queue | None) -> Operand | None:
        x = self._like
        if x.is_neg() or x._is_zerotensor():
            return None
        # Counting the write lets autograd notice it, if it has saved the old values.
        if not x.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(x)
        return self._view_memory(x, queue)

    @staticmethod
    def _view_memory(x: Any, queue: Queue | None) -> Operand:
        """Views the memory by its address, since `x.numpy()` would forbid resizing `x` for good."""
        address, dtype = x.data_ptr(), to_supported(x.dtype)
        if x.numel() and not x.untyped_storage().nbytes():
            raise TypeError("expected a tensor with data, found one whose storage has been freed")
        if isinstance(queue, CudaQueue):
            # The call is on another stream if its first array is of another library.
            queue.borrow_from(_get_torch_stream(queue.device), x)
            return DeviceArray(address, dtype, tuple(x.shape), x.stride(), queue.device, x)
        return _native.view_memory(x, address, dtype, x.shape, x.stride())

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        tensor = self._like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.name))
        strides = dense_strides(shape)
        return DeviceArray(tensor.data_ptr(), dtype, shape, strides, queue.device, tensor)

    def allocate_workspace(self, queue: Queue, size: int) -> DeviceArray | None:
        """It may be freed right after the launch: only later work on its stream reuses it."""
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
        return OpenClQueue("opencl", own.context.int_ptr, own.int_ptr, own)

    def view(self, queue: Queue | None) -> DeviceArray:
        assert isinstance(queue, OpenClQueue)
        x, opencl = self._like, sys.modules["pyopencl"]
        dtype = to_supported(x.dtype)
        if not x.dtype.isnative or any(n % dtype.itemsize for n in (x.offset, *x.strides)):
            raise TypeError("expected aligned elements in this machine's byte order on a GPU")
        if x.size and not isinstance(x.base_data, opencl.MemoryObjectHolder):
            raise TypeError("expected an OpenCL array in a buffer, found shared virtual memory")
        queue.borrow(x)
        holder = _PyOpenCl(x)
        start = queue.runtime.adopt(x.base_data.int_ptr, holder) if x.size else 0
        strides = tuple(step // dtype.itemsize for step in x.strides)
        return DeviceArray(start and start + x.offset, dtype, x.shape, strides, 0, holder)

    def view_to_write(self, queue: Queue | None) -> Operand:
        return self.view(queue)

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        x = self._like
        made = sys.modules["pyopencl.array"].empty(x.queue, shape, dtype, allocator=x.allocator)
        return _PyOpenCl(made).view(queue)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        return result.owner._like

    def assign_on_device(self, result: Any, queue: Queue) -> None:
        # PyOpenCL copies only between arrays that have the same queue and strides.
        cast = result if result.dtype == self._like.dtype else result.astype(self._like.dtype)
        self._like.with_queue(result.queue)[...] = cast


def _has_dlpack_device(x: Any) -> bool:
    try:
        x.__dlpack_device__()
    except (AttributeError, *_DLPACK_REFUSALS):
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
    has_dlpack = hasattr(x, "__dlpack__")
    if has_dlpack and _has_dlpack_device(x):
        return _Dlpack(x)
    # Numba's and cuDF's arrays also have `__array__`, which downloads them or raises.
    if _get_cuda_interface(x) is not None:
        return _CudaInterface(x)
    # An array that has only DLPack gets to raise its own error.
    return _Dlpack(x) if has_dlpack and not hasattr(x, "__array__") else Library(x)


def is_absent(operand: Any) -> bool:
    """`where=True` is NumPy's way to give no mask."""
    return operand is None or operand is True


def is_number(x: object) -> bool:
    """Whether `x` is a number of Python's or NumPy's, which a kernel takes by value."""
    return issubclass(type(x), _NUMBERS)


def broadcast(x: Operand, shape: tuple[int, ...]) -> Operand:
    """A view of `x` with `shape`, to which it is known to broadcast."""
    if isinstance(x, np.ndarray):
        return np.broadcast_to(x, shape)
    own = (0 if n == 1 else stride for n, stride in zip(x.shape, x.strides, strict=True))
    return replace(x, shape=shape, strides=(0,) * (len(shape) - len(x.shape)) + (*own,))


def flatten(x: Any) -> Any:
    """Reshapes an operand or a Dask array to one axis."""
    if not isinstance(x, DeviceArray):
        return x.reshape(-1)
    if x.strides != dense_strides(x.shape):
        raise ValueError("expected a dense array on a GPU for axis=None")
    return replace(x, shape=(math.prod(x.shape),), strides=(1,))


def read_number(x: Any) -> Any:
    """The value of an option that should be a number, but may be a tensor of PyTorch."""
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


def view_beside(x: object, queue: Queue | None, role: str, aligns: bool = True) -> Operand:
    """Views an operand after the first. It is on the device of `queue`, or in host memory."""
    library, own = _find_beside(x, queue, role)
    library.aligns = aligns
    return library.view(own)


def view_to_write(x: object, queue: Queue | None, role: str) -> Operand:
    """Views an operand that the call writes. That is the caller's own memory, and never a copy."""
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
