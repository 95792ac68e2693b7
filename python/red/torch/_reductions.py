"""The reductions of `torch`."""

import math
from typing import Any

import torch

from red.torch import _ops
from red.torch._calls import call
from red.torch._rules import (
    Dim,
    check_tensor,
    convert,
    fill,
    require_floats,
    resolve_dim,
    resolve_dims,
)

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanmean",
    "nansum",
    "prod",
    "std",
    "sum",
    "var",
]


def _total(x: Any, kind: str, dim: Dim, keepdim: bool, dtype: Any, out: Any) -> Any:
    check_tensor(x)
    if dtype is None and out is not None:
        dtype = out.dtype
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    # As an integer, a NaN could no longer be left out.
    terms = x if kind == "nansum" else convert(x, dtype)
    return fill(out, _ops.reduce(terms, kind, resolve_dims(x, dim), keepdim, dtype, 0))


def _mean(x: Any, kind: str, dim: Dim, keepdim: bool, dtype: Any, out: Any) -> Any:
    check_tensor(x)
    require_floats(kind, dtype or x.dtype)
    return _total(x, kind, dim, keepdim, dtype, out)


def _spread(
    x: Any, kind: str, dim: Any, unbiased: Any, keepdim: bool, correction: Any, out: Any
) -> Any:
    check_tensor(x)
    require_floats(kind, x.dtype)
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    elif unbiased is not None:
        raise TypeError("expected `unbiased` or `correction`, found both")
    axes = resolve_dims(x, dim)
    if math.prod([x.shape[axis] for axis in axes]) > correction:
        return fill(out, _ops.reduce(x, kind, axes, keepdim, x.dtype, correction))
    # PyTorch then divides by 0.
    return fill(out, _ops.reduce(x, kind, axes, keepdim, x.dtype, 0) * math.inf)


def _require_elements(x: Any, kind: str, axes: list[int], error: type[Exception]) -> None:
    for axis in axes:
        if x.shape[axis] == 0:
            raise error(f"expected elements for {kind}, found none along {x.ndim + axis}")


def _extreme(x: Any, kind: str, dim: Dim, keepdim: bool, out: Any) -> Any:
    check_tensor(x)
    axes, finds_position = resolve_dims(x, dim), kind.startswith("arg")
    if finds_position and x.dtype == torch.bool:
        raise RuntimeError(f"expected numbers for {kind}, found bool")
    is_whole = dim is None or (isinstance(dim, tuple | list) and not dim)
    _require_elements(
        x, kind, axes, RuntimeError if is_whole and not finds_position else IndexError
    )
    dtype = torch.int64 if finds_position else x.dtype
    return fill(out, _ops.reduce(x, kind, axes, keepdim, dtype, 0))


def _locate_extreme(x: Any, kind: str, dim: int, keepdim: bool, out: Any) -> Any:
    check_tensor(x)
    axis = resolve_dim(x, dim)
    if not x.ndim:
        x, keepdim = x[None], False
    _require_elements(x, kind, [axis], IndexError)
    return fill(out, _ops.extreme(x, kind, axis, keepdim))


def _truth(x: Any, kind: str, dim: Dim, keepdim: bool, out: Any) -> Any:
    check_tensor(x)
    axes = resolve_dims(x, dim, none_means_all=False)
    dtype = torch.uint8 if x.dtype == torch.uint8 else torch.bool
    return fill(out, _ops.reduce(x, kind, axes, keepdim, dtype, 0))


def _count_nonzero(x: Any, dim: Dim) -> Any:
    check_tensor(x)
    return _ops.reduce(x, "count_nonzero", resolve_dims(x, dim), False, torch.int64, 0)


def _logsumexp(x: Any, dim: Dim, keepdim: bool, out: Any) -> Any:
    check_tensor(x)
    # The default type may change between calls, so its cast keeps this one from being remembered.
    x = x if x.is_floating_point() else x.to(torch.get_default_dtype())
    return fill(out, _ops.reduce(x, "logsumexp", resolve_dims(x, dim), keepdim, x.dtype, 0))


def sum(
    input: Any, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """`torch.sum`."""
    return call(_total, ("sum", "sum", dim, keepdim, dtype, out), input)


def nansum(
    input: Any, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """`torch.nansum`."""
    return call(_total, ("nansum", "nansum", dim, keepdim, dtype, out), input)


def prod(
    input: Any, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """`torch.prod`."""
    return call(_total, ("prod", "prod", dim, keepdim, dtype, out), input)


def mean(
    input: Any, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """`torch.mean`."""
    return call(_mean, ("mean", "mean", dim, keepdim, dtype, out), input)


def nanmean(
    input: Any, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Any = None
) -> Any:
    """`torch.nanmean`."""
    return call(_mean, ("nanmean", "nanmean", dim, keepdim, dtype, out), input)


def var(
    input: Any,
    dim: Dim = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Any = None,
) -> Any:
    """`torch.var`. It is stable for a large mean."""
    return call(_spread, ("var", "var", dim, unbiased, keepdim, correction, out), input)


def std(
    input: Any,
    dim: Dim = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Any = None,
) -> Any:
    """`torch.std`. It is stable for a large mean."""
    return call(_spread, ("std", "std", dim, unbiased, keepdim, correction, out), input)


def amin(input: Any, dim: Dim = (), keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.amin`. Equal elements share the gradient."""
    return call(_extreme, ("amin", "min", dim, keepdim, out), input)


def amax(input: Any, dim: Dim = (), keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.amax`. Equal elements share the gradient."""
    return call(_extreme, ("amax", "max", dim, keepdim, out), input)


def min(input: Any, dim: Any = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.min`: of everything, or the values and indices along `dim`."""
    if isinstance(dim, torch.Tensor):
        return torch.minimum(input, dim, out=out)
    if dim is None:
        return call(_extreme, ("amin", "min", None, False, out), input)
    return torch.return_types.min(call(_locate_extreme, ("min", "min", dim, keepdim, out), input))


def max(input: Any, dim: Any = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.max`: of everything, or the values and indices along `dim`."""
    if isinstance(dim, torch.Tensor):
        return torch.maximum(input, dim, out=out)
    if dim is None:
        return call(_extreme, ("amax", "max", None, False, out), input)
    return torch.return_types.max(call(_locate_extreme, ("max", "max", dim, keepdim, out), input))


def argmin(input: Any, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.argmin`. The first of equal elements wins."""
    return call(_extreme, ("argmin", "argmin", dim, keepdim, out), input)


def argmax(input: Any, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.argmax`. The first of equal elements wins."""
    return call(_extreme, ("argmax", "argmax", dim, keepdim, out), input)


def all(input: Any, dim: Dim = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.all`."""
    return call(_truth, ("all", "all", dim, keepdim, out), input)


def any(input: Any, dim: Dim = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.any`."""
    return call(_truth, ("any", "any", dim, keepdim, out), input)


def count_nonzero(input: Any, dim: Dim = None) -> Any:
    """`torch.count_nonzero`."""
    return call(_count_nonzero, ("count_nonzero", dim), input)


def logsumexp(input: Any, dim: Dim, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.logsumexp`."""
    return call(_logsumexp, ("logsumexp", dim, keepdim, out), input)
