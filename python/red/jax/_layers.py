"""Softmax and `standardize` of `jax.nn`, and the norms and the loss that JAX lacks."""

from typing import Any

import jax
import jax.numpy as jnp

from red.jax import _derivatives, _reductions
from red.jax._primitive import count_from_end, expand, to_array

__all__ = ["cross_entropy", "layer_norm", "log_softmax", "rms_norm", "softmax", "standardize"]

# Outside `jit`, this spares each call the writing of its program.
_softmax = jax.jit(_derivatives.softmax, static_argnums=(2, 3))
_normalize = jax.jit(_derivatives.normalize, static_argnums=3)
_cross_entropy = jax.jit(_derivatives.cross_entropy, static_argnums=(2, 3))


def _to_floats(x: Any, name: str) -> Any:
    x = to_array(x, name)
    return x.astype(jnp.result_type(x, float))


def softmax(x: Any, axis: Any = -1, where: Any = None) -> Any:
    """`jax.nn.softmax`."""
    x = _to_floats(x, "softmax")
    return _softmax(x, expand(where, x.ndim), count_from_end(axis, x.ndim), False)


def log_softmax(x: Any, axis: Any = -1, where: Any = None) -> Any:
    """`jax.nn.log_softmax`."""
    x = _to_floats(x, "log_softmax")
    return _softmax(x, expand(where, x.ndim), count_from_end(axis, x.ndim), True)


def _apply_norm(norm: str, x: Any, weight: Any, bias: Any, axis: Any, epsilon: float) -> Any:
    x = _to_floats(x, "a norm")
    options = count_from_end(axis, x.ndim), norm, float(epsilon)
    weight, bias = (None if each is None else _to_floats(each, "a norm") for each in (weight, bias))
    return _normalize(x, expand(weight, x.ndim), expand(bias, x.ndim), options)


def standardize(
    x: Any,
    axis: Any = -1,
    mean: Any = None,
    variance: Any = None,
    epsilon: Any = 1e-5,
    where: Any = None,
) -> Any:
    """`jax.nn.standardize`. The variance is stable for a large mean."""
    if mean is variance is where is None and not isinstance(epsilon, jax.Array):
        return _apply_norm("standard", x, None, None, axis, epsilon)
    if mean is None:
        mean = _reductions.mean(x, axis, keepdims=True, where=where)
    if variance is None:
        variance = _reductions.var(x, axis, keepdims=True, where=where)
    return (x - mean) * jax.lax.rsqrt(variance + epsilon)


def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, *, axis: Any = -1, epsilon: float = 1e-5
) -> Any:
    """`standardize(x) * weight + bias`, in the type of x."""
    return _apply_norm("standard", x, weight, bias, axis, epsilon)


def rms_norm(x: Any, weight: Any = None, *, axis: Any = -1, epsilon: float = 1e-5) -> Any:
    """x / sqrt(mean(x**2) + epsilon) * weight, in the type of x."""
    return _apply_norm("rms", x, weight, None, axis, epsilon)


def cross_entropy(
    logits: Any, labels: Any, *, axis: int = -1, ignore_index: int | None = -100
) -> Any:
    """For each slice, -log_softmax at its label: 0 for `ignore_index`, and NaN out of range."""
    logits = _to_floats(logits, "cross_entropy")
    (own,) = count_from_end(axis, logits.ndim)
    return _cross_entropy(logits, to_array(labels, "cross_entropy"), own, ignore_index)
