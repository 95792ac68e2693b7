"""Each contender's ways to compute a case. The fastest of them counts.

The frameworks are imported where they are used, so that each has threads only in its own process.
"""

import functools
import os
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import red
from bench.cases import Case
from bench.families import FAMILY_PEERS, FamilyCase
from bench.feature_cases import SortCase
from bench.feature_contenders import FEATURE_CONTENDERS
from bench.fused import FusedCase
from bench.layer_cases import LayerCase
from bench.layer_contenders import LAYER_CONTENDERS
from bench.support.reduction import DTYPES
from bench.view_cases import VIEW_CONTENDERS, ViewCase
from bench.ways import (
    Call,
    Way,
    checked,
    compile_with_torch,
    from_torch,
    jit,
    open_onnx_session,
    plain_read,
    to_torch,
)

AnyCase = Case | FamilyCase | FusedCase | LayerCase | SortCase | ViewCase


def _get_dtype(case: Case) -> dict[str, Any]:
    return {"dtype": DTYPES[case.result_dtype]} if case.result_dtype else {}


def _get_axis(case: Case) -> Any:
    return case.axes[0] if case.kind.startswith("arg") else case.axes


def _red(case: Case, _folder: Path, flags: str) -> list[Way]:
    os.environ["RED_CPU_OPTIONS"] = flags
    function = getattr(red, case.kind)
    return [checked(functools.partial(function, case.data(), _get_axis(case), **_get_dtype(case)))]


def _red_avx2(case: Case, folder: Path, flags: str) -> list[Way]:
    """No way, unless it differs from `red`."""
    has_more = "avx512f" in Path("/proc/cpuinfo").read_text()
    return _red(case, folder, f"cpu=x86-64-v3 {flags}") if has_more and "cpu=" not in flags else []


@functools.lru_cache(maxsize=1)
def _compile(source: str, flags: str) -> red.Function:
    return red.compile(source, options=flags).f


def _module(case: Case, _folder: Path, flags: str, dynamic: bool) -> list[Way]:
    reduction = case.reduction(dynamic)
    call = functools.partial(_compile(reduction.function("f"), flags), case.data())
    return [checked(call, lambda result: result.view(DTYPES[reduction.result_dtype]))]


def _numpy(case: Case, _folder: Path, _flags: str) -> list[Way]:
    x, axes = case.data(), case.axes

    def sum_sq() -> Any:
        wide = x.astype(np.float32) if case.dtype == "bf16" else x
        labels = string.ascii_lowercase[: x.ndim]
        kept = "".join(label for axis, label in enumerate(labels) if axis not in axes)
        return np.einsum(f"{labels},{labels}->{kept}", wide, wide, **_get_dtype(case))

    def logsumexp() -> Any:
        top = x.max(axes, keepdims=True)
        shifted = x - top
        return np.log(np.exp(shifted, out=shifted).sum(axes)) + top.squeeze(axes)

    if case.kind in ("sum_sq", "logsumexp"):
        return [checked(sum_sq if case.kind == "sum_sq" else logsumexp)]
    return [checked(functools.partial(getattr(x, case.kind), _get_axis(case), **_get_dtype(case)))]


def _torch(case: Case, _folder: Path, _flags: str) -> list[Way]:
    import torch

    x, axes = to_torch(case.data()), case.axes
    dtype = {"i32": torch.int32, "f32": torch.float32, None: None}[case.result_dtype]
    extreme = x.max if case.kind.endswith("max") else x.min
    special: dict[str, list[Call]] = {
        "sum": [lambda: x.sum(axes, dtype=dtype)],
        "mean": [lambda: x.mean(axes, dtype=dtype)],
        "var": [lambda: x.to(dtype or x.dtype).var(axes, correction=0)],
        "sum_sq": [
            lambda: (x * x).sum(axes),
            lambda: torch.linalg.vector_norm(x, dim=axes).square(),
        ],
        "min": [lambda: x.amin(axes)],
        "max": [lambda: x.amax(axes)],
        "argmin": [lambda: x.argmin(axes[0]), lambda: extreme(axes[0]).indices],
        "argmax": [lambda: x.argmax(axes[0]), lambda: extreme(axes[0]).indices],
    }
    calls = special.get(case.kind, [lambda: getattr(x, case.kind)(axes)])
    return [checked(call, from_torch) for call in calls]


def _jax(case: Case, _folder: Path, _flags: str) -> list[Way]:
    import jax

    def reduce(x: Any) -> Any:
        x = x.T if case.transposed else x
        if case.kind == "sum_sq":
            return (x * x).sum(case.axes, **_get_dtype(case))
        if case.kind == "logsumexp":
            return jax.nn.logsumexp(x, case.axes)
        return getattr(x, case.kind)(_get_axis(case), **_get_dtype(case))

    return jit(reduce, [case.data().T if case.transposed else case.data()])


_ONNX_OPS = {
    **{kind: f"Reduce{kind.title()}" for kind in ("sum", "prod", "min", "max", "mean", "l1", "l2")},
    **{"sum_sq": "ReduceSumSquare", "logsumexp": "ReduceLogSumExp", "argmin": "ArgMin"},
    **{"argmax": "ArgMax", "any": "ReduceMax", "all": "ReduceMin"},
}


def _onnxruntime(case: Case, _folder: Path, _flags: str) -> list[Way]:
    """No way, if it cannot take the case's type."""
    import onnx.helper as helper

    x, axes = case.data(), case.axes
    if case.transposed:
        # It takes no views, but for one kept axis this is the same.
        x, axes = x.T, tuple(x.ndim - 1 - axis for axis in axes)
    if case.dtype == "bf16":
        return []
    element = helper.np_dtype_to_tensor_dtype
    wide = element(DTYPES[case.result_dtype or case.dtype])
    nodes = [
        helper.make_node("Constant", [], ["axes"], value_ints=axes),
        helper.make_node("Cast", ["x"], ["terms"], to=wide),
    ]
    if case.kind == "var":
        nodes += [
            helper.make_node("ReduceMean", ["terms", "axes"], ["mean"]),
            helper.make_node("Sub", ["terms", "mean"], ["gap"]),
            helper.make_node("Mul", ["gap", "gap"], ["square"]),
            helper.make_node("ReduceMean", ["square", "axes"], ["y"], keepdims=0),
        ]
    elif case.kind.startswith("arg"):
        nodes[0] = helper.make_node(
            _ONNX_OPS[case.kind], ["terms"], ["y"], axis=axes[0], keepdims=0
        )
        nodes.reverse()
    else:
        nodes.append(helper.make_node(_ONNX_OPS[case.kind], ["terms", "axes"], ["y"], keepdims=0))
    call = open_onnx_session(nodes, x, ["y"])
    return [Way(call, lambda: call()[0])] if call else []


def _fused(case: FusedCase, _folder: Path, flags: str) -> list[Way]:
    return [checked(functools.partial(red.compile(case.source(), options=flags).f, *case.data()))]


def _torch_compile(case: FusedCase, _folder: Path, _flags: str) -> list[Way]:
    import torch

    return compile_with_torch(functools.partial(case.compute, torch), case.data())


def _jax_jit(case: FusedCase, _folder: Path, _flags: str) -> list[Way]:
    import jax

    return jit(functools.partial(case.compute, jax.numpy), case.data())


# In each table, the first is the one that the ratios are about.
FOR_CASES = ("red", "avx2", "static", "dynamic", "torch", "numpy", "jax", "ort", "read")
FOR_FUSED_CASES = ("fused", "torch.compile", "jax.jit", "read")
FOR_SORT_CASES = ("sort", "torch.sort", "numpy.sort", "jax.sort", "ort.sort")
FOR_VIEW_CASES = tuple(VIEW_CONTENDERS)
FOR_LAYER_CASES = ("layer", "torch.layer", "compile.layer", "jax.layer", "ort.layer", "copy")
PEERS = (
    "torch",
    "numpy",
    "jax",
    "ort",
    "xarray",
    "torch.compile",
    "jax.jit",
    *FOR_SORT_CASES[1:],
    *FOR_VIEW_CASES[1:],
    *FOR_LAYER_CASES[1:-1],
    *sorted({peer for peers in FAMILY_PEERS.values() for peer in peers} - {*FOR_CASES}),
)

CONTENDERS: dict[str, Callable[[Any, Path, str], list[Way]]] = {
    "red": _red,
    "avx2": _red_avx2,
    "static": functools.partial(_module, dynamic=False),
    "dynamic": functools.partial(_module, dynamic=True),
    "torch": _torch,
    "numpy": _numpy,
    "jax": _jax,
    "ort": _onnxruntime,
    "fused": _fused,
    "torch.compile": _torch_compile,
    "jax.jit": _jax_jit,
    "read": plain_read,
    **FEATURE_CONTENDERS,
    **LAYER_CONTENDERS,
    **VIEW_CONTENDERS,
}
