"""Views and tiny calls as people write them in NumPy, beside NumPy and PyTorch."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import red
from bench.cases import LARGE_BYTES, Case
from bench.support.reduction import DTYPES
from bench.ways import Way, checked, from_torch, to_torch


@dataclass(frozen=True)
class ViewCase:
    name: str
    kind: str
    dtype: str
    # Of the array that is viewed.
    shape: tuple[int, ...]
    index: Any = ...
    axis: Any = None
    has_strided_out: bool = False

    @property
    def input_bytes(self) -> int:
        return int(np.broadcast_to(np.empty((), DTYPES[self.dtype]), self.shape)[self.index].nbytes)

    @property
    def is_large(self) -> bool:
        return self.input_bytes >= LARGE_BYTES

    def data(self) -> NDArray[Any]:
        if self.dtype == "i1":
            return np.random.default_rng(0).random(self.shape, np.float32) < 0.5
        x = Case("", self.kind, self.dtype, self.shape, (), transposed=False).data()
        return np.asarray(x[self.index])

    def reference(self) -> NDArray[Any]:
        return np.asarray(getattr(self.data().astype(np.float64), self.kind)(self.axis))

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        slack = 0 if "max" in self.kind else 1e-3
        return result.shape == reference.shape and np.allclose(result, reference, slack, slack)

    def get_options(self) -> dict[str, Any]:
        if not self.has_strided_out:
            return {}
        return {"out": np.empty(2 * self.reference().size, DTYPES[self.dtype])[::2]}


def _red(case: ViewCase, _folder: Path, flags: str) -> list[Way]:
    os.environ["RED_CPU_OPTIONS"] = flags
    function = getattr(red, case.kind)
    return [checked(functools.partial(function, case.data(), case.axis, **case.get_options()))]


def _numpy(case: ViewCase, _folder: Path, _flags: str) -> list[Way]:
    method = getattr(case.data(), case.kind)
    return [checked(functools.partial(method, case.axis, **case.get_options()))]


def _torch(case: ViewCase, _folder: Path, _flags: str) -> list[Way]:
    """No way for booleans, of which it finds no position, or with `out`."""
    if case.dtype == "i1" or case.has_strided_out:
        return []
    method = getattr(to_torch(case.data()), "amax" if case.kind == "max" else case.kind)
    axes = [] if case.axis is None else [int(case.axis)]
    return [checked(functools.partial(method, *axes), from_torch)]


VIEW_CONTENDERS: dict[str, Callable[[Any, Path, str], list[Way]]] = {
    "view": _red,
    "torch.view": _torch,
    "numpy.view": _numpy,
}

VIEW_CASES = [
    *(
        ViewCase(f"{kind} of x[:, :{width}]", kind, "f32", (1_000_000, 16), np.s_[:, :width])
        for kind, width in (("argmax", 5), ("argmax", 15), ("sum", 5))
    ),
    ViewCase("max of a u8 image[..., 1]", "max", "u8", (2160, 3840, 3), np.s_[..., 1]),
    *(
        ViewCase(f"argmax of {rows} bool rows of {length}", "argmax", "i1", (rows, length), axis=1)
        for rows, length in ((160_000, 100), (16_000, 1000), (160, 100_000))
    ),
    ViewCase("tiny sum, empty", "sum", "f32", (0, 5), axis=0),
    ViewCase("tiny sum, strided out", "sum", "f32", (4, 5), axis=1, has_strided_out=True),
    ViewCase("tiny sum, np.int64 axis", "sum", "f32", (4, 5), axis=np.int64(1)),
]
