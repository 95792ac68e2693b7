"""Quantized and packed reductions, gradients and sorts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cases import LARGE_BYTES, Case
from bench.support.packing import NCHW8C, NCHW16C, NHWC4, Packing
from bench.support.reduction import DTYPES

SCALE, ZERO_POINT = 0.05, 3


@dataclass(frozen=True)
class QuantizedCase(Case):
    """The result has the input's zero point, and `out_scale`."""

    out_scale: float = SCALE

    @property
    def result_bytes(self) -> int:
        return self.input_bytes // math.prod(self.shape[axis] for axis in self.axes)

    def reference(self) -> NDArray[Any]:
        x = self.data()
        count = math.prod(self.shape[axis] for axis in self.axes) if self.kind == "sum" else 1
        steps = (getattr(x, self.kind)(self.axes) - float(count * ZERO_POINT)) * (
            SCALE / self.out_scale
        )
        return np.asarray(np.clip(steps + ZERO_POINT, np.iinfo(x.dtype).min, np.iinfo(x.dtype).max))

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        return result.shape == reference.shape and bool(abs(result - reference).max() <= 0.5001)


@dataclass(frozen=True)
class PackedCase(Case):
    """`shape` is the logical one, and the result is plain."""

    packing: Packing = NHWC4

    @property
    def input_bytes(self) -> int:
        return (
            math.prod(n or 0 for n in self.packing.shape(self.shape)) * DTYPES[self.dtype].itemsize
        )

    def source(self) -> str:
        reduction = self.reduction()
        x, y = reduction.input_type, reduction.result_type
        packed = f"tensor<{'x'.join(map(str, self.packing.shape(self.shape)))}x{self.dtype}>"
        return f"""func.func @f(%packed: {packed}) -> {y} {{
            %empty = tensor.empty() : {x}
            %x = linalg.unpack %packed {self.packing} into %empty : {packed} -> {x}
            %y = {reduction.op("%x")}
            return %y : {y} }}"""


@dataclass(frozen=True)
class GradientCase(Case):
    """The bytes of x count, as those of the gradient that is written."""

    def gradient(self) -> NDArray[Any]:
        kept = [extent for axis, extent in enumerate(self.shape) if axis not in self.axes]
        return np.random.default_rng(0).random(kept, np.float32).astype(DTYPES[self.dtype])

    def reference(self) -> NDArray[Any]:
        count = math.prod(self.shape[axis] for axis in self.axes) if self.kind == "mean" else 1
        dy = self.gradient().astype(np.float32) / count
        return np.broadcast_to(np.expand_dims(dy, self.axes), self.shape)


@dataclass(frozen=True)
class SortCase:
    """Along the last axis. Without `k` an ascending argsort, and with it the largest values."""

    dtype: str
    shape: tuple[int, ...]
    k: int | None = None
    order: str = "random"

    @property
    def name(self) -> str:
        op = "argsort" if self.k is None else f"top-{self.k}"
        return f"{op} {self.dtype} {'x'.join(map(str, self.shape))} {self.order}"

    @property
    def input_bytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].itemsize

    @property
    def is_large(self) -> bool:
        return self.input_bytes >= LARGE_BYTES

    def data(self) -> NDArray[Any]:
        x = Case("", "max", self.dtype, self.shape, (), transposed=False).data()
        length = self.shape[-1]
        if self.order == "ascending":
            x.sort()
        elif self.order == "sorted but 1%":
            x[..., : length - length // 100].sort()
        elif self.order == "4 runs":
            x.reshape(-1, length // 4).sort()
        elif self.order == "4 equal runs":
            x = np.tile(np.sort(x[..., : length // 4]), 4)
        return x

    def reference(self) -> NDArray[Any]:
        x = self.data()
        return x.argsort(kind="stable") if self.k is None else np.sort(x)[..., : -self.k - 1 : -1]

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        return bool(np.array_equal(result, reference))


QUANTIZED_CASES = [
    QuantizedCase(f"{kind} {dtype} {name}", kind, dtype, shape, axes, False, out_scale)
    for kind, dtype, out_scale in (("mean", "i8", SCALE), ("sum", "u8", 400.0), ("max", "u8", 0.1))
    for name, shape, axes in (
        ("rows", (16384, 4096), (1,)),
        ("columns", (16384, 4096), (0,)),
        ("pool-nhwc", (1024, 7, 7, 1280), (1, 2)),
    )
]


def _packed(layout: str, packing: Packing, dtype: str, channels: int, reduced: str) -> PackedCase:
    names = "NHWC" if packing == NHWC4 else "NCHW"
    sizes = {"N": 96 if dtype == "f32" else 192, "C": channels, "H": 56, "W": 56}
    shape, axes = tuple(map(sizes.__getitem__, names)), tuple(map(names.index, reduced))
    name = f"{layout} {dtype} C={channels} over {reduced}"
    return PackedCase(name, "mean", dtype, shape, axes, False, packing)


PACKED_CASES = [
    _packed(layout, packing, dtype, channels, reduced)
    for layout, packing in (("NHWC4", NHWC4), ("nChw8c", NCHW8C), ("nChw16c", NCHW16C))
    for dtype, channels in (("f32", 64), ("f16", 64), ("f32", 61), ("f16", 61))
    for reduced in ("HW", "WC", "C")
]

GRADIENT_CASES = [
    GradientCase(f"{kind} {dtype} {name}", kind, dtype, shape, axes, False)
    for kind in ("sum", "mean")
    for name, dtype, shape, axes in (
        ("rows", "f32", (32768, 768), (1,)),
        ("rows", "f16", (65536, 768), (1,)),
        ("columns", "f32", (16384, 1024), (0,)),
        ("pool-nchw", "f32", (256, 2048, 7, 7), (2, 3)),
        ("pixels", "f32", (8294400, 3), (1,)),
    )
]

SORT_CASES = [
    SortCase("f32", (128, 128256), 50),
    SortCase("f32", (2097152, 8), 2),
    SortCase("f32", (128, 128256), 50, "ascending"),
    *(SortCase(dtype, shape) for shape in ((4096, 1024), (4194304,)) for dtype in ("f32", "i32")),
    *(
        SortCase("f32", shape, order=order)
        for order in ("ascending", "sorted but 1%", "4 runs", "4 equal runs")
        for shape in ((4096, 1024), (4194304,))
    ),
    *(SortCase("f64", ((1 << 20) // length, length)) for length in (200, 1000)),
    *(SortCase("u8", shape) for shape in ((4096, 1024), (4194304,))),
]
