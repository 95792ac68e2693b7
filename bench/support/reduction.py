"""One reduction, and the MLIR function that computes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

# A `u` type is the signless one under the `unsigned` clause.
DTYPES: dict[str, np.dtype[Any]] = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "i1": np.dtype(np.bool_),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}

# None is dynamic.
Sizes = tuple[int | None, ...]


def _spell(size: int | None) -> str:
    return "?" if size is None else str(size)


def _signless(dtype: str) -> str:
    return dtype.replace("u", "i")


def _shaped(shape: Sequence[int | None], dtype: str) -> str:
    return "x".join([*map(_spell, shape), _signless(dtype)])


@dataclass(frozen=True)
class Reduction:
    """`kind` is one of `red.reduce`, or "argmin" or "argmax"."""

    kind: str
    dtype: str
    shape: Sizes
    axes: tuple[int, ...] | None = None
    # By default the input's type, or what the kind calls for.
    result: str | None = None
    keepdim: bool = False
    acc: str | None = None
    ignore_nan: bool = False
    correction: float | None = None
    last_tie: bool = False
    # If set, the input is a strided memref with a dynamic offset.
    strides: Sizes | None = None

    @property
    def finds_position(self) -> bool:
        return self.kind in ("argmin", "argmax")

    @property
    def result_dtype(self) -> str:
        if self.result is not None:
            return self.result
        if self.finds_position:
            return "i64"
        return "i1" if self.kind in ("any", "all") else self.dtype

    @property
    def reduced_axes(self) -> list[int]:
        rank = len(self.shape)
        return list(range(rank)) if self.axes is None else sorted(a % rank for a in self.axes)

    def result_shape(self, shape: Sequence[int | None]) -> Sizes:
        reduced = self.reduced_axes
        return tuple(
            1 if axis in reduced else extent
            for axis, extent in enumerate(shape)
            if self.keepdim or axis not in reduced
        )

    def op(self, operand: str) -> str:
        words = [
            f"red.argreduce {self.kind[3:]}" if self.finds_position else f"red.reduce {self.kind}",
            operand,
            self.axes is not None and f"axis = {list(self.axes)}",
            self.keepdim and "keepdim",
            self.dtype.startswith("u") and "unsigned",
            self.acc is not None and f"acc = {_signless(self.acc)}",
            self.ignore_nan and "nan = ignore",
            self.correction is not None and f"correction = {self.correction}",
            self.last_tie and "tie = last",
            f": {self.input_type} -> {self.result_type}",
        ]
        return " ".join(word for word in words if isinstance(word, str))

    @property
    def input_type(self) -> str:
        return f"tensor<{_shaped(self.shape, self.dtype)}>"

    @property
    def result_type(self) -> str:
        return f"tensor<{_shaped(self.result_shape(self.shape), self.result_dtype)}>"

    def function(self, name: str) -> str:
        argument, view = f"%x: {self.input_type}", ""
        if self.strides is not None:
            layout = f"strided<[{', '.join(map(_spell, self.strides))}], offset: ?>"
            memref = f"memref<{_shaped(self.shape, self.dtype)}, {layout}>"
            argument = f"%m: {memref}"
            view = f"  %x = bufferization.to_tensor %m restrict : {memref} to {self.input_type}\n"
        return (
            f"func.func @{name}({argument}) -> {self.result_type}"
            " attributes {llvm.emit_c_interface} {\n"
            f"{view}  %y = {self.op('%x')}\n"
            f"  return %y : {self.result_type}\n}}\n"
        )
