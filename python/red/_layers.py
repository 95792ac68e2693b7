"""Softmax, the norms and cross entropy, with their gradients.

They take floats, compute in `float32` or better, and give the type of their first array.
"""

import operator
from typing import Any, SupportsIndex

import numpy as np

from red import _op_writers
from red._arrays import find_library, is_instance, read_number
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import to_supported
from red._flow import Lies, along
from red._fusion.operations import plan_label_check
from red._fusion.stand_in import StandIn
from red._jit import Call
from red._op import Op
from red._typing import Axis, Target, gives_array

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

_SOFTMAX = Op("softmax", _op_writers.softmax, flows=along(0))
_SOFTMAX_GRAD = Op("softmax_grad", _op_writers.softmax_grad, flows=along(0))
_NORMALIZE = Op("normalize", _op_writers.normalize, flows=along(0, Lies.AS_WEIGHT, Lies.AS_WEIGHT))
_NORMALIZE_GRAD = Op(
    "normalize_grad", _op_writers.normalize_grad, flows=along(0, Lies.BROADCAST, Lies.AS_WEIGHT)
)
_CROSS_ENTROPY = Op(
    "cross_entropy",
    _op_writers.cross_entropy,
    check=plan_label_check,
    flows=along(0, Lies.ACROSS_SLICES, Lies.ACROSS_SLICES),
)

_described = describe_parameters(
    PARAMETERS
    | {
        "x": "Floats, in an array of any library. The result has their shape and library.",
        "y": "The result of the forward function.",
        "dy": "The gradient of the forward function's result, in the shape of that result.",
        "axis": "The axis along which each slice lies, a sequence of them, or None for all.",
        "weight": "Multiplies the normalized values. If it has as many axes as `axis` names, it "
        "lies along those. Otherwise it broadcasts to x.",
        "bias": "Is added last. Its shape follows the rule for `weight`.",
        "eps": "Is added under the square root. It must be finite, and at least 0.",
        "logits": "Floats, with a score for each class along `axis`.",
        "labels": "The right class of each slice: integers in the shape of the logits without "
        "`axis`. One out of range is an IndexError, or on a GPU gives NaN.",
        "ignore_index": "A label whose slices have a loss and a gradient of 0, or None.",
    }
)


def _softmax(
    is_log: bool, x: Any, axis: Axis, where: Any, dtype: Any, out: Any, target: Target
) -> Any:
    options = axis, is_log, None if dtype is None else to_supported(dtype).name
    mask = None if where is True else where
    return dispatch(_SOFTMAX, (x, mask), options, out, target)


@gives_array
@_described
def softmax(
    x: Any,
    axis: Axis = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    target: Target = None,
) -> Any:
    """e^x divided by its sum over each slice. An element that `where` leaves out gives 0.

    Example:
        >>> red.softmax([[0.0, 0.0], [0.0, -np.inf]])
        array([[0.5, 0.5],
               [1. , 0. ]])
    """
    return _softmax(False, x, axis, where, dtype, out, target)


@gives_array
@_described
def log_softmax(
    x: Any,
    axis: Axis = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    target: Target = None,
) -> Any:
    """The logarithm of `softmax`, which does not underflow. A masked element gives -inf.

    Example:
        >>> red.log_softmax([0.0, 1000.0])
        array([-1000.,     0.])
    """
    return _softmax(True, x, axis, where, dtype, out, target)


@gives_array
@_described
def softmax_grad(
    y: Any, dy: Any, axis: Axis = -1, *, out: Any = None, target: Target = None
) -> Any:
    """The gradient with respect to x, given `y = softmax(x)` and the gradient of y.

    Example:
        >>> red.softmax_grad([0.5, 0.5], [1.0, 0.0])
        array([ 0.25, -0.25])
    """
    return dispatch(_SOFTMAX_GRAD, (y, _require(dy, "dy")), (axis, False), out, target)


@gives_array
@_described
def log_softmax_grad(
    y: Any, dy: Any, axis: Axis = -1, *, out: Any = None, target: Target = None
) -> Any:
    """The gradient with respect to x, given `y = log_softmax(x)` and the gradient of y.

    Example:
        >>> red.log_softmax_grad(np.log([0.5, 0.5]), [1.0, 0.0])
        array([ 0.5, -0.5])
    """
    return dispatch(_SOFTMAX_GRAD, (y, _require(dy, "dy")), (axis, True), out, target)


def _require(given: Any, role: str) -> Any:
    if given is None:
        raise TypeError(f"expected an array for {role}, found None")
    return given


def _read_eps(eps: Any) -> float:
    return eps if type(eps) is float else float(read_number(eps))


@gives_array
@_described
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
    """(x - mean) / sqrt(var + eps) * weight + bias, with the mean and variance of each slice.

    Example:
        >>> red.layer_norm([1.0, 3.0], weight=[2.0, 5.0], eps=0)
        array([-2.,  5.])
    """
    options = axis, "standard", _read_eps(eps)
    return dispatch(_NORMALIZE, (x, weight, bias), options, out, target)


@gives_array
@_described
def rms_norm(
    x: Any,
    weight: Any = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Any = None,
    target: Target = None,
) -> Any:
    """x / sqrt(mean(x**2) + eps) * weight, with the mean taken over each slice.

    Example:
        >>> red.rms_norm([1.0, 7.0], eps=0)
        array([0.2, 1.4])
    """
    options = axis, "rms", _read_eps(eps)
    return dispatch(_NORMALIZE, (x, weight, None), options, out, target)


@gives_array
@_described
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
    """The gradient of `layer_norm` with respect to x.

    Example:
        >>> red.layer_norm_grad([0.0, 0.0, 2.0, 2.0], [1.0, 0.0, 0.0, 0.0], eps=0)
        array([ 0.5, -0.5,  0. ,  0. ])
    """
    arrays, options = (x, _require(dy, "dy"), weight), (axis, "standard", _read_eps(eps))
    return dispatch(_NORMALIZE_GRAD, arrays, options, out, target)


@gives_array
@_described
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
    """The gradient of `rms_norm` with respect to x.

    Example:
        >>> red.rms_norm_grad([1.0, 1.0], [1.0, 0.0], eps=0)
        array([ 0.5, -0.5])
    """
    arrays, options = (x, _require(dy, "dy"), weight), (axis, "rms", _read_eps(eps))
    return dispatch(_NORMALIZE_GRAD, arrays, options, out, target)


def check_labels(
    labels: Any, logits: Any, axis: SupportsIndex, ignore: int | None, target: Target
) -> None:
    """Raises for a label out of range, unless it is on a GPU, which the check would wait for."""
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


@gives_array
@_described
def cross_entropy(
    logits: Any,
    labels: Any,
    *,
    axis: SupportsIndex = -1,
    ignore_index: SupportsIndex | None = -100,
    target: Target = None,
) -> Any:
    """The loss of each slice: -log_softmax at its label. The losses are not averaged.

    Example:
        >>> red.cross_entropy([[0.0, 0.0], [5.0, 1.0]], [1, -100]).round(4)
        array([0.6931, 0.    ])
    """
    return _compute_loss(logits, labels, None, axis, ignore_index, target)


@gives_array
@_described
def cross_entropy_grad(
    logits: Any,
    labels: Any,
    dy: Any,
    *,
    axis: SupportsIndex = -1,
    ignore_index: SupportsIndex | None = -100,
    target: Target = None,
) -> Any:
    """The gradient of `cross_entropy` with respect to the logits.

    Example:
        >>> red.cross_entropy_grad([[0.0, 0.0]], [1], [1.0])
        array([[ 0.5, -0.5]])
    """
    return _compute_loss(logits, labels, _require(dy, "dy"), axis, ignore_index, target)
