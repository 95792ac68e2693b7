"""Softmax, the norms and cross entropy of `torch.nn.functional`."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from red.torch import _ops, _reductions
from red.torch._calls import call
from red.torch._rules import check_tensor, require_floats, resolve_dim

__all__ = ["cross_entropy", "group_norm", "layer_norm", "log_softmax", "rms_norm", "softmax"]


def _softmax(x: Any, is_log: bool, dim: int | None, dtype: Any) -> Any:
    check_tensor(x)
    dtype = dtype or x.dtype
    require_floats("softmax", dtype, NotImplementedError)
    if not x.is_floating_point() or torch.promote_types(x.dtype, dtype) != dtype:
        x = x.to(dtype)
    if dim is None:
        dim = 0 if x.ndim in (0, 1, 3) else 1
    y = _ops.softmax(x if x.ndim else x[None], [resolve_dim(x, dim)], is_log, dtype)
    return y if x.ndim else y[0]


def softmax(input: Any, dim: int | None = None, dtype: Any = None) -> Any:
    """`torch.softmax`."""
    return call(_softmax, ("softmax", False, dim, dtype), input)


def log_softmax(input: Any, dim: int | None = None, dtype: Any = None) -> Any:
    """`torch.log_softmax`."""
    return call(_softmax, ("softmax", True, dim, dtype), input)


def _check_norm(x: Any, weight: Any, bias: Any, shape: tuple[int, ...]) -> None:
    check_tensor(x)
    require_floats("a norm", x.dtype, NotImplementedError)
    for role, each in (("weight", weight), ("bias", bias)):
        if each is not None:
            check_tensor(each)
            if each.shape != shape:
                raise RuntimeError(f"expected the shape {shape} for the {role}, found {each.shape}")


def _normalize(x: Any, weight: Any, bias: Any, norm: str, shape: Any, eps: float | None) -> Any:
    if not shape:
        raise RuntimeError("expected at least one dimension in normalized_shape, found none")
    _check_norm(x, weight, bias, shape)
    if x.shape[-len(shape) :] != shape:
        error = ValueError if norm == "rms" and x.ndim < len(shape) else RuntimeError
        raise error(f"expected an input whose shape ends in {shape}, found {tuple(x.shape)}")
    if eps is None:
        eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
    return _ops.normalize(x, weight, bias, list(range(-len(shape), 0)), norm, eps)


def layer_norm(
    input: Any,
    normalized_shape: Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
) -> Any:
    """`torch.nn.functional.layer_norm`."""
    options = "norm", "standard", tuple(normalized_shape), eps
    return call(_normalize, options, input, weight, bias)


def rms_norm(
    input: Any, normalized_shape: Sequence[int], weight: Any = None, eps: float | None = None
) -> Any:
    """`torch.nn.functional.rms_norm`."""
    return call(_normalize, ("norm", "rms", tuple(normalized_shape), eps), input, weight, None)


def _normalize_groups(x: Any, weight: Any, bias: Any, groups: int, eps: float) -> Any:
    if x.ndim < 2 or not 0 < groups <= x.shape[1] or x.shape[1] % groups:
        raise RuntimeError(
            f"expected a batch, and channels in {groups} equal groups; found {tuple(x.shape)}"
        )
    if 0 in x.shape[2:]:
        raise RuntimeError(f"expected elements in each channel, found {tuple(x.shape)}")
    _check_norm(x, weight, bias, (x.shape[1],))
    channels = groups, x.shape[1] // groups
    grouped = x.reshape(x.shape[0], *channels, math.prod(x.shape[2:]))
    weight, bias = (None if each is None else each.reshape(*channels, 1) for each in (weight, bias))
    return _ops.normalize(grouped, weight, bias, [-2, -1], "standard", eps).reshape(x.shape)


def group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """`torch.nn.functional.group_norm`."""
    return call(_normalize_groups, ("group_norm", num_groups, eps), input, weight, bias)


def _check_loss(logits: Any, target: Any, weight: Any, reduction: str, smoothing: float) -> int:
    """Gives the dimension of the classes."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"expected 'none', 'mean' or 'sum' for reduction, found {reduction!r}")
    check_tensor(logits)
    check_tensor(target)
    require_floats("cross_entropy", logits.dtype, NotImplementedError)
    if not 0 <= smoothing <= 1:
        raise RuntimeError(f"expected a label_smoothing from 0 to 1, found {smoothing}")
    axis = resolve_dim(logits, 0 if logits.ndim == 1 else 1)
    if weight is not None and weight.shape != (logits.shape[axis],):
        raise RuntimeError(f"expected a weight for each of {logits.shape[axis]} classes")
    if target.shape == logits.shape:
        require_floats("probabilities", target.dtype)
        return axis
    shape = logits.shape[:1] + logits.shape[2:] if logits.ndim > 1 else ()
    if target.shape != shape:
        is_other_batch = logits.ndim > 1 and target.shape[:1] != shape[:1]
        error = ValueError if is_other_batch else RuntimeError
        raise error(f"expected labels of the shape {tuple(shape)}, found {tuple(target.shape)}")
    if target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError(f"expected labels of int64, found {target.dtype}")
    return axis


def _weigh_classes(logits: Any, axis: int, weight: Any) -> Any:
    """The loss that each class would have as the label."""
    losses = -log_softmax(logits, axis)
    return losses if weight is None else losses * weight.reshape(-1, *[1] * (-axis - 1))


def _cross_entropy(
    logits: Any, target: Any, weight: Any, ignore: int, reduction: str, smoothing: float
) -> Any:
    axis = _check_loss(logits, target, weight, reduction, smoothing)
    if logits.dtype.itemsize < 4 and torch.is_autocast_enabled(logits.device.type):
        logits = logits.float()
    share = smoothing / max(logits.shape[axis], 1)
    if target.shape == logits.shape:
        if ignore >= 0:
            raise RuntimeError("expected no ignore_index with probabilities as the target")
        terms = _weigh_classes(logits, axis, weight) * (target * (1 - smoothing) + share)
        losses = _reductions.sum(terms, axis)
        return losses if reduction == "none" else getattr(_reductions, reduction)(losses)

    labels = target.long()
    if weight is None and not smoothing:
        summed = [] if reduction == "none" else list(range(-labels.ndim, 0))
        return _ops.cross_entropy(logits, labels, axis, ignore, summed, reduction == "mean")
    losses = _ops.cross_entropy(logits, labels, axis, ignore, [], False)
    counts = labels != ignore
    weights = counts if weight is None else weight[labels * counts] * counts
    losses = losses * weights
    if smoothing:
        of_all = _reductions.sum(_weigh_classes(logits, axis, weight), axis)
        losses = losses * (1 - smoothing) + of_all.masked_fill(~counts, 0) * share
    if reduction == "none":
        return losses
    return _reductions.sum(losses) / (_reductions.sum(weights) if reduction == "mean" else 1)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    """`torch.nn.functional.cross_entropy`. On a GPU, a label out of range gives NaN."""
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    options = "cross_entropy", ignore_index, reduction, label_smoothing
    return call(_cross_entropy, options, input, target, weight, accepts=_has_no_nan)


def _has_no_nan(losses: Any) -> bool:
    """A NaN may come from a wrong label, which only the registered op looks for."""
    return not math.isnan((_reductions.sum(losses) if losses.ndim else losses).item())
