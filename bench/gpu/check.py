"""The bundle's checks: each sort of kernel, on each library's arrays, has the bits of the CPU."""

import importlib
import importlib.util
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import red
from bench.gpu import arrays, cases
from bench.gpu.arrays import describe_device as describe_device
from bench.gpu.cases import GpuCase, Operand

HEADINGS = ["checked on"]

# (outer, reduced, inner) for each sort of kernel, and for each way to merge.
_LAYOUTS = [
    *[(37, reduced, 1) for reduced in (3, 49, 256, 1000)],
    *[(3, 3000, 1), (2, 20_001, 1), (1, 300_000, 1)],
    *[(5, 3, 64), (2, 21, 101), (2, 3000, 132), (1, 90_001, 3)],
]
_KINDS = [
    *[("sum", "f32"), ("var", "f16"), ("argmax", "i8"), ("logsumexp", "bf16"), ("max", "u8")],
    *[("nanmean", "f64"), ("argmin", "bf16"), ("softmax", "bf16"), ("layer_norm", "f32")],
    *[("argsort", "f32"), ("topk", "f16"), ("any", "i1"), ("log_softmax", "f32")],
]
# Its last position needs more than 32 bits, and its parts merge in several levels.
_HUGE = GpuCase("huge-argmax", "argmax", (Operand("i8", (2**31 + 3,)),), (0,), 8)


def list_cases(is_small: bool) -> list[GpuCase]:
    # The lengths share no factor, so each turn pairs the kinds with other layouts.
    pairs = zip(itertools.cycle(_KINDS), _LAYOUTS * (2 if is_small else 3), strict=False)
    own = [
        GpuCase(
            f"{kind}-{dtype}-{'x'.join(map(str, shape))}",
            kind,
            (Operand(dtype, shape),),
            (1,),
            0,
            (("k", 3),) if kind == "topk" else (),
        )
        for (kind, dtype), shape in pairs
    ]
    static = [case for case in cases.list_cases(most_elements=100_000)[::5] if case.source]
    return [*own, *static, *([] if is_small else [_HUGE])]


def _list_libraries(case: GpuCase, is_emulated: bool) -> dict[str, Callable[[Any], Any]]:
    """How each of those that are installed takes a tensor. Not all have every type."""
    if any(each.dtype in ("bf16", "i1") or each.is_transposed for each in case.operands):
        return {}
    names = {"JAX": "jax.numpy"} | ({} if is_emulated else {"CuPy": "cupy"})
    return {
        name: importlib.import_module(module).from_dlpack
        for name, module in names.items()
        if importlib.util.find_spec(module.partition(".")[0])
    }


def _check_graph(function: Callable[..., Any], case: GpuCase, tensors: list[Any]) -> None:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function(*tensors)
    for tensor, fresh in zip(tensors, arrays.draw(case, is_emulated=False), strict=True):
        tensor.copy_(fresh)
    graph.replay()
    arrays.require_same_bits(results, arrays.compute_on_cpu(case, tensors), "a graph")


def run_case(case: GpuCase, _bundle: Path, is_emulated: bool, _seconds: float) -> dict[str, Any]:
    target = "emulator" if is_emulated else "cuda"
    function, checked = case.bind(target), ["PyTorch"]
    # The first start is misaligned for every wide load.
    for gap in (0,) if case == _HUGE else (1, 0):
        tensors = arrays.draw(case, is_emulated, gap)
        expected = arrays.compute_on_cpu(case, tensors)
        arrays.check_twice(function, tensors, expected)
    if case == _HUGE:
        return {"checked": checked}

    with arrays.poisoned():
        for name, take in _list_libraries(case, is_emulated).items():
            arrays.require_same_bits(function(*map(take, tensors)), expected, name)
            checked.append(name)
        if case.source:
            module = red.compile(case.source, "emulator" if is_emulated else "cuda")
            on_cpu = red.compile(case.source).f(*(each.cpu() for each in tensors))
            arrays.require_same_bits(module.f(*tensors), on_cpu, "static extents")
            checked.append("static extents")
    # A graph needs PyTorch's cache of memory.
    if not is_emulated and "PYTORCH_NO_CUDA_MEMORY_CACHING" not in os.environ:
        _check_graph(function, case, tensors)
        checked.append("a graph")
    return {"checked": checked}


def format_row(row: dict[str, Any]) -> list[str]:
    return [", ".join(row["checked"])]


def summarize(_rows: list[dict[str, Any]]) -> str:
    return "A case passes if it has the bits of the CPU."
