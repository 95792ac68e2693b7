"""The peers' ways to compute a case on a PyTorch tensor."""

import ctypes
import math
import os
from collections.abc import Callable
from typing import Any

import torch

DTYPES = {
    "f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64,
    "i1": torch.bool, "i8": torch.int8, "u8": torch.uint8, "i32": torch.int32, "i64": torch.int64,
}  # fmt: skip

Case = dict[str, Any]
Call = Callable[[], Any]


# Those of feature_cases.py.
_FEATURE_KINDS: dict[str, Callable[[Any], Any]] = {
    "argsort": lambda x: x.argsort(stable=True),
    "top-50": lambda x: x.topk(50).values,
    "mean-gradient": lambda dy: (dy / 768)[:, None].repeat(1, 768),
    **dict.fromkeys(
        ("attention-softmax", "attention-bf16", "vocab-softmax"), lambda x: x.softmax(-1)
    ),
    "layer-norm": lambda x: torch.layer_norm(x, x.shape[-1:]),
    "rms-norm-bf16": lambda x: torch.rms_norm(x, x.shape[-1:], eps=1e-5),
    "quantized-mean": lambda x: (x.sum(1) / x.shape[1] - 3) * 0.5,
    "packed-mean": lambda x: (x[:, :7].sum((1, 4)) + x[:, 7, ..., :5].sum(3)) / 61,
}


def eager(case: Case, x: Any, dtype: Any) -> Any:
    kind, axes = case["kind"], tuple(case["axes"])
    if kind in _FEATURE_KINDS:
        return _FEATURE_KINDS[kind](x)
    if kind in ("sum", "mean"):
        return getattr(x, kind)(axes, dtype=dtype)
    if kind == "sum_sq":
        return torch.linalg.vector_norm(x, dim=axes).square()
    if kind == "var":
        return x.var(axes, correction=0)
    if kind in ("argmin", "argmax"):
        return getattr(x, kind)(axes[0])
    return getattr(x, f"a{kind}" if kind in ("min", "max") else kind)(axes)


def compiled(case: Case, x: Any) -> Call:
    # Otherwise the limit on recompiling one function would soon make this eager.
    torch.compiler.reset()
    function = torch.compile(lambda x: eager(case, x, DTYPES[case["result"]]), dynamic=False)
    return lambda: function(x)


def with_jax(case: Case, x: Any) -> Call:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_enable_x64", True)
    kind, axes = case["kind"], tuple(case["axes"])

    def reduce(array: Any) -> Any:
        array = array.T if case["transposed"] else array
        if kind == "sum_sq":
            return (array * array).sum(axes)
        if kind == "logsumexp":
            return jax.nn.logsumexp(array, axes)
        if kind == "sum" and case["result"] == "i32":
            return array.sum(axes, dtype="int32")
        return getattr(array, kind)(axes[0] if kind.startswith("arg") else axes)

    function, array = jax.jit(reduce), jax.dlpack.from_dlpack(x.T if case["transposed"] else x)
    return lambda: function(array).block_until_ready()


def _pointer(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def _checked(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise RuntimeError(f"{function.__name__} failed with CUDA error {status}")


def with_cub(baselines: ctypes.CDLL, case: Case, x: Any) -> tuple[Call, Callable[[], Any]] | None:
    """A call, and a way to its result. CUB has only rows, and a mean counts as a sum."""
    kind, axes = case["kind"], case["axes"]
    name = f"cub_{'sum' if kind == 'mean' else kind}_{case['dtype']}"
    if case["transposed"] or axes != list(range(axes[0], x.ndim)) or not hasattr(baselines, name):
        return None
    rows, length = math.prod(x.shape[: axes[0]]), math.prod(x.shape[axes[0] :])
    # Room for a position and a value for each row.
    out = torch.zeros(rows * 16, dtype=torch.uint8, device=x.device)
    size = ctypes.c_size_t()
    shape = (ctypes.c_int(rows), ctypes.c_int(length))
    _checked(baselines[name], None, ctypes.byref(size), _pointer(x), _pointer(out), *shape)
    scratch = torch.empty(size.value + 1, dtype=torch.uint8, device=x.device)
    function = baselines[name]

    def call() -> None:
        _checked(
            function, _pointer(scratch), ctypes.byref(size), _pointer(x), _pointer(out), *shape
        )

    def result() -> Any:
        call()
        if kind.startswith("arg"):
            values = out.view(torch.int32)[:: 4 if x.element_size() == 8 else 2][:rows]
        else:
            values = out.view(DTYPES[case["result"]])[:rows]
        return (values / length if kind == "mean" else values).reshape(x.shape[: axes[0]])

    return call, result


def plain_reads(baselines: ctypes.CDLL, size: int) -> list[Call]:
    data = torch.ones(size, dtype=torch.uint8, device="cuda")

    def way(loads: int) -> Call:
        return lambda: _checked(baselines.plainRead, _pointer(data), ctypes.c_int64(size), loads)

    return [way(loads) for loads in (1, 2, 4, 8)]
