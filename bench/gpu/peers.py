"""The ways of the peers and `red.torch` to compute a case, each a function of its operands."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import red.torch
from bench.gpu.cases import GpuCase
from bench.layer_cases import EPS

Function = Callable[..., Any]


def _with_gradients(case: GpuCase, forward: Function) -> Function:
    """`forward`, or for a backward case a function that gives the gradients of its operands."""

    def run_both(*operands: Any) -> Any:
        *given, dy = (each.detach() for each in operands)
        leaves = [each.requires_grad_() for each in given if each.is_floating_point()]
        return torch.autograd.grad(forward(*given), leaves, dy)

    return run_both if case.torch_pass == "backward" else forward


def _get_layer(case: GpuCase, library: Any) -> Function:
    """`library` is `torch.nn.functional` or `red.torch`."""
    function = getattr(library, case.kind)
    layers: dict[str, Function] = {
        "layer_norm": lambda x, w, b: function(x, w.shape, w, b, EPS),
        "rms_norm": lambda x, w: function(x, w.shape, w, EPS),
        "cross_entropy": lambda x, labels: function(x, labels, reduction="none"),
    }
    return layers.get(case.kind, lambda x: function(x, case.axes[0]))


def get_red_torch(case: GpuCase) -> Function:
    return _with_gradients(case, _get_layer(case, red.torch))


def get_eager(case: GpuCase) -> Function:
    return _with_gradients(case, _get_forward(case))


def _get_pool(case: GpuCase) -> Function:
    options = dict(case.options)
    numbers = options["window"], options["stride"], options["padding"]
    if case.reduction == "max":
        return lambda x: functional.max_pool2d(x, *numbers)
    return lambda x: functional.avg_pool1d(x, *numbers, count_include_pad=False)


def _get_forward(case: GpuCase) -> Function:
    if case.kind == "pool":
        return _get_pool(case)
    if case.kind == "grouped":
        size = dict(case.options)["size"]
        return lambda x, labels: x.new_zeros(size, *x.shape[1:]).index_add_(0, labels, x)
    if case.is_staged:
        return _get_layer(case, functional)
    kind, axes, options = case.kind, case.axes, dict(case.options)
    dtype = getattr(torch, options["dtype"].name) if "dtype" in options else None
    functions: dict[str, Function] = {
        "sum": lambda x: x.sum(axes, dtype=dtype),
        "sum_sq": lambda x: torch.linalg.vector_norm(x, dim=axes).square(),
        "var": lambda x: x.var(axes, correction=0),
        "max": lambda x: x.amax(axes),
        "argsort": lambda x: x.argsort(stable=True),
        "matmul": torch.matmul,
        "median": lambda x: x.median(axes[0]).values,
        "topk": lambda x: tuple(x.topk(options["k"])),
    }
    return functions.get(kind, lambda x: getattr(x, kind)(axes if len(axes) > 1 else axes[0]))


def get_compiled(case: GpuCase) -> Function:
    # Otherwise the limit on recompiling one function would soon make this eager.
    torch.compiler.reset()
    return _with_gradients(case, torch.compile(_get_forward(case), dynamic=False))


def get_jax(case: GpuCase) -> Function:
    """For a plain case. It takes the dense array behind a transposed one."""
    import jax

    kind, axes = case.kind, case.axes

    def reduce(array: Any) -> Any:
        array = array.T if case.operands[0].is_transposed else array
        if kind == "sum_sq":
            return (array * array).sum(axes)
        if kind == "logcumsumexp":
            return jax.lax.cumlogsumexp(array, axes[0])
        if kind == "logsumexp":
            return jax.nn.logsumexp(array, axes)
        axis = axes[0] if kind.startswith("arg") or case.is_scan else axes
        return getattr(array, kind)(axis, **dict(case.options))

    compiled: Function = jax.jit(reduce)
    return compiled


def _pointer(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def _checked(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise RuntimeError(f"{function.__name__} failed with CUDA error {status}")


def get_cub(baselines: ctypes.CDLL, case: GpuCase, result: Any) -> Function | None:
    """CUB has only rows, and a mean counts as a sum. `result` is a model of the result."""
    operand = case.operands[0]
    name = f"cub_{'sum' if case.kind == 'mean' else case.kind}_{operand.dtype}"
    if not hasattr(baselines, name):
        return None
    first = case.axes[0]
    is_rows = case.axes == tuple(range(first, len(operand.shape))) and not operand.is_transposed
    if not is_rows:
        return None
    rows, length = math.prod(operand.shape[:first]), math.prod(operand.shape[first:])
    # Room for a position and a value for each row.
    out = torch.zeros(rows * 16, dtype=torch.uint8, device="cuda")
    if case.kind.startswith("arg"):
        values = out.view(torch.int32)[:: 4 if operand.dtype == "i64" else 2][:rows]
    else:
        values = out.view(result.dtype)[:rows]
    values, function, size = values.view(result.shape), baselines[name], ctypes.c_size_t()
    rest = _pointer(out), ctypes.c_int(rows), ctypes.c_int(length)
    _checked(function, None, ctypes.byref(size), None, *rest)
    scratch = torch.empty(size.value + 1, dtype=torch.uint8, device="cuda")

    def call(x: Any) -> Any:
        _checked(function, _pointer(scratch), ctypes.byref(size), _pointer(x), *rest)
        return values

    return call


def list_limits(baselines: ctypes.CDLL | None, case: GpuCase, x: Any) -> list[Function]:
    """Ways to move about as many bytes as the case: copies, or reads if its result is small."""
    # Neither a sort nor a matmul can move its elements just once.
    if case.kind in ("argsort", "matmul"):
        return []
    if case.is_like_copy:
        return [torch.empty_like(x).copy_]

    def read(loads: int) -> Function:
        assert baselines
        return lambda x: _checked(baselines.plainRead, _pointer(x), ctypes.c_int64(x.nbytes), loads)

    return [read(loads) for loads in (1, 2, 4, 8)] if baselines and x.nbytes >= 16 else []
