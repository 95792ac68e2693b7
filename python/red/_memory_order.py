"""Finds the axis along which an array's elements adjoin, for kernels that want it last."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# Takes an array, one of its axes and the place for that axis, and gives a view.
MoveAxis = Callable[[Any, int, int], Any]


def find_fastest_axis(x: Any) -> tuple[int, MoveAxis] | None:
    """The fastest axis of a NumPy array or a tensor, and how to move it. None if it is the last.

    Such arrays are common: the values of a data frame, and PyTorch's channels-last images.
    """
    move: MoveAxis
    if type(x) is np.ndarray and not x.flags.c_contiguous:
        strides, move = x.strides, np.moveaxis
    elif (torch := sys.modules.get("torch")) and type(x) is torch.Tensor:
        if x.layout != torch.strided or x.is_nested or x.is_contiguous():
            return None
        strides, move = x.stride(), torch.movedim
    else:
        return None
    moving = [axis for axis, stride in enumerate(strides) if stride and x.shape[axis] > 1]
    fastest = min(reversed(moving), key=lambda axis: abs(strides[axis]), default=None)
    return None if fastest is None or fastest == moving[-1] else (fastest, move)
