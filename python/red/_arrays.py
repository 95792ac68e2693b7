"""Takes the arrays of any library without a copy, and gives results of the same kind."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._device import DLPACK_CUDA, DeviceArray, Queue, dense_strides
from red._dtypes import DType, from_dlpack_type, is_bfloat16, to_supported

Operand = NDArray[Any] | DeviceArray

# Plain and page-locked memory; device and managed memory.
_DLPACK_HOSTS = (1, 3)
_DLPACK_DEVICES = (DLPACK_CUDA, 13)
# What DLPack calls CUDA's stream 0.
_LEGACY_STREAM = 1


def _is_instance(x: object, module: str, name: str) -> bool:
    """Imports nothing: an array of a library exists only once that is loaded."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(x, kind)


def _make_readable(array: NDArray[Any]) -> NDArray[Any]:
    """Copies only what is byte-swapped or misaligned."""
    dtype = to_supported(array.dtype)
    return array if array.dtype.isnative and array.flags.aligned else array.astype(dtype)


def _import_dlpack(x: Any, stream: int | None = None) -> tuple[_native.Imported, DeviceArray]:
    options = {} if stream is None else {"stream": stream or _LEGACY_STREAM}
    try:
        capsule = x.__dlpack__(max_version=(1, 1), **options)
    except TypeError:
        capsule = x.__dlpack__(**options)
    imported = _native.Imported(capsule)
    address, kind, shape, strides = imported.describe()
    device = int(x.__dlpack_device__()[1])
    return imported, DeviceArray(address, from_dlpack_type(kind), shape, strides, device, imported)


class Library:
    """NumPy, and whatever NumPy can read. `like` is an array of the caller's."""

    def __init__(self, like: Any) -> None:
        self._like = like

    def get_queue(self, target: str) -> Queue | None:
        """None for an array in host memory."""
        return None

    def view(self, queue: Queue | None) -> Operand:
        """`like` itself. Work on `queue` sees all that has been written to it."""
        if _is_instance(self._like, "numpy.ma", "MaskedArray"):
            raise TypeError("expected a plain array, found a masked one; pass its mask as `where`")
        is_bytes = isinstance(self._like, bytes)
        return _make_readable(np.asarray(memoryview(self._like) if is_bytes else self._like))

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        return queue.allocate(shape, dtype)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        """A new, dense result as the caller's kind."""
        return result[()] if result.ndim == 0 else result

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
        return Queue(target, device, stream or 0)

    def view(self, queue: Queue | None) -> Operand:
        imported, array = _import_dlpack(self._like, queue.stream if queue else None)
        return array if queue else _make_readable(imported.view(array.dtype))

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


class _Jax(_Dlpack):
    def get_queue(self, target: str) -> Queue | None:
        if _is_instance(self._like, "jax.core", "Tracer"):
            raise TypeError("expected a concrete array, found a JAX tracer, as in jit or grad")
        if all(device.platform == "cpu" for device in self._like.devices()):
            return None
        return super().get_queue(target)

    def view(self, queue: Queue | None) -> Operand:
        return super().view(queue) if queue else Library.view(self, queue)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        jax = sys.modules["jax"]
        # Otherwise JAX would cut a 64-bit result to 32 bits, with no warning.
        with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
            if queue:
                return super().adopt(result, queue)
            return jax.device_put(result, next(iter(self._like.devices())))


class _Torch(Library):
    def get_queue(self, target: str) -> Queue | None:
        if self._like.is_cpu:
            return None
        if not self._like.is_cuda:
            raise TypeError(f"expected a tensor on the CPU or on CUDA, found {self._like.device}")
        stream = sys.modules["torch"].cuda.current_stream(self._like.device)
        return Queue(target, self._like.device.index, stream.cuda_stream)

    def view(self, queue: Queue | None) -> Operand:
        torch, x = sys.modules["torch"], self._like
        if x.requires_grad:
            raise TypeError("expected a tensor that requires no gradient; pass x.detach()")
        if (
            x.layout != torch.strided
            or x.is_nested
            or _is_instance(x, "torch.masked", "MaskedTensor")
        ):
            raise TypeError("expected a dense tensor, found a sparse, nested or masked one")
        dtype = to_supported(x.dtype)
        x = x.resolve_neg() if x.is_neg() else x
        if queue:
            return DeviceArray(x.data_ptr(), dtype, tuple(x.shape), x.stride(), queue.device, x)
        bits = x.view(torch.int16).numpy().view(dtype) if is_bfloat16(dtype) else x.numpy()
        return _make_readable(bits)

    def allocate(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
        tensor = self._like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.name))
        strides = dense_strides(shape)
        return DeviceArray(tensor.data_ptr(), dtype, shape, strides, queue.device, tensor)

    def adopt(self, result: Any, queue: Queue | None) -> Any:
        torch = sys.modules["torch"]
        if queue:
            return result.owner
        if is_bfloat16(result.dtype):
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(result)

    def assign(self, values: NDArray[Any]) -> None:
        self._like.copy_(self.adopt(values, None))


def find_library(x: object) -> Library:
    if isinstance(x, np.ndarray | np.generic):
        return Library(x)
    if _is_instance(x, "torch", "Tensor"):
        return _Torch(x)
    if _is_instance(x, "jax", "Array"):
        return _Jax(x)
    return _Dlpack(x) if hasattr(x, "__dlpack__") else Library(x)


def choose_queue(library: Library, target: str | None) -> Queue | None:
    queue = library.get_queue(target or "cuda")
    if queue and target == "cpu":
        raise ValueError("expected an array in host memory for target='cpu', found one on CUDA")
    return queue


def view_beside(x: object, queue: Queue | None, role: str) -> Operand:
    """A further operand of a call that works on `queue`. It may be in host memory anyway."""
    library = find_library(x)
    own = library.get_queue("cuda")
    if own and not (queue and queue.device == own.device):
        raise ValueError(f"expected {role} where the first array is, found it on cuda:{own.device}")
    return library.view(queue if own else None)
