"""Softmax and the norms of `torch.nn.functional`."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from red.torch import _ops
from red.torch._calls import call
from red.torch._documentation import described
from red.torch._layout import has_channels_last
from red.torch._rules import check_tensor, has_shape, is_surely, require_floats, resolve_dim
from red.torch._support import follow_autocast, needs_pytorch

__all__ = ["group_norm", "layer_norm", "log_softmax", "rms_norm", "softmax"]


def _softmax(x: Any, is_log: bool, dim: int | None, dtype: Any) -> Any:
    name = "log_softmax" if is_log else "softmax"
    if needs_pytorch(x, dtype=dtype):
        return getattr(functional, name)(x, dim, dtype=dtype)
    check_tensor(x)
    x = x if dtype else follow_autocast(name, x)
    dtype = dtype or x.dtype
    require_floats("softmax", dtype, NotImplementedError)
    if not x.is_floating_point() or torch.promote_types(x.dtype, dtype) != dtype:
        x = x.to(dtype)
    if dim is None:
        dim = 0 if x.ndim in (0, 1, 3) else 1
    y = _ops.softmax(x if x.ndim else x[None], [resolve_dim(x, dim)], is_log, dtype)
    return y if x.ndim else y[0]


@described
def softmax(input: torch.Tensor, dim: int | None = None, dtype: Any = None) -> torch.Tensor:
    """`torch.softmax`.

    Example:
        >>> red.torch.softmax(torch.zeros(2), dim=0)
        tensor([0.5000, 0.5000])
    """
    return call(_softmax, ("softmax", False, dim, dtype), input)


@described
def log_softmax(input: torch.Tensor, dim: int | None = None, dtype: Any = None) -> torch.Tensor:
    """`torch.log_softmax`.

    Example:
        >>> red.torch.log_softmax(torch.zeros(2), dim=0)
        tensor([-0.6931, -0.6931])
    """
    return call(_softmax, ("softmax", True, dim, dtype), input)


def _check_norm(x: Any, weight: Any, bias: Any, shape: tuple[int, ...]) -> None:
    check_tensor(x)
    require_floats("a norm", x.dtype, NotImplementedError)
    for role, each in (("weight", weight), ("bias", bias)):
        if each is not None:
            check_tensor(each)
            if not has_shape(each.shape, shape):
                raise RuntimeError(f"expected the shape {shape} for the {role}, found {each.shape}")


def _normalize(x: Any, weight: Any, bias: Any, norm: str, shape: Any, eps: Any) -> Any:
    if needs_pytorch(x, weight, bias):
        if norm == "rms":
            return functional.rms_norm(x, shape, weight, eps)
        return functional.layer_norm(x, shape, weight, bias, eps)
    if not shape:
        raise RuntimeError("expected at least one dimension in normalized_shape, found none")
    _check_norm(x, weight, bias, shape)
    if not has_shape(x.shape[-len(shape) :], shape):
        error = ValueError if norm == "rms" and x.ndim < len(shape) else RuntimeError
        raise error(f"expected an input whose shape ends in {shape}, found {tuple(x.shape)}")
    x = follow_autocast("rms_norm" if norm == "rms" else "layer_norm", x)
    if eps is None:
        eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
    if norm == "rms" and has_channels_last(x):
        # PyTorch keeps that layout in an RMS norm, but not in a layer norm.
        kept = x.ndim - len(shape)
        order = 0, *range(2, x.ndim), 1
        axes = [place - x.ndim for place, axis in enumerate(order) if axis >= kept]
        weight = None if weight is None else weight[(None,) * kept].permute(order)
        return _ops.normalize(x.permute(order), weight, None, axes, norm, eps).movedim(-1, 1)
    return _ops.normalize(x, weight, bias, list(range(-len(shape), 0)), norm, eps)


def _to_tuple(shape: Any) -> Any:
    """Only a tuple can be part of the key of a call. A proxy of `torch.fx` stays as it is."""
    return shape if isinstance(shape, torch.fx.Proxy) else tuple(shape)


@described
def layer_norm(
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
) -> torch.Tensor:
    """`torch.nn.functional.layer_norm`.

    Example:
        >>> red.torch.layer_norm(torch.tensor([1.0, 3.0]), [2], eps=0.0)
        tensor([-1.,  1.])
    """
    options = "norm", "standard", _to_tuple(normalized_shape), eps
    return call(_normalize, options, input, weight, bias)


@described
def rms_norm(
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: Any = None,
    eps: float | None = None,
) -> torch.Tensor:
    """`torch.nn.functional.rms_norm`.

    Example:
        >>> red.torch.rms_norm(torch.tensor([1.0, 7.0]), [2])
        tensor([0.2000, 1.4000])
    """
    return call(_normalize, ("norm", "rms", _to_tuple(normalized_shape), eps), input, weight, None)


def _normalize_groups(x: Any, weight: Any, bias: Any, groups: int, eps: float) -> Any:
    if needs_pytorch(x, weight, bias):
        return functional.group_norm(x, groups, weight, bias, eps)
    check_tensor(x)
    if x.ndim < 2 or not 0 < groups <= x.shape[1] or x.shape[1] % groups:
        raise RuntimeError(
            f"expected a batch, and channels in {groups} equal groups; found {tuple(x.shape)}"
        )
    if is_surely(math.prod(x.shape[2:]) == 0):
        raise RuntimeError(f"expected elements in each channel, found {tuple(x.shape)}")
    _check_norm(x, weight, bias, (x.shape[1],))
    x = follow_autocast("group_norm", x)
    channels, pixels = (groups, x.shape[1] // groups), math.prod(x.shape[2:])
    if has_channels_last(x):
        last = x.movedim(1, -1)
        weight, bias = (
            None if each is None else each.reshape(1, *channels) for each in (weight, bias)
        )
        grouped = last.reshape(x.shape[0], pixels, *channels)
        y = _ops.normalize(grouped, weight, bias, [-3, -1], "standard", eps)
        return y.reshape(last.shape).movedim(-1, 1)
    grouped = x.reshape(x.shape[0], *channels, pixels)
    weight, bias = (None if each is None else each.reshape(*channels, 1) for each in (weight, bias))
    return _ops.normalize(grouped, weight, bias, [-2, -1], "standard", eps).reshape(x.shape)


@described
def group_norm(
    input: torch.Tensor, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> torch.Tensor:
    """`torch.nn.functional.group_norm`.

    Example:
        >>> red.torch.group_norm(torch.tensor([[1.0, 3.0, 9.0, 5.0]]), 2, eps=0.0)
        tensor([[-1.,  1.,  1., -1.]])
    """
    return call(_normalize_groups, ("group_norm", num_groups, eps), input, weight, bias)
