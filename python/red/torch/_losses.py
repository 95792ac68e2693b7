"""`torch.nn.functional.cross_entropy`."""

import math
from typing import Any

import torch

from red.torch import _ops, _reductions
from red.torch._calls import call
from red.torch._documentation import described
from red.torch._rules import check_tensor, has_shape, is_surely, require_floats, resolve_dim
from red.torch._support import follow_autocast, needs_pytorch


def _check(logits: Any, target: Any, weight: Any, ignore: int, smoothing: float) -> int:
    """Gives the dimension of the classes."""
    check_tensor(logits)
    check_tensor(target)
    require_floats("cross_entropy", logits.dtype, NotImplementedError)
    if not 0 <= smoothing <= 1:
        raise RuntimeError(f"expected a label_smoothing from 0 to 1, found {smoothing}")
    axis = resolve_dim(logits, 0 if logits.ndim == 1 else 1)
    if weight is not None:
        check_tensor(weight)
        if not has_shape(weight.shape, (logits.shape[axis],)):
            raise RuntimeError(f"expected a weight for each of {logits.shape[axis]} classes")
    if has_shape(target.shape, logits.shape):
        require_floats("probabilities", target.dtype)
        if ignore >= 0:
            raise RuntimeError("expected no ignore_index with probabilities as the target")
        return axis
    shape = logits.shape[:1] + logits.shape[2:] if logits.ndim > 1 else ()
    if not has_shape(target.shape, shape):
        is_other_batch = logits.ndim > 1 and not has_shape(target.shape[:1], shape[:1])
        error = ValueError if is_other_batch else RuntimeError
        raise error(f"expected labels of the shape {tuple(shape)}, found {tuple(target.shape)}")
    if target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError(f"expected labels of int64, found {target.dtype}")
    return axis


def _cross_entropy(
    logits: Any, target: Any, weight: Any, ignore: int, reduction: str, smoothing: float
) -> Any:
    """The loss, or a tuple that starts with it. A remembered call gives all of its results."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"expected 'none', 'mean' or 'sum' for reduction, found {reduction!r}")
    arguments = logits, target, weight, None, ignore, None, reduction, smoothing
    if needs_pytorch(logits, target, weight):
        return torch.nn.functional.cross_entropy(*arguments)
    axis = _check(logits, target, weight, ignore, smoothing)
    if is_surely(logits.shape[axis] == 0):
        return torch.nn.functional.cross_entropy(*arguments)
    logits = follow_autocast("cross_entropy", logits)
    summed = [] if reduction == "none" else list(range(1 - logits.ndim, 0))
    if not target.is_floating_point():
        target = target.long()
        if weight is None and not smoothing:
            return _ops.cross_entropy(logits, target, axis, ignore, summed, reduction == "mean")
    if weight is not None:
        weight = weight.reshape(weight.shape[0], *[1] * (-axis - 1))
    options = axis, ignore, smoothing, summed, reduction == "mean"
    return _ops.weighted_cross_entropy(logits, target, weight, *options)


def _get_loss(found: Any) -> Any:
    return found[0] if type(found) is tuple else found


def _needs_no_check(found: Any) -> bool:
    """A NaN may come from a wrong label, which only the registered op looks for, on the CPU."""
    losses = _get_loss(found)
    return losses.is_cuda or not math.isnan(
        (_reductions.sum(losses) if losses.ndim else losses).item()
    )


@described
def cross_entropy(
    input: torch.Tensor,
    target: Any,
    weight: Any = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> torch.Tensor:
    """`torch.nn.functional.cross_entropy`. On a GPU, a label out of range gives NaN.

    Example:
        >>> red.torch.cross_entropy(torch.zeros(3, 2), torch.tensor([0, 1, 1]))
        tensor(0.6931)
    """
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    options = "cross_entropy", ignore_index, reduction, label_smoothing
    return _get_loss(call(_cross_entropy, options, input, target, weight, accepts=_needs_no_check))
