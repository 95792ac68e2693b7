"""Softmax and `standardize` of `jax.nn`, and the norms and the loss that JAX lacks."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp

from red.jax import _layer_rules, _reductions
from red.jax._documentation import described
from red.jax._primitive import count_from_end, expand, is_float, mask, to_array, widen
from red.jax._programs import Axes

__all__ = ["cross_entropy", "layer_norm", "log_softmax", "rms_norm", "softmax", "standardize"]

# Outside `jit`, this spares each call the writing of its program.
_softmax = jax.jit(_layer_rules.softmax, static_argnums=(2, 3))
_normalize = jax.jit(_layer_rules.normalize, static_argnums=(3, 4, 5))
_cross_entropy = jax.jit(_layer_rules.cross_entropy, static_argnums=(2, 3))


def _to_floats(x: Any, name: str) -> Any:
    x = to_array(x, name)
    return x if is_float(x.dtype) else x.astype(jnp.result_type(x, float))


def _to_mask(where: Any, rank: int) -> Any:
    return None if where is None else expand(to_array(where, "`where`").astype(bool), rank)


def _apply_softmax(name: str, x: Any, axis: Any, where: Any) -> Any:
    x = _to_floats(x, name)
    return _softmax(x, _to_mask(where, x.ndim), count_from_end(axis, x.ndim), name != "softmax")


@described
def softmax(x: jax.typing.ArrayLike, axis: Any = -1, where: Any = None) -> jax.Array:
    """`jax.nn.softmax`.

    Example:
        >>> red.jax.softmax(jnp.zeros(2)).tolist()
        [0.5, 0.5]
    """
    return _apply_softmax("softmax", x, axis, where)


@described
def log_softmax(x: jax.typing.ArrayLike, axis: Any = -1, where: Any = None) -> jax.Array:
    """`jax.nn.log_softmax`.

    Example:
        >>> red.jax.log_softmax(jnp.array([0.0, 1000.0])).tolist()
        [-1000.0, 0.0]
    """
    return _apply_softmax("log_softmax", x, axis, where)


def _apply_norm(norm: str, x: Any, weight: Any, bias: Any, axis: Any, epsilon: float) -> Any:
    x = _to_floats(x, "a norm")
    options = count_from_end(axis, x.ndim), norm, float(epsilon)
    weight, bias = (None if each is None else _to_floats(each, "a norm") for each in (weight, bias))
    return _normalize(x, expand(weight, x.ndim), expand(bias, x.ndim), *options)


@functools.partial(jax.jit, static_argnums=(1, 6))
def _standardize_in_steps(
    x: Any, axes: Axes, mean: Any, variance: Any, epsilon: Any, where: Any, algorithm: str
) -> Any:
    """For the options that the kernel lacks. No step overflows unless the result does."""
    dtype = jnp.result_type(*(each for each in (x, mean, variance, epsilon) if each is not None))
    options = {"axis": axes, "keepdims": True, "where": where}
    # The difference of two halves is finite.
    halves, epsilon = widen(x) / 2, widen(epsilon) / 4
    # One float cannot hold a mean closely enough, so it is split in two.
    high = jax.lax.stop_gradient(_reductions.mean(halves, **options))
    shifted = halves - high
    low = _reductions.mean(shifted, **options)
    deviations = shifted - low if mean is None else halves - widen(mean) / 2
    if variance is not None:
        return (deviations * jax.lax.rsqrt(widen(variance) / 4 + epsilon)).astype(dtype)
    # About a given mean, JAX takes mean((x - mean)²) if "stable", and otherwise mean(x²) - mean².
    # Each is the variance plus a product.
    offset = factor = jnp.zeros_like(low)
    if mean is not None:
        offset = (high - widen(mean) / 2) + low
        factor = offset if algorithm == "stable" else (high + widen(mean) / 2) + low
    # Scaling a slice does not change its result. This scale keeps the squares in range, and is
    # never subnormal, which XLA would take for 0.
    unit = jnp.maximum(abs(mask(where, shifted)), jnp.sqrt(abs(epsilon)))
    unit = jnp.maximum(unit, jnp.sqrt(abs(offset)) * jnp.sqrt(abs(factor)))
    unit = jax.lax.stop_gradient(unit).max(axes, keepdims=True, initial=0)
    scale = 1 / jnp.minimum(unit, 1 / jnp.finfo(unit.dtype).tiny / 2)
    spread = _reductions.var(shifted * scale, **options) + (offset * scale) * (factor * scale)
    spread = jnp.where(spread < 0, 0, spread) + epsilon * scale * scale
    return (deviations * scale * jax.lax.rsqrt(spread)).astype(dtype)


@described
def standardize(
    x: jax.typing.ArrayLike,
    axis: Any = -1,
    mean: Any = None,
    variance: Any = None,
    epsilon: Any = 1e-5,
    where: Any = None,
    *,
    algorithm: str = "fast",
) -> jax.Array:
    """`jax.nn.standardize`. With either algorithm, the variance is stable for a large mean.

    Example:
        >>> red.jax.standardize(jnp.array([1.0, 3.0]), epsilon=0).tolist()
        [-1.0, 1.0]
    """
    if algorithm not in ("fast", "stable"):
        raise ValueError(f"expected 'fast' or 'stable' for algorithm, found {algorithm!r}")
    if mean is variance is where is None and not isinstance(epsilon, jax.Array):
        return _apply_norm("standard", x, None, None, axis, epsilon)
    x = _to_floats(x, "standardize")
    given = (None if y is None else to_array(y, "standardize") for y in (mean, variance, epsilon))
    axes = count_from_end(axis, x.ndim)
    return _standardize_in_steps(x, axes, *given, _to_mask(where, x.ndim), algorithm)


@described
def layer_norm(
    x: jax.typing.ArrayLike,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: Any = -1,
    epsilon: float = 1e-5,
) -> jax.Array:
    """`standardize(x) * weight + bias`, in the type of x.

    Example:
        >>> red.jax.layer_norm(jnp.array([1.0, 3.0]), bias=10.0, epsilon=0).tolist()
        [9.0, 11.0]
    """
    return _apply_norm("standard", x, weight, bias, axis, epsilon)


@described
def rms_norm(
    x: jax.typing.ArrayLike, weight: Any = None, *, axis: Any = -1, epsilon: float = 1e-5
) -> jax.Array:
    """x / sqrt(mean(x**2) + epsilon) * weight, in the type of x.

    Example:
        >>> red.jax.rms_norm(jnp.array([2.0, -2.0]), epsilon=0).tolist()
        [1.0, -1.0]
    """
    return _apply_norm("rms", x, weight, None, axis, epsilon)


@described
def cross_entropy(
    logits: jax.typing.ArrayLike, labels: Any, *, axis: int = -1, ignore_index: int | None = -100
) -> jax.Array:
    """For each slice, -log_softmax at its label: 0 for `ignore_index`, and NaN out of range.

    Example:
        >>> red.jax.cross_entropy(jnp.array([[0.0, 1000.0]]), jnp.array([0])).tolist()
        [1000.0]
    """
    logits = _to_floats(logits, "cross_entropy")
    (own,) = count_from_end(axis, logits.ndim)
    labels = to_array(labels, "cross_entropy")
    if not jnp.issubdtype(labels.dtype, jnp.integer):
        raise TypeError(f"expected integers for labels, found {labels.dtype}")
    ignore = None if ignore_index is None else operator.index(ignore_index)
    # No label equals a number outside of its type, though it would after a cast.
    limits = jnp.iinfo(labels.dtype)
    is_possible = ignore is not None and limits.min <= ignore <= limits.max
    return _cross_entropy(logits, labels, (own,), ignore if is_possible else None)
