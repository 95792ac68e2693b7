"""What the contenders share: a timed call, and how to set one up in each framework."""

import ctypes
import functools
import itertools
import os
import resource
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import red
from bench.support.toolchain import Toolchain

Call = Callable[[], Any]

MOST_WARM_UPS = 20


@dataclass
class Way:
    call: Call
    # Gives the result to check, if there is one.
    result: Callable[[], NDArray[Any]] | None
    compile_seconds: float = 0


def checked(call: Call, convert: Callable[[Any], Any] = np.asarray) -> Way:
    def result() -> NDArray[Any]:
        found = call()
        if isinstance(found, tuple | list):
            return np.concatenate([np.ravel(convert(each)).astype(float) for each in found])
        return np.asarray(convert(found))

    return Way(call, result)


def keep_freed_memory() -> None:
    """Otherwise glibc maps each large result anew, and every call pays for its page faults."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
        ctypes.CDLL(None).mallopt(option, value)


def warm_up(call: Call, most: int = MOST_WARM_UPS) -> None:
    """Aligned blocks leave gaps, so the heap may grow for several calls before one is reused."""
    for _ in range(most):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        call()
        if resource.getrusage(resource.RUSAGE_SELF).ru_minflt == before:
            return


def to_torch(array: NDArray[Any]) -> Any:
    import torch

    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def from_torch(result: Any) -> NDArray[Any]:
    is_half = result.is_floating_point() and result.element_size() == 2
    return np.asarray(result.float() if is_half else result)


def compile_with_torch(function: Callable[..., Any], arrays: list[NDArray[Any]]) -> list[Way]:
    # It needs OpenMP's header, which the Clang that builds `red` may lack.
    if compiler := shutil.which("g++"):
        os.environ["CXX"] = compiler
    import torch

    # Otherwise the limit on recompiling one function would soon make this eager.
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False)
    return [checked(functools.partial(compiled, *map(to_torch, arrays)), from_torch)]


def jit(function: Callable[..., Any], arrays: list[NDArray[Any]]) -> list[Way]:
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # Handing a small call to another thread would cost more than the call.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    compiled, operands = jax.jit(function), [jax.device_put(each) for each in arrays]

    def call() -> Any:
        result = compiled(*operands)
        (result[0] if isinstance(result, tuple) else result).block_until_ready()
        return result

    return [checked(call)]


def open_onnx_session(nodes: list[Any], x: NDArray[Any], outputs: list[str]) -> Call | None:
    """A call that gives a list of `outputs`. None if ONNX Runtime lacks a kernel."""
    import onnx.helper as helper
    import onnxruntime

    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    inputs = [helper.make_tensor_value_info("x", element, x.shape)]
    graph = helper.make_graph(
        nodes, "f", inputs, list(map(helper.make_empty_tensor_value_info, outputs))
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = red.get_num_threads()
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    return functools.partial(session.run, outputs, {"x": x})


@functools.cache
def load_baselines(folder: Path) -> ctypes.CDLL:
    """Has `plainRead`, `plainWrite` and `plainCopy`."""
    here, path = Path(__file__).parent, folder / "baselines.so"
    flags = ["-O3", "-march=native", f"-I{here.parent / 'include'}"]
    Toolchain.find().link([*flags, *here.glob("plain_*.c")], path)
    return ctypes.CDLL(str(path))


def align(data: NDArray[np.uint8]) -> ctypes.c_void_p:
    """The start of the first cache line in `data`. It keeps `data` alive."""
    return data[-data.ctypes.data % 64 :].ctypes.data_as(ctypes.c_void_p)


@functools.lru_cache(maxsize=1)
def _get_filled(size: int) -> NDArray[Any]:
    return np.full(size, 1, np.uint8)


def plain_read(case: Any, folder: Path, _flags: str) -> list[Way]:
    size = case.input_bytes + case.result_bytes
    data = align(_get_filled(1 << (size + 64).bit_length()))
    read = functools.partial(load_baselines(folder).plainRead, data)
    return [
        Way(functools.partial(read, *map(ctypes.c_int64, (size, *way))), None)
        for way in itertools.product((1, 32) if case.is_large else (0, 1), (1, 2, 4, 8), range(3))
    ]


def plain_copy(moved_bytes: int, folder: Path, is_large: bool) -> list[Way]:
    """Reads half of so many bytes, and writes the other half."""
    size = moved_bytes // 2
    copy = functools.partial(
        load_baselines(folder).plainCopy, *(align(np.ones(size + 64, np.uint8)) for _ in range(2))
    )
    return [
        Way(functools.partial(copy, *map(ctypes.c_int64, (size, *way))), None)
        for way in itertools.product((1, 32) if is_large else (0, 1), range(3))
    ]
