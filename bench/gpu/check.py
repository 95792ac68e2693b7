"""The bundle's checks: each sort of kernel, on each library's arrays, has the bits of the CPU."""

import importlib
import importlib.util
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import red
from bench.gpu import arrays, cases
from bench.gpu.arrays import describe_device as describe_device
from bench.gpu.cases import GpuCase, Operand

# The first columns, and the field of a check that each shows.
LABELS = {"case": "name", "checked on": "way"}
HEADINGS = ["outcome"]
# The modules that take a tensor by DLPack.
_LIBRARIES = {"JAX": "jax.numpy", "CuPy": "cupy"}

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
# Square tiles, few rows, few columns, and parts that merge in two launches.
_MATMULS = [
    cases.create_matmul("f32", 70, 130, 1100),
    cases.create_matmul("bf16", 130, 70, 77, is_transposed=True),
    cases.create_matmul("f16", 3, 100, 2100, is_transposed=True),
    cases.create_matmul("f64", 100, 1, 300),
    cases.create_matmul("f32", 1, 1, 20_001),
]
# Crews of blocks along rows and down columns, and a radix sort.
_LONG = [("softmax", (5, 40_000, 1)), ("layer_norm", (1, 600, 260)), ("argsort", (2, 30_000, 1))]
# Scans of whole slices, with two chains of mail, and with launches for their carries.
_LONG += [("cummax", (37, 300, 1)), ("cumsum", (1, 600_000, 1)), ("cumsum", (1, 9000, 20))]
# Selections after a merge sort and after a radix sort.
_LONG += [("nanmedian", (3, 100, 7)), ("sort", (1, 30_000, 2))]
# Selections in a thread's registers, and by digits in one block and in several.
_LONG += [("median", (5, 13, 70)), ("nanmedian", (7, 1000, 1)), ("median", (1, 40_000, 2))]
# Windows for one thread each, in shared memory, with a launch for each pass, and in lists.
_POOLS = [
    cases.create_pool("small-windows", "max", (3, 37, 50), (1, 2), 3, 2),
    cases.create_pool("shared-windows", "nanstd", (300, 70), (0,), 31, 1),
    cases.create_pool("launched-windows", "sum", (30_000,), (0,), 9001, 3),
    cases.create_pool("sliding-lists", "median", (3, 2000), (1,), 101, 1),
]
# Groups with blocks, with several passes of the sort, and with two levels of parts.
_GROUPS = [
    cases.create_groups("narrow-groups", "var", (30_000,), 50),
    cases.create_groups("wide-groups", "sum", (3000, 33), 2000),
    cases.create_groups("long-groups", "argmax", (300_000,), 2),
]
# Its last position needs more than 32 bits, and its parts merge in several levels.
_HUGE = GpuCase("huge-argmax", "argmax", (Operand("i8", (2**31 + 3,)),), (0,), 8)


@dataclass(frozen=True)
class Check:
    case: GpuCase
    # A library, "static extents" or "a graph".
    way: str

    @property
    def name(self) -> str:
        return self.case.name


def _list_gpu_cases(is_small: bool) -> list[GpuCase]:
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
        for (kind, dtype), shape in [*pairs, *(((kind, "f32"), shape) for kind, shape in _LONG)]
    ]
    static = [case for case in cases.list_cases(most_elements=100_000)[::5] if case.source]
    return [*own, *_MATMULS, *_POOLS, *_GROUPS, *static, *([] if is_small else [_HUGE])]


def _list_absent(is_emulated: bool) -> list[str]:
    """CuPy has no arrays in host memory, which is where the emulated checks have theirs."""
    return [
        name
        for name, module in _LIBRARIES.items()
        if not importlib.util.find_spec(module.partition(".")[0])
        or (is_emulated and name == "CuPy")
    ]


def list_cases(is_emulated: bool, is_sanitized: bool) -> list[Check]:
    libraries = [name for name in _LIBRARIES if name not in _list_absent(is_emulated)]
    is_small, checks = is_emulated or is_sanitized, []
    for case in _list_gpu_cases(is_small):
        ways = ["PyTorch"]
        if case != _HUGE:
            # Not all libraries have every type.
            if not any(x.dtype in ("bf16", "i1") or x.is_transposed for x in case.operands):
                ways += libraries
            ways += ["static extents"] if case.source else []
            # A graph needs a GPU, and PyTorch's cache of memory, which a sanitizer does without.
            ways += [] if is_small else ["a graph"]
        checks += [Check(case, way) for way in ways]
    return checks


def _check_graph(function: Callable[..., Any], case: GpuCase, tensors: list[Any]) -> None:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function(*tensors)
    for tensor, fresh in zip(tensors, arrays.draw(case, is_emulated=False), strict=True):
        tensor.copy_(fresh)
    graph.replay()
    arrays.require_same_bits(results, arrays.compute_on_cpu(case, tensors), "a graph")


def run_case(check: Check, _bundle: Path, is_emulated: bool, _seconds: float) -> dict[str, Any]:
    case, target = check.case, "emulator" if is_emulated else "cuda"
    function = case.bind(target)
    if check.way == "PyTorch":
        # The first start is misaligned for every wide load.
        for gap in (0,) if case == _HUGE else (1, 0):
            tensors = arrays.draw(case, is_emulated, gap)
            arrays.check_twice(function, tensors, arrays.compute_on_cpu(case, tensors))
        return {}

    tensors = arrays.draw(case, is_emulated)
    if check.way == "a graph":
        _check_graph(function, case, tensors)
        return {}
    with arrays.poisoned():
        if check.way == "static extents":
            expected = red.compile(case.source).f(*(each.cpu() for each in tensors))
            # The module is unloaded at once, while its kernels may still be waiting to run.
            found = red.compile(case.source, "emulator" if is_emulated else "cuda").f(*tensors)
        else:
            expected = arrays.compute_on_cpu(case, tensors)
            take = importlib.import_module(_LIBRARIES[check.way]).from_dlpack
            found = function(*map(take, tensors))
        arrays.require_same_bits(found, expected, check.way)
    return {}


def format_row(_row: dict[str, Any]) -> list[str]:
    return ["passed"]


def summarize(_rows: list[dict[str, Any]], is_emulated: bool) -> str:
    absent = "".join(f" {name} is not available." for name in _list_absent(is_emulated))
    return "A case passes if it has the bits of the CPU." + absent
