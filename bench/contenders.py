"""Each contender's ways to compute a case. The fastest of them counts."""

import ctypes
import functools
import itertools
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cases import Case
from red_harness import DTYPES, Library, Toolchain

Call = Callable[[], Any]


@dataclass
class Way:
    call: Call
    # Gives the result to check, if there is one.
    result: Callable[[], NDArray[Any]] | None


def _red(case: Case, folder: Path, flags: str, dynamic: bool) -> list[Way]:
    reduction = case.reduction(dynamic)
    path = folder / f"{case.name}-{'dynamic' if dynamic else 'static'}.so"
    Toolchain.find().build(reduction.function("f"), path, [f"--red-to-cpu={flags}"])
    function, x = Library(path).reduction("f", reduction), case.data()
    return [Way(function.bind(x), lambda: function(x))]


def _numpy(case: Case, _folder: Path, _flags: str) -> list[Way]:
    x, axes = case.data(), case.axes
    dtype = DTYPES[case.result_dtype] if case.result_dtype else None

    def sum_sq() -> Any:
        wide = x.astype(np.float32) if case.dtype == "bf16" else x
        labels = string.ascii_lowercase[: x.ndim]
        kept = "".join(label for axis, label in enumerate(labels) if axis not in axes)
        return np.einsum(f"{labels},{labels}->{kept}", wide, wide, dtype=dtype)

    def logsumexp() -> Any:
        top = x.max(axes, keepdims=True)
        shifted = x - top
        return np.log(np.exp(shifted, out=shifted).sum(axes)) + top.squeeze(axes)

    call: Call
    if case.kind in ("sum_sq", "logsumexp"):
        call = sum_sq if case.kind == "sum_sq" else logsumexp
    elif case.kind.startswith("arg"):
        call = functools.partial(getattr(x, case.kind), axes[0])
    else:
        call = functools.partial(getattr(x, case.kind), axes, **({"dtype": dtype} if dtype else {}))
    return [Way(call, lambda: np.asarray(call()))]


def _torch(case: Case, _folder: Path, _flags: str) -> list[Way]:
    # Imported here so that its threads exist only in its own process.
    import torch

    data, axes = case.data(), case.axes
    if case.dtype == "bf16":
        x = torch.from_numpy(data.view(np.int16)).view(torch.bfloat16)
    else:
        x = torch.from_numpy(data)
    dtype = {"i32": torch.int32, "f32": torch.float32, None: None}[case.result_dtype]
    extreme = x.max if case.kind.endswith("max") else x.min
    special: dict[str, list[Call]] = {
        "sum": [lambda: x.sum(axes, dtype=dtype)],
        "mean": [lambda: x.mean(axes, dtype=dtype)],
        "var": [lambda: x.var(axes, correction=0)],
        "sum_sq": [
            lambda: (x * x).sum(axes),
            lambda: torch.linalg.vector_norm(x, dim=axes).square(),
        ],
        "min": [lambda: x.amin(axes)],
        "max": [lambda: x.amax(axes)],
        "argmin": [lambda: x.argmin(axes[0]), lambda: extreme(axes[0]).indices],
        "argmax": [lambda: x.argmax(axes[0]), lambda: extreme(axes[0]).indices],
    }

    def to_numpy(call: Call) -> NDArray[Any]:
        result = call()
        return np.asarray(result.double() if result.is_floating_point() else result)

    calls = special.get(case.kind, [lambda: getattr(x, case.kind)(axes)])
    return [Way(call, functools.partial(to_numpy, call)) for call in calls]


@functools.cache
def _build_plain_read(folder: Path) -> Any:
    source = Path(__file__).with_name("plain_read.c")
    path = folder / "plain_read.so"
    flags = ["-O3", "-march=native", f"-I{source.parents[1] / 'include'}"]
    Toolchain.find().link([*flags, source], path)
    read = ctypes.CDLL(str(path)).plainRead
    read.restype = None
    return read


def _plain_read(case: Case, folder: Path, _flags: str) -> list[Way]:
    size, line = case.input_bytes + case.result_bytes, 64
    data = np.full(size + line, 1, np.uint8)
    aligned = data[-data.ctypes.data % line :].ctypes.data_as(ctypes.c_void_p)
    tasks_per_thread = (1, 32) if case.is_large else (0, 1)
    return [
        Way(
            functools.partial(
                _build_plain_read(folder), aligned, *map(ctypes.c_int64, (size, *way))
            ),
            None,
        )
        for way in itertools.product(tasks_per_thread, (1, 2, 4, 8), (0, 1))
    ]


CONTENDERS: dict[str, Callable[[Case, Path, str], list[Way]]] = {
    "red": functools.partial(_red, dynamic=False),
    "dynamic": functools.partial(_red, dynamic=True),
    "torch": _torch,
    "numpy": _numpy,
    "read": _plain_read,
}
