"""The reductions of `torch`."""

from collections.abc import Sequence
from typing import Any

import torch

from red.torch import _ops
from red.torch._calls import call
from red.torch._documentation import described
from red.torch._rules import (
    Dim,
    check_tensor,
    convert,
    drop_none,
    fill,
    name_pair,
    require_elements,
    require_floats,
    resolve_dim,
    resolve_dims,
)
from red.torch._support import follow_autocast, needs_pytorch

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


def _run_pytorch(name: str, x: Any, dim: Any, keepdim: bool, **options: Any) -> Any:
    given = drop_none(**options) | ({"keepdim": True} if keepdim else {})
    return getattr(torch, name)(x, *([] if dim is None and not keepdim else [dim]), **given)


def _total(x: Any, kind: str, dim: Dim, keepdim: bool, dtype: Any, out: Any) -> Any:
    if needs_pytorch(x, out, dtype=dtype):
        return _run_pytorch(kind, x, dim, keepdim, dtype=dtype, out=out)
    check_tensor(x)
    if kind.endswith("mean"):
        require_floats(kind, dtype or x.dtype)
    if dtype is None and out is not None:
        dtype = out.dtype
    x = x if dtype else follow_autocast(kind, x)
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    # As an integer, a NaN could no longer be left out.
    terms = x if kind == "nansum" else convert(x, dtype)
    return fill(out, _ops.reduce(terms, kind, resolve_dims(x, dim), keepdim, dtype, 0))


def _spread(
    x: Any, kind: str, dim: Any, unbiased: Any, keepdim: bool, correction: Any, out: Any
) -> Any:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    elif unbiased is not None:
        raise TypeError("expected `unbiased` or `correction`, found both")
    if needs_pytorch(x, out):
        return _run_pytorch(kind, x, dim, keepdim, correction=correction, out=out)
    check_tensor(x)
    require_floats(kind, x.dtype)
    return fill(out, _ops.reduce(x, kind, resolve_dims(x, dim), keepdim, x.dtype, correction))


def _extreme(x: Any, name: str, dim: Dim, keepdim: bool, out: Any) -> Any:
    if needs_pytorch(x, out):
        return _run_pytorch(name, x, dim, keepdim, out=out)
    check_tensor(x)
    axes, finds_position = resolve_dims(x, dim), name.startswith("arg")
    if finds_position and x.dtype == torch.bool:
        raise RuntimeError(f"expected numbers for {name}, found bool")
    is_whole = dim is None or (isinstance(dim, Sequence) and not dim)
    require_elements(x, name, axes, RuntimeError if is_whole and not finds_position else IndexError)
    dtype = torch.int64 if finds_position else x.dtype
    kind = name if finds_position else name[1:] if name.startswith("a") else f"{name}_of_all"
    return fill(out, _ops.reduce(x, kind, axes, keepdim, dtype, 0))


def _locate_extreme(x: Any, kind: str, dim: int, keepdim: bool, out: Any) -> Any:
    if needs_pytorch(x):
        return _run_pytorch(kind, x, dim, keepdim, out=out)
    check_tensor(x)
    axis = resolve_dim(x, dim)
    if not x.ndim:
        x, keepdim = x[None], False
    require_elements(x, kind, [axis], IndexError)
    return fill(out, _ops.extreme(x, kind, axis, keepdim))


def _truth(x: Any, kind: str, dim: Dim, keepdim: bool, out: Any) -> Any:
    if needs_pytorch(x, out):
        return _run_pytorch(kind, x, dim, keepdim, out=out)
    check_tensor(x)
    axes = resolve_dims(x, dim, none_means_all=False)
    dtype = torch.uint8 if x.dtype == torch.uint8 else torch.bool
    return fill(out, _ops.reduce(x, kind, axes, keepdim, dtype, 0))


def _count_nonzero(x: Any, dim: Dim) -> Any:
    if needs_pytorch(x):
        return _run_pytorch("count_nonzero", x, dim, False)
    check_tensor(x)
    return _ops.reduce(x, "count_nonzero", resolve_dims(x, dim), False, torch.int64, 0)


def _logsumexp(x: Any, dim: Dim, keepdim: bool, out: Any) -> Any:
    if needs_pytorch(x, out):
        return _run_pytorch("logsumexp", x, dim, keepdim, out=out)
    check_tensor(x)
    x = follow_autocast("logsumexp", x)
    # The default type may change between calls, so its cast keeps this one from being remembered.
    x = x if x.is_floating_point() else x.to(torch.get_default_dtype())
    return fill(out, _ops.reduce(x, "logsumexp", resolve_dims(x, dim), keepdim, x.dtype, 0))


@described
def sum(
    input: torch.Tensor,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.sum`.

    Example:
        >>> red.torch.sum(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([3., 8.])
    """
    return call(_total, ("sum", "sum", dim, keepdim, dtype, out), input)


@described
def nansum(
    input: torch.Tensor,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.nansum`.

    Example:
        >>> red.torch.nansum(torch.tensor([1.0, torch.nan, 3.0]))
        tensor(4.)
    """
    return call(_total, ("nansum", "nansum", dim, keepdim, dtype, out), input)


@described
def prod(
    input: torch.Tensor,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.prod`.

    Example:
        >>> red.torch.prod(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([ 2., 15.])
    """
    return call(_total, ("prod", "prod", dim, keepdim, dtype, out), input)


@described
def mean(
    input: torch.Tensor,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.mean`.

    Example:
        >>> red.torch.mean(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([1.5000, 4.0000])
    """
    return call(_total, ("mean", "mean", dim, keepdim, dtype, out), input)


@described
def nanmean(
    input: torch.Tensor,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.nanmean`.

    Example:
        >>> red.torch.nanmean(torch.tensor([1.0, torch.nan, 3.0]))
        tensor(2.)
    """
    return call(_total, ("nanmean", "nanmean", dim, keepdim, dtype, out), input)


@described
def var(
    input: torch.Tensor,
    dim: Dim = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.var`. It is stable for a large mean.

    Example:
        >>> red.torch.var(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([0.5000, 2.0000])
    """
    return call(_spread, ("var", "var", dim, unbiased, keepdim, correction, out), input)


@described
def std(
    input: torch.Tensor,
    dim: Dim = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Any = None,
) -> torch.Tensor:
    """`torch.std`. It is stable for a large mean.

    Example:
        >>> red.torch.std(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1, correction=0)
        tensor([0.5000, 1.0000])
    """
    return call(_spread, ("std", "std", dim, unbiased, keepdim, correction, out), input)


@described
def amin(
    input: torch.Tensor, dim: Dim = (), keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.amin`. Equal elements share the gradient.

    Example:
        >>> red.torch.amin(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([1., 3.])
    """
    return call(_extreme, ("amin", "amin", dim, keepdim, out), input)


@described
def amax(
    input: torch.Tensor, dim: Dim = (), keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.amax`. Equal elements share the gradient.

    Example:
        >>> red.torch.amax(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([2., 5.])
    """
    return call(_extreme, ("amax", "amax", dim, keepdim, out), input)


@described
def min(input: torch.Tensor, dim: Any = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.min`: of everything, or the values and indices along `dim`.

    Example:
        >>> red.torch.min(torch.tensor([[1.0, 2.0], [3.0, 5.0]]))
        tensor(1.)
    """
    if isinstance(dim, torch.Tensor):
        return torch.minimum(input, dim, out=out)
    if dim is None:
        return call(_extreme, ("min", "min", None, False, out), input)
    found = call(_locate_extreme, ("min", "min", dim, keepdim, out), input)
    return name_pair(torch.return_types.min, found)


@described
def max(input: torch.Tensor, dim: Any = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`torch.max`: of everything, or the values and indices along `dim`.

    Example:
        >>> red.torch.max(torch.tensor([[1.0, 2.0], [3.0, 5.0]]))
        tensor(5.)
    """
    if isinstance(dim, torch.Tensor):
        return torch.maximum(input, dim, out=out)
    if dim is None:
        return call(_extreme, ("max", "max", None, False, out), input)
    found = call(_locate_extreme, ("max", "max", dim, keepdim, out), input)
    return name_pair(torch.return_types.max, found)


@described
def argmin(
    input: torch.Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.argmin`. The first of equal elements wins.

    Example:
        >>> red.torch.argmin(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([0, 0])
    """
    return call(_extreme, ("argmin", "argmin", dim, keepdim, out), input)


@described
def argmax(
    input: torch.Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.argmax`. The first of equal elements wins.

    Example:
        >>> red.torch.argmax(torch.tensor([[1.0, 2.0], [3.0, 5.0]]), dim=1)
        tensor([1, 1])
    """
    return call(_extreme, ("argmax", "argmax", dim, keepdim, out), input)


@described
def all(
    input: torch.Tensor, dim: Dim = None, keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.all`.

    Example:
        >>> red.torch.all(torch.tensor([[0, 1], [2, 3]]), dim=1)
        tensor([False,  True])
    """
    return call(_truth, ("all", "all", dim, keepdim, out), input)


@described
def any(
    input: torch.Tensor, dim: Dim = None, keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.any`.

    Example:
        >>> red.torch.any(torch.tensor([[0, 1], [2, 3]]), dim=1)
        tensor([True, True])
    """
    return call(_truth, ("any", "any", dim, keepdim, out), input)


@described
def count_nonzero(input: torch.Tensor, dim: Dim = None) -> torch.Tensor:
    """`torch.count_nonzero`.

    Example:
        >>> red.torch.count_nonzero(torch.tensor([[0, 1], [2, 3]]), dim=1)
        tensor([1, 2])
    """
    return call(_count_nonzero, ("count_nonzero", dim), input)


@described
def logsumexp(
    input: torch.Tensor, dim: Dim, keepdim: bool = False, *, out: Any = None
) -> torch.Tensor:
    """`torch.logsumexp`.

    Example:
        >>> red.torch.logsumexp(torch.zeros(2), dim=0)
        tensor(0.6931)
    """
    return call(_logsumexp, ("logsumexp", dim, keepdim, out), input)
