"""`torch.topk` and `torch.argsort`."""

import operator
from typing import Any

import torch

from red.torch import _ops
from red.torch._calls import call
from red.torch._documentation import described
from red.torch._layout import order_axes, undo_order
from red.torch._rules import check_k, check_tensor, drop_none, fill, name_pair, resolve_dim
from red.torch._support import needs_pytorch

_INTEGERS = (int, torch.SymInt)


def _topk(x: Any, k: int, dim: int, largest: bool, out: Any) -> Any:
    if needs_pytorch(x):
        return torch.topk(x, k, dim, largest, **drop_none(out=out))
    check_tensor(x)
    axis, slices = resolve_dim(x, dim), x if x.ndim else x[None]
    # `operator.index` would tie a trace to the present value of a symbolic k.
    k = k if isinstance(k, _INTEGERS) else operator.index(k)
    check_k(slices, k, axis)
    values, positions = _ops.topk(slices, k if x.ndim else 1, axis, largest, torch.int64)
    return fill(out, (values, positions) if x.ndim else (values[0], positions[0]))


@described
def topk(
    input: torch.Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Any = None,
) -> torch.return_types.topk:
    """`torch.topk`. It is always sorted, and of equal elements the first come first.

    Example:
        >>> red.torch.topk(torch.tensor([2, 9, 4]), 2).indices
        tensor([1, 2])
    """
    return name_pair(torch.return_types.topk, call(_topk, ("topk", k, dim, largest, out), input))


def _argsort(x: Any, dim: int, descending: bool, stable: bool) -> Any:
    if needs_pytorch(x):
        return torch.argsort(x, dim=dim, descending=descending, **drop_none(stable=stable or None))
    check_tensor(x)
    slices = x.detach() if x.ndim else x.detach()[None]
    axis = resolve_dim(x, dim)
    if order := order_axes(x):
        axis = order.index(axis + x.ndim) - x.ndim
        return undo_order(_ops.argsort(slices.permute(order), axis, descending, torch.int64), order)
    positions = _ops.argsort(slices, axis, descending, torch.int64)
    return positions if x.ndim else positions[0]


@described
def argsort(
    input: torch.Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> torch.Tensor:
    """`torch.argsort`. It is always stable.

    Example:
        >>> red.torch.argsort(torch.tensor([2, 9, 4]))
        tensor([0, 2, 1])
    """
    return call(_argsort, ("argsort", dim, descending, stable), input)
