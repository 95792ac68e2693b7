"""What the contenders share: a timed call, and how to set one up in each framework."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import red
from bench.support.toolchain import Toolchain

Call = Callable[[], Any]


@dataclass
class Way:
    call: Call
    # Gives the result to check, if there is one.
    result: Callable[[], NDArray[Any]] | None


def checked(call: Call, convert: Callable[[Any], Any] = np.asarray) -> Way:
    def result() -> NDArray[Any]:
        found = call()
        if isinstance(found, tuple | list):
            return np.concatenate([np.ravel(convert(each)).astype(float) for each in found])
        return np.asarray(convert(found))

    return Way(call, result)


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
    """Has `plainRead` and `plainWrite`."""
    here, path = Path(__file__).parent, folder / "baselines.so"
    flags = ["-O3", "-march=native", f"-I{here.parent / 'include'}"]
    Toolchain.find().link([*flags, here / "plain_read.c", here / "plain_write.c"], path)
    return ctypes.CDLL(str(path))
