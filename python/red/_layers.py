"""Softmax, the norms and cross entropy, with their gradients.

They take floats, compute in at least `float32`, and work by themselves and inside `red.fuse`.
"""

import operator
from typing import Any, SupportsIndex

import numpy as np

from red import _op_writers
from red._arrays import find_library, is_instance, read_number
from red._dispatch import dispatch
from red._dtypes import to_supported
from red._functions import Axis, Target
from red._fusion.operations import plan_label_check
from red._fusion.stand_in import StandIn
from red._jit import Call
from red._op import Op

__all__ = [
    "cross_entropy",
    "cross_entropy_grad",
    "layer_norm",
    "layer_norm_grad",
    "log_softmax",
    "log_softmax_grad",
    "rms_norm",
    "rms_norm_grad",
    "softmax",
    "softmax_grad",
]

_SOFTMAX = Op("softmax", _op_writers.softmax)
_SOFTMAX_GRAD = Op("softmax_grad", _op_writers.softmax_grad)
_NORMALIZE = Op("normalize", _op_writers.normalize)
_NORMALIZE_GRAD = Op("normalize_grad", _op_writers.normalize_grad)
_CROSS_ENTROPY = Op("cross_entropy", _op_writers.cross_entropy, check=plan_label_check)


def _softmax(
    is_log: bool, x: Any, axis: Axis, where: Any, dtype: Any, out: Any, target: Target
) -> Any:
    options = axis, is_log, None if dtype is None else to_supported(dtype).name
    mask = None if where is True else where
    return dispatch(_SOFTMAX, (x, mask), options, out, target)


def softmax(
    x: Any,
    axis: Axis = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    target: Target = None,
) -> Any:
    """e^x over its sum in each slice. Where `where` is false, x does not count and gives 0."""
    return _softmax(False, x, axis, where, dtype, out, target)


def log_softmax(
    x: Any,
    axis: Axis = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    target: Target = None,
) -> Any:
    """The logarithm of `softmax`, without its underflow. -inf where `where` is false."""
    return _softmax(True, x, axis, where, dtype, out, target)


def softmax_grad(
    y: Any, dy: Any, axis: Axis = -1, *, out: Any = None, target: Target = None
) -> Any:
    """The gradient with respect to x, given `y = softmax(x)` and its gradient."""
    return dispatch(_SOFTMAX_GRAD, (y, _require(dy, "dy")), (axis, False), out, target)


def log_softmax_grad(
    y: Any, dy: Any, axis: Axis = -1, *, out: Any = None, target: Target = None
) -> Any:
    """The gradient with respect to x, given `y = log_softmax(x)` and its gradient."""
    return dispatch(_SOFTMAX_GRAD, (y, _require(dy, "dy")), (axis, True), out, target)


def _require(given: Any, role: str) -> Any:
    if given is None:
        raise TypeError(f"expected an array for {role}, found None")
    return given


def _read_eps(eps: Any) -> float:
    return eps if type(eps) is float else float(read_number(eps))


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Any = None,
    target: Target = None,
) -> Any:
    """(x - mean) / sqrt(var + eps) * weight + bias, in the type of x.

    A weight or a bias has the axes of a slice, or else broadcasts to x.
    """
    options = axis, "standard", _read_eps(eps)
    return dispatch(_NORMALIZE, (x, weight, bias), options, out, target)


def rms_norm(
    x: Any,
    weight: Any = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Any = None,
    target: Target = None,
) -> Any:
    """x / sqrt(mean(x**2) + eps) * weight, in the type of x."""
    options = axis, "rms", _read_eps(eps)
    return dispatch(_NORMALIZE, (x, weight, None), options, out, target)


def layer_norm_grad(
    x: Any,
    dy: Any,
    weight: Any = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Any = None,
    target: Target = None,
) -> Any:
    """The gradient with respect to x, given the gradient `dy` of `layer_norm`."""
    arrays, options = (x, _require(dy, "dy"), weight), (axis, "standard", _read_eps(eps))
    return dispatch(_NORMALIZE_GRAD, arrays, options, out, target)


def rms_norm_grad(
    x: Any,
    dy: Any,
    weight: Any = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Any = None,
    target: Target = None,
) -> Any:
    """The gradient with respect to x, given the gradient `dy` of `rms_norm`."""
    arrays, options = (x, _require(dy, "dy"), weight), (axis, "rms", _read_eps(eps))
    return dispatch(_NORMALIZE_GRAD, arrays, options, out, target)


def check_labels(
    labels: Any, logits: Any, axis: SupportsIndex, ignore: int | None, target: Target
) -> None:
    """Labels on a GPU would have to be waited for, so a wrong one gives NaN there."""
    if is_instance(labels, "torch", "Tensor") and labels.is_cuda:
        return
    library = find_library(labels)
    if library.get_queue("cuda"):
        return
    classes = Call(logits, target).x.shape[axis]
    values = np.asarray(library.view(None))
    is_wrong = (values < 0) | (values >= classes)
    if is_wrong.any() and (wrong := values[is_wrong & (values != ignore)]).size:
        raise IndexError(f"expected labels from 0 to {classes - 1}, found {wrong[0]}")


def _compute_loss(
    logits: Any,
    labels: Any,
    dy: Any,
    axis: SupportsIndex,
    ignore_index: SupportsIndex | None,
    target: Target,
) -> Any:
    ignore = None if ignore_index is None else operator.index(ignore_index)
    arrays = logits, _require(labels, "labels"), dy
    result = dispatch(_CROSS_ENTROPY, arrays, (axis, ignore), None, target)
    if type(result) is not StandIn:
        check_labels(labels, logits, axis, ignore, target)
    return result


def cross_entropy(
    logits: Any,
    labels: Any,
    *,
    axis: SupportsIndex = -1,
    ignore_index: SupportsIndex | None = -100,
    target: Target = None,
) -> Any:
    """For each slice, -log_softmax at its label, or 0 if that is `ignore_index`."""
    return _compute_loss(logits, labels, None, axis, ignore_index, target)


def cross_entropy_grad(
    logits: Any,
    labels: Any,
    dy: Any,
    *,
    axis: SupportsIndex = -1,
    ignore_index: SupportsIndex | None = -100,
    target: Target = None,
) -> Any:
    """The gradient with respect to the logits, given the gradient `dy` of each loss."""
    return _compute_loss(logits, labels, _require(dy, "dy"), axis, ignore_index, target)
