"""The contenders for the cases of feature_cases.py."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import red
from bench.feature_cases import SCALE, ZERO_POINT, GradientCase, PackedCase, QuantizedCase, SortCase
from bench.support.reduction import DTYPES
from bench.ways import Way, checked, jit, load_baselines, open_onnx_session


def _quantized(case: QuantizedCase, _folder: Path, flags: str) -> list[Way]:
    os.environ["RED_CPU_OPTIONS"] = flags
    options = {"scale": SCALE, "zero_point": ZERO_POINT, "out_scale": case.out_scale}
    return [checked(functools.partial(getattr(red, case.kind), case.data(), case.axes, **options))]


def _packed(case: PackedCase, _folder: Path, flags: str) -> list[Way]:
    function = red.compile(case.source(), options=flags).f
    return [checked(functools.partial(function, case.packing.pack(case.data(), np.nan)))]


def _gradient(case: GradientCase, _folder: Path, flags: str) -> list[Way]:
    os.environ["RED_CPU_OPTIONS"] = flags
    x, out = (np.ones(case.shape, DTYPES[case.dtype]) for _ in range(2))
    dy = case.gradient()
    return [checked(lambda: red.reduce_grad(case.kind, x, dy, case.axes, out=out))]


def _plain_write(case: GradientCase, folder: Path, _flags: str) -> list[Way]:
    data = np.ones(case.input_bytes + case.result_bytes, np.uint8)
    write = functools.partial(
        load_baselines(folder).plainWrite, data.ctypes.data_as(ctypes.c_void_p)
    )
    return [
        Way(functools.partial(write, *map(ctypes.c_int64, (data.size, tasks, by_memset))), None)
        for tasks in (1, 32)
        for by_memset in (0, 1)
    ]


def _values(call: Callable[[], Any]) -> list[Way]:
    """A topk is checked by its values, since some peers take any of equal ones."""
    return [Way(call, lambda: np.asarray(call()[0]))]


def _sort(case: SortCase, _folder: Path, flags: str) -> list[Way]:
    os.environ["RED_CPU_OPTIONS"] = flags
    x, k = case.data(), case.k
    return [checked(lambda: red.argsort(x))] if k is None else _values(lambda: red.topk(x, k))


def _torch_sort(case: SortCase, _folder: Path, _flags: str) -> list[Way]:
    import torch

    x, k = torch.from_numpy(case.data()), case.k
    return [checked(lambda: x.argsort(stable=True))] if k is None else _values(lambda: x.topk(k))


def _numpy_sort(case: SortCase, _folder: Path, _flags: str) -> list[Way]:
    x = case.data()
    return [checked(lambda: x.argsort(kind="stable"))] if case.k is None else []


def _jax_sort(case: SortCase, _folder: Path, _flags: str) -> list[Way]:
    import jax

    if case.k is None:
        return []
    return _values(jit(lambda x: tuple(jax.lax.top_k(x, case.k)), [case.data()])[0].call)


def _onnx_sort(case: SortCase, _folder: Path, _flags: str) -> list[Way]:
    import onnx.helper as helper

    if case.k is None:
        return []
    nodes = [
        helper.make_node("Constant", [], ["k"], value_ints=[case.k]),
        helper.make_node("TopK", ["x", "k"], ["values", "positions"]),
    ]
    call = open_onnx_session(nodes, case.data(), ["values", "positions"])
    return _values(call) if call else []


FEATURE_CONTENDERS: dict[str, Callable[[Any, Path, str], list[Way]]] = {
    "quantized": _quantized,
    "packed": _packed,
    "gradient": _gradient,
    "write": _plain_write,
    "sort": _sort,
    "torch.sort": _torch_sort,
    "numpy.sort": _numpy_sort,
    "jax.sort": _jax_sort,
    "ort.sort": _onnx_sort,
}
