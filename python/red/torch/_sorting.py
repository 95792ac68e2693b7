"""`torch.topk` and `torch.argsort`."""

import operator
from typing import Any

import torch

from red.torch import _ops
from red.torch._calls import call
from red.torch._rules import check_tensor, fill, resolve_dim


def _topk(x: Any, k: int, dim: int, largest: bool, out: Any) -> Any:
    check_tensor(x)
    axis, slices = resolve_dim(x, dim), x if x.ndim else x[None]
    if not 0 <= operator.index(k) <= slices.shape[axis]:
        raise RuntimeError(f"expected k from 0 to {slices.shape[axis]}, found {k}")
    values, positions = _ops.topk(slices, k if x.ndim else 1, axis, largest, torch.int64)
    return fill(out, (values, positions) if x.ndim else (values[0], positions[0]))


def topk(
    input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None
) -> Any:
    """`torch.topk`. It is always sorted, and of equal elements the first come first."""
    return torch.return_types.topk(call(_topk, ("topk", k, dim, largest, out), input))


def _argsort(x: Any, dim: int, descending: bool) -> Any:
    check_tensor(x)
    slices = x.detach() if x.ndim else x.detach()[None]
    positions = _ops.argsort(slices, resolve_dim(x, dim), descending, torch.int64)
    return positions if x.ndim else positions[0]


def argsort(input: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    """`torch.argsort`. It is always stable."""
    return call(_argsort, ("argsort", dim, descending), input)
