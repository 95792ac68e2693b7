"""The programs that only `red.jax` needs. Most are derivatives of `red._programs`, in pairs.

A *tangent* takes the change of the input to that of the result. A *gradient* is its transpose.
Both take the point at which to differentiate, then a mask, a weight or labels, then the array that
they are linear in, and then the options of the program that they differentiate.
"""

import math
from typing import Any

import numpy as np

from red import _op_writers, _programs
from red._axes import reduce_shape
from red._dtypes import FLOAT32, FLOAT64, from_name
from red._kinds import find_kind
from red._traced import Traced, trace_reduction
from red._writer import UNIT_AXIS, Tensor, Writer

Axes = tuple[int, ...]


def _widen(x: Any) -> Any:
    return x.astype(FLOAT64 if x.dtype == FLOAT64 else FLOAT32)


def _reduce(name: str, x: Any, axes: Axes, keepdims: bool = True) -> Any:
    own = tuple(axis + x.ndim for axis in axes)
    return trace_reduction(name, x, own, keepdims)


def _mask(where: Any, x: Any, otherwise: float = 0) -> Any:
    return x if where is None else np.where(where, x, otherwise)


def _center(dx: Any, axes: Axes, where: Any = None) -> Any:
    """Takes the mean out of the changes of each slice.

    A variance or a layer norm ignores a shift of its slice, but a large shift cancels inexactly.
    """
    wide = _widen(dx)
    return wide - _programs.reduce(wide, where, "mean", axes, True, wide.dtype.name, 0)


def _make_ones(x: Traced, axes: Axes, keepdims: bool) -> Any:
    """A 1 for each slice of `x`."""
    own = [axis + x.ndim for axis in axes]

    def write(text: Writer, whole: Tensor) -> Tensor:
        return text.fill(1, x.dtype, reduce_shape(whole.axes, own, keepdims, UNIT_AXIS))

    return x.graph.add(write, [x], x.dtype, x.ndim - (not keepdims) * len(axes))


def divide(total: Any, count: Any, axes: Axes, dtype: str) -> Any:
    """An elementwise quotient, so `axes` is empty. XLA's own would round a subnormal one to 0."""
    return (total / count).astype(from_name(dtype))


def reduce_gradient(
    x: Any, where: Any, dy: Any, name: str, axes: Axes, keepdims: bool, _: str, correction: float
) -> Any:
    def differentiate(name: str, terms: Any) -> Any:
        return _programs.reduce_grad(terms, _widen(dy), name, axes, keepdims, correction)

    kind, wide = find_kind(name), _widen(x)
    if where is None:
        return differentiate(name, wide).astype(x.dtype)
    if kind.merge in ("multiply", "log_add_exp"):
        gradient = differentiate(name, _mask(where, wide, kind.get_identity(wide.dtype)))
    else:
        # No number leaves both the count and the ties as they are, but an ignored NaN does.
        gradient = differentiate(f"nan{kind.name}", _mask(where, wide, math.nan))
        if name == kind.name:
            gradient = np.where(_reduce("any", where & np.isnan(wide), axes), math.nan, gradient)
    return _mask(where, gradient).astype(x.dtype)


def reduce_tangent(
    x: Any,
    where: Any,
    dx: Any,
    name: str,
    axes: Axes,
    keepdims: bool,
    dtype: str,
    correction: float,
) -> Any:
    wide = _widen(x)
    ones = _make_ones(wide, axes, True)
    weights = reduce_gradient(wide, where, ones, name, axes, True, dtype, correction)
    if name.startswith("nan"):
        where = ~np.isnan(wide) if where is None else where & ~np.isnan(wide)
    changes = _center(dx, axes, where) if find_kind(name).takes_correction else _widen(dx)
    return _reduce("sum", _mask(where, weights * changes), axes, keepdims).astype(from_name(dtype))


def softmax_gradient(y: Any, where: Any, dy: Any, axes: Axes, is_log: bool) -> Any:
    gradient = _programs.softmax_grad(_widen(y), _mask(where, _widen(dy)), axes, is_log)
    return _mask(where, gradient).astype(y.dtype)


def softmax_tangent(y: Any, where: Any, dx: Any, axes: Axes, is_log: bool) -> Any:
    if not is_log:
        # The Jacobian of a softmax is symmetric.
        return softmax_gradient(y, where, dx, axes, is_log)
    # Adding a number to a slice changes nothing. With the change of a dominant element taken out,
    # its own tangent is a sum of small terms, and not the difference of two that are almost equal.
    wide, changes = _widen(y), _mask(where, _widen(dx))
    changes = changes - _reduce("sum", _mask(wide > math.log(0.75), changes), axes)
    return _mask(where, _programs.log_softmax_tangent(wide, changes, axes)).astype(y.dtype)


def normalize_gradient(x: Any, weight: Any, dy: Any, axes: Axes, norm: str, eps: float) -> Any:
    return _programs.normalize_grad(x, dy, weight, axes, norm, eps)


def normalize_tangent(x: Any, weight: Any, dx: Any, axes: Axes, norm: str, eps: float) -> Any:
    # With no weight, the Jacobian of a norm is symmetric.
    changes = _center(dx, axes) if norm == "standard" else dx
    tangent = _programs.normalize_grad(_widen(x), changes, None, axes, norm, eps)
    return (tangent if weight is None else tangent * weight.astype(tangent.dtype)).astype(x.dtype)


def cross_entropy(logits: Any, labels: Any, axes: Axes, ignore: int | None) -> Any:
    return cross_entropy_gradient(logits, labels, None, axes, ignore)


def cross_entropy_gradient(
    logits: Any, labels: Any, dy: Any, axes: Axes, ignore: int | None
) -> Any:
    return _op_writers.cross_entropy(logits, labels, dy, axes, ignore)


def cross_entropy_tangent(logits: Any, labels: Any, dx: Any, axes: Axes, ignore: int | None) -> Any:
    wide = _widen(logits)
    weights = cross_entropy_gradient(wide, labels, _make_ones(wide, axes, False), axes, ignore)
    # An ignored slice has weights of 0, and its changes may be anything.
    terms = _mask(weights != 0, weights * _widen(dx))
    return _reduce("sum", terms, axes, keepdims=False).astype(logits.dtype)
