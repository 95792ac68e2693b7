"""Gives the programs their derivatives.

A reduction's tangent is a weighted sum of its input's. JAX transposes that into one elementwise
product, so a gradient runs only `red`'s reductions. Softmax and the norms have kernels for theirs.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from red import _programs
from red._kinds import find_kind
from red.jax._primitive import Axes, define_linear, run


class Reduction(NamedTuple):
    """The options of `red._programs.reduce`."""

    name: str
    axes: Axes
    keepdims: bool
    dtype: str
    correction: float = 0


def _is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def _widen(x: Any) -> Any:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _reduce_plainly(wanted: Reduction, x: Any, where: Any) -> Any:
    return run(_programs.reduce, [x, where], *wanted)


_reduce_floats = jax.custom_jvp(_reduce_plainly, nondiff_argnums=(0,))


def reduce(wanted: Reduction, x: Any, where: Any) -> Any:
    if _is_float(x.dtype) and _is_float(wanted.dtype):
        return _reduce_floats(wanted, x, where)
    return _reduce_plainly(wanted, jax.lax.stop_gradient(x), where)


def _weigh(wanted: Reduction, x: Any, y: Any, counts: Any) -> Any:
    """The derivative of `y` by each element. `counts` says which count, or is None for all."""
    kind, axes = find_kind(wanted.name), wanted.axes

    def reduce_along(name: str, terms: Any, where: Any = counts) -> Any:
        return reduce(Reduction(name, axes, True, x.dtype.name), terms, where)

    def count() -> Any:
        if counts is None:
            return math.prod(x.shape[axis] for axis in axes)
        return reduce_along("sum", jnp.broadcast_to(counts, x.shape), None)

    if kind.is_extreme:
        wins = x == y
        return wins / reduce_along("sum", wins)
    if kind.merge == "log_add_exp":
        return softmax(x, counts, axes, False)
    if kind.merge == "multiply":
        factors = x if counts is None else jnp.where(counts, x, 1)
        return run(_programs.reduce_grad, [factors, jnp.ones_like(y)], "prod", axes, True, 0)
    if kind.takes_correction:
        deviations = (x - reduce_along("mean", x)) / (count() - wanted.correction)
        return 2 * deviations if kind.name == "var" else deviations / y
    return 1 / jnp.asarray(count(), x.dtype) if kind.needs_count else 1


@_reduce_floats.defjvp
def _reduce_tangent(wanted: Reduction, given: Any, tangents: Any) -> tuple[Any, Any]:
    x, counts = given
    y = reduce(wanted, x, counts)
    if wanted.name.startswith("nan"):
        counts = ~jnp.isnan(x) if counts is None else counts & ~jnp.isnan(x)
    kept = y if wanted.keepdims else jnp.expand_dims(y, wanted.axes)
    terms = _widen(x if counts is None else jnp.where(counts, x, 0))
    weights = _weigh(wanted, terms, kept.astype(terms.dtype), counts)
    weights = weights if counts is None else jnp.where(counts, weights, 0)
    tangent = jnp.sum(weights * _widen(tangents[0]), wanted.axes, keepdims=wanted.keepdims)
    return y, tangent.astype(y.dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def softmax(x: Any, where: Any, axes: Axes, is_log: bool) -> Any:
    return run(_programs.softmax, [x, where], axes, is_log, x.dtype.name)


@softmax.defjvp
def _softmax_tangent(axes: Axes, is_log: bool, given: Any, tangents: Any) -> tuple[Any, Any]:
    y, where = softmax(*given, axes, is_log), given[1]
    if not is_log:
        # Its Jacobian is symmetric.
        return y, run(_programs.softmax_grad, [y, tangents[0]], axes, False)
    tangent = run(_programs.log_softmax_tangent, [y, tangents[0]], axes)
    return y, tangent if where is None else jnp.where(where, tangent, 0)


def _spell_softmax_grad(y: Any, dy: Any, options: Any) -> Any:
    axes, is_log = options
    if is_log:
        return dy - jnp.exp(y) * dy.sum(axes, keepdims=True)
    return y * (dy - (y * dy).sum(axes, keepdims=True))


def _transpose_softmax_grad(y: Any, dy: Any, options: Any) -> Any:
    axes, is_log = options
    if is_log:
        return run(_programs.log_softmax_tangent, [y, dy], axes)
    return run(_programs.softmax_grad, [y, dy], axes, False)


define_linear(_programs.softmax_grad, _spell_softmax_grad, _transpose_softmax_grad)
define_linear(
    _programs.log_softmax_tangent,
    lambda y, dx, options: dx - (jnp.exp(y) * dx).sum(options[0], keepdims=True),
    lambda y, dy, options: run(_programs.softmax_grad, [y, dy], *options, True),
)


@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def normalize(x: Any, weight: Any, bias: Any, options: tuple[Axes, str, float]) -> Any:
    return run(_programs.normalize, [x, weight, bias], *options)


def _run_normalize_grad(x: Any, dy: Any, options: Any) -> Any:
    return run(_programs.normalize_grad, [x, dy, None], *options)


@normalize.defjvp
def _normalize_tangent(options: Any, given: Any, tangents: Any) -> tuple[Any, Any]:
    (x, weight, bias), (dx, d_weight, d_bias) = given, tangents
    # With no weight, its Jacobian is symmetric.
    tangent = _run_normalize_grad(x, dx, options)
    if weight is not None:
        tangent = tangent * weight + normalize(x, None, None, options) * d_weight
    if bias is not None:
        tangent = tangent + d_bias
    return normalize(*given, options), tangent.astype(x.dtype)


def _spell_normalize_grad(x: Any, dy: Any, options: Any) -> Any:
    axes, norm, eps = options
    if norm == "standard":
        x, dy = (each - each.mean(axes, keepdims=True) for each in (x, dy))
    factor = jax.lax.rsqrt((x * x).mean(axes, keepdims=True) + eps)
    return factor * (dy - x * factor**2 * (x * dy).mean(axes, keepdims=True))


define_linear(_programs.normalize_grad, _spell_normalize_grad, _run_normalize_grad)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def cross_entropy(logits: Any, labels: Any, axis: int, ignore: int | None) -> Any:
    return run(_programs.cross_entropy, [logits, labels], axis, ignore, (), False)


@cross_entropy.defjvp
def _cross_entropy_tangent(axis: int, ignore: Any, given: Any, tangents: Any) -> tuple[Any, Any]:
    logits, labels = given
    is_label = jax.nn.one_hot(labels, logits.shape[axis], dtype=logits.dtype, axis=axis)
    weights = softmax(logits, None, (axis,), False) - is_label
    if ignore is not None:
        weights = jnp.where(jnp.expand_dims(labels == ignore, axis), 0, weights)
    return cross_entropy(*given, axis, ignore), (weights * tangents[0]).sum(axis)
