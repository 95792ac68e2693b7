"""The scans of `torch`, and a linear recurrence."""

from typing import Any

import torch

from red.torch import _formulas, _scan_ops
from red.torch._calls import call
from red.torch._documentation import described
from red.torch._rules import check_tensor, convert, drop_none, fill, require_floats, resolve_dim
from red.torch._support import follow_autocast, needs_pytorch

_KINDS = {"cumsum": "sum", "cumprod": "prod", "logcumsumexp": "logsumexp"}


def _scan(x: Any, name: str, dim: int, dtype: Any, out: Any) -> Any:
    if needs_pytorch(x, out, dtype=dtype):
        return getattr(torch, name)(x, dim, **drop_none(dtype=dtype, out=out))
    check_tensor(x)
    axis = resolve_dim(x, dim)
    if name == "logcumsumexp":
        require_floats(name, x.dtype, NotImplementedError)
    elif dtype is None and out is not None:
        dtype = out.dtype
    x = x if dtype else follow_autocast(name, x)
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    y = _scan_ops.scan(convert(x if x.ndim else x[None], dtype), _KINDS[name], axis, False, dtype)
    return fill(out, y if x.ndim else y[0])


@described
def cumsum(input: torch.Tensor, dim: int, *, dtype: Any = None, out: Any = None) -> torch.Tensor:
    """`torch.cumsum`.

    Example:
        >>> red.torch.cumsum(torch.tensor([3, 1, 4]), 0)
        tensor([3, 4, 8])
    """
    return call(_scan, ("cumsum", "cumsum", dim, dtype, out), input)


@described
def cumprod(input: torch.Tensor, dim: int, *, dtype: Any = None, out: Any = None) -> torch.Tensor:
    """`torch.cumprod`.

    Example:
        >>> red.torch.cumprod(torch.tensor([3, 2, 4]), 0)
        tensor([ 3,  6, 24])
    """
    return call(_scan, ("cumprod", "cumprod", dim, dtype, out), input)


@described
def logcumsumexp(input: torch.Tensor, dim: int, *, out: Any = None) -> torch.Tensor:
    """`torch.logcumsumexp`.

    Example:
        >>> red.torch.logcumsumexp(torch.zeros(2), 0)
        tensor([0.0000, 0.6931])
    """
    return call(_scan, ("logcumsumexp", "logcumsumexp", dim, None, out), input)


def _to_tensor(x: Any, like: Any) -> Any:
    """A number gets all the digits that the arithmetic on `like` has."""
    if isinstance(x, torch.Tensor):
        return x
    dtype = _formulas.get_working_type(like) if like.is_floating_point() else like.dtype
    return torch.full((), x, dtype=dtype, device=like.device)


def _find_type(b: Any, *others: Any) -> Any:
    """The type that PyTorch would give the sum of all those."""
    total = b.new_zeros((1,) * min(b.ndim, 1))
    for x in others:
        total = total + (x.new_zeros((1,) * min(x.ndim, 1)) if isinstance(x, torch.Tensor) else x)
    return torch.int64 if total.dtype == torch.bool else total.dtype


@described
def linear_recurrence(
    a: torch.Tensor | float,
    b: torch.Tensor,
    dim: int = -1,
    *,
    initial: torch.Tensor | float = 0,
    reverse: bool = False,
) -> torch.Tensor:
    """h[t] = a[t] * h[t - 1] + b[t], as `red.linear_recurrence` has it. PyTorch has no such op.

    Example:
        >>> red.torch.linear_recurrence(0.5, torch.tensor([8.0, 0.0, 1.0]))
        tensor([8., 4., 3.])
    """
    check_tensor(b)
    b = b.to(_find_type(b, a, initial))
    factors = _to_tensor(a, b)
    b = b.expand(torch.broadcast_shapes(factors.shape, b.shape))
    if not b.ndim:
        raise RuntimeError("expected a dimension for the recurrence, found scalars")
    axis, start = resolve_dim(b, dim), None
    if isinstance(initial, torch.Tensor) or initial != 0:
        start = _to_tensor(initial, b)
        if start.ndim < b.ndim:
            start = start[(None,) * (b.ndim - 1 - start.ndim)].unsqueeze(axis)
        # This raises unless `initial` has one state for each slice.
        start.expand(_formulas.get_reduced_shape(b.shape, [axis], True))
    run = _formulas.recurrence if needs_pytorch(b, factors, start) else _scan_ops.recurrence
    return run(b, factors, start, axis, bool(reverse))
