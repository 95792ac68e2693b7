"""The layouts of `linalg.pack`, in NumPy."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.support.reduction import Sizes


@dataclass(frozen=True)
class Packing:
    axes: tuple[int, ...]
    tiles: tuple[int, ...]
    order: tuple[int, ...] | None = None

    def __str__(self) -> str:
        order = f"outer_dims_perm = {list(self.order)} " if self.order else ""
        return f"{order}inner_dims_pos = {list(self.axes)} inner_tiles = {list(self.tiles)}"

    def shape(self, plain: Sizes) -> Sizes:
        outer = list(plain)
        for axis, tile in zip(self.axes, self.tiles, strict=True):
            outer[axis] = None if (extent := plain[axis]) is None else -(-extent // tile)
        return (*(outer[axis] for axis in self.order or range(len(plain))), *self.tiles)

    def pack(self, x: NDArray[Any], padding: float) -> NDArray[Any]:
        rank = x.ndim
        for axis, tile in zip(self.axes, self.tiles, strict=True):
            blocks = -(-x.shape[axis] // tile)
            padded = np.full(
                (*x.shape[:axis], blocks * tile, *x.shape[axis + 1 :]), padding, x.dtype
            )
            padded[tuple(map(slice, x.shape))] = x
            x = np.moveaxis(
                padded.reshape(*x.shape[:axis], blocks, tile, *x.shape[axis + 1 :]), axis + 1, -1
            )
        return x.transpose(*(self.order or range(rank)), *range(rank, x.ndim)).copy()

    def unpack(
        self, packed: NDArray[Any], shape: tuple[int, ...]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The plain array, and the padding."""
        numbers = self.pack(np.arange(math.prod(shape)).reshape(shape), -1)
        x = np.empty(math.prod(shape), packed.dtype)
        x[numbers[numbers >= 0]] = packed[numbers >= 0]
        return x.reshape(shape), packed[numbers < 0]


# The logical shape is NCHW for all but the first, which is NHWC.
NHWC4 = Packing((3,), (4,))
NCHW8C = Packing((1,), (8,))
NCHW16C = Packing((1,), (16,))
