"""Decides whether `red`'s kernels can serve a call. Where they cannot, PyTorch's own run."""

import sys
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

# The last two stand for plain tensors while PyTorch traces. Any other subclass may give its own
# meaning to PyTorch's functions, and knows nothing of ours.
_PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_FLOATS = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2"
_INTEGERS = "int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool"
_TYPES = tuple(getattr(torch, name) for name in f"{_FLOATS} {_INTEGERS}".split())


def is_exporting_to_onnx() -> bool:
    # An export can be running only if its module has been loaded. Importing that here would be
    # slow.
    exporter = None if is_dynamo_compiling() else sys.modules.get("torch.onnx")
    return exporter is not None and exporter.is_in_onnx_export()


def is_in_forward_mode() -> bool:
    """Whether tensors may have tangents, as under `torch.func.jvp`."""
    return bool(forward_ad._current_level >= 0)


def _is_foreign(x: Any) -> bool:
    """Whether only PyTorch's own function can take `x`. A plain non-tensor is refused later."""
    if not isinstance(x, torch.Tensor):
        return x is not None and hasattr(type(x), "__torch_function__")
    return (
        type(x) not in _PLAIN_CLASSES
        or x.is_nested
        or x.layout != torch.strided
        or x.dtype not in _TYPES
        or not (x.is_cpu or (x.is_cuda and not torch.version.hip))
    )


def needs_pytorch(*tensors: Any, dtype: Any = None) -> bool:
    """Some of `tensors` may be None. `dtype` is the type that was asked for, if any."""
    for each in tensors:
        if _is_foreign(each):
            return True
    # What those two tracers write has to run where there is no Python, and so no `red`.
    return torch.jit.is_tracing() or is_exporting_to_onnx() or dtype not in (None, *_TYPES)


def _list_widened(device: str) -> tuple[str, ...]:
    key = f"Autocast{device.upper()}"
    overloads = "sum prod softmax.int log_softmax.int logsumexp layer_norm rms_norm group_norm"
    overloads += " cumsum cumprod logcumsumexp"
    return "cross_entropy", *(
        each.partition(".")[0]
        for each in overloads.split()
        if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{each}", key)
    )


# The functions that autocast runs in `float32`. They differ between devices and between versions.
_WIDENED = {device: _list_widened(device) for device in ("cpu", "cuda")}


def follow_autocast(name: str, x: Any) -> Any:
    """`x` in the type in which PyTorch's function `name` would now take it. It may be None."""
    if x is None or x.dtype not in (torch.float16, torch.bfloat16):
        return x
    device = x.device.type
    return x.float() if name in _WIDENED[device] and torch.is_autocast_enabled(device) else x
