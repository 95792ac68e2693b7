"""`red.jax` against JAX's own functions, and under its transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from jax_samples import Theirs, assert_like, using_64_bits

import red.jax

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(3, 4, 5)), RNG.normal(size=5)
MASK = np.array([True, False, True, True, False])
LABELS = np.array([[0, 4, -100, 1]] * 3)
HOLES = np.where(RNG.random(X.shape) < 0.2, np.nan, 0)


def with_nans(x):
    return x + HOLES.astype(x.dtype)


SMOOTH = {
    "sum": lambda m, x: m.sum(x, (0, 2), keepdims=True, initial=2, where=MASK),
    "prod": lambda m, x: m.prod(x, 1),
    "nansum": lambda m, x: m.nansum(with_nans(x), -1),
    "nanprod": lambda m, x: m.nanprod(with_nans(x), 0, initial=x[0, 0, 0]),
    "min": lambda m, x: m.min(x, -1, initial=0, where=MASK),
    "max": lambda m, x: m.max(x),
    "amax": lambda m, x: m.amax(x, [0, 1]),
    "amin": lambda m, x: m.amin(x, 0),
    "nanmin": lambda m, x: m.nanmin(with_nans(x), 2),
    "nanmax": lambda m, x: m.nanmax(with_nans(x), (0, 1), keepdims=True),
    "ptp": lambda m, x: m.ptp(x, 1),
    "mean": lambda m, x: m.mean(x, 2, where=MASK),
    "nanmean": lambda m, x: m.nanmean(with_nans(x), 2),
    "var": lambda m, x: m.var(x, 1, correction=1),
    "std": lambda m, x: m.std(x, (1, 2), where=MASK),
    "nanvar": lambda m, x: m.nanvar(with_nans(x), (0, 1), ddof=1),
    "nanstd": lambda m, x: m.nanstd(with_nans(x)),
    "logsumexp": lambda m, x: m.logsumexp(x, -1, where=MASK),
    "softmax": lambda m, x: m.softmax(x, (1, 2), where=MASK),
    "log_softmax": lambda m, x: m.log_softmax(x, 0),
    "standardize": lambda m, x: m.standardize(x, 1) + m.standardize(x, where=MASK),
    "layer_norm": lambda m, x: m.layer_norm(x, x[0, 0], x[1]),
    "rms_norm": lambda m, x: m.rms_norm(x, x[0, 0]),
    "cross_entropy": lambda m, x: m.cross_entropy(x, LABELS),
    "top_k": lambda m, x: m.top_k(x, 2)[0],
}
CALLS = {
    **SMOOTH,
    "all": lambda m, x: m.all(x > -1, -1, where=MASK),
    "any": lambda m, x: m.any(x, 0),
    "count_nonzero": lambda m, x: m.count_nonzero(x > 0, (0, 1)),
    "argmin": lambda m, x: m.argmin(x),
    "argmax": lambda m, x: m.argmax(x, 1, keepdims=True),
    "nanargmin": lambda m, x: m.nanargmin(with_nans(x).at[0].set(np.nan), 2),
    "nanargmax": lambda m, x: m.nanargmax(with_nans(x), 0),
    "argsort": lambda m, x: m.argsort(x, 1, descending=True),
}


def test_every_function_is_called():
    assert set(CALLS) == set(red.jax.__all__) - {"lower"}


@pytest.mark.parametrize("name", CALLS)
def test_values_under_jit_and_vmap(name):
    batch = jnp.stack([jnp.asarray(X, jnp.float32) * each for each in (1, -2)], 1)
    own, other = (lambda x, m=m: CALLS[name](m, x) for m in (red.jax, Theirs()))
    assert_like(own(batch[:, 0]), jax.jit(other)(batch[:, 0]))
    assert_like(jax.jit(jax.vmap(own, 1))(batch), jax.jit(jax.vmap(other, 1))(batch))


@pytest.mark.sampled(8)
@pytest.mark.parametrize("name", SMOOTH)
def test_derivatives(name):
    with using_64_bits():
        function = jax.jit(lambda x: SMOOTH[name](red.jax, x))
        has_second = name in ("softmax", "log_softmax", "layer_norm", "var", "cross_entropy")
        check_grads(function, [jnp.asarray(X)], order=1 + has_second, eps=1e-6)


def test_gradients_of_each_example():
    x = jnp.asarray(X, jnp.float32)
    found, expected = (
        jax.vmap(jax.grad(lambda w, x, m=m: m.softmax(m.layer_norm(x, w, w))[0, 1]), (None, 0))(
            x[0, 0], x
        )
        for m in (red.jax, Theirs())
    )
    assert_like(found, expected)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "bfloat16"])
@pytest.mark.parametrize("has_64_bits", [False, True])
def test_result_types(dtype, has_64_bits):
    with using_64_bits(has_64_bits):
        x = jnp.asarray(abs(X[0]) * 2, dtype)
        for name in ("sum", "mean", "max", "var", "argmax", "logsumexp", "argsort"):
            assert_like(getattr(red.jax, name)(x, 0), getattr(Theirs(), name)(x, 0), 0.02)


def test_xla_calls_the_kernel_itself():
    lowered = jax.jit(red.jax.softmax).lower(jnp.ones((2, 3))).as_text()
    assert "custom_call @red_call" in lowered
    assert "callback" not in lowered


def test_no_elements_and_scalars():
    empty = jnp.zeros((0, 3))
    for call in (
        lambda m: m.sum(empty, 0),
        lambda m: m.var(empty, 1),
        lambda m: m.max(empty, 0, initial=2),
        lambda m: m.mean(2.5),
    ):
        assert_like(call(red.jax), call(jnp))


def test_wrong_calls_raise_as_in_jax():
    x = jnp.ones((0, 3))
    for error, call in [
        (ValueError, lambda m: m.max(x, 0)),
        (ValueError, lambda m: m.sum(x, 2)),
        (ValueError, lambda m: m.max(x.T[:, :0], 0, where=True)),
        (TypeError, lambda m: m.sum([1, 2])),
        (NotImplementedError, lambda m: m.sum(x, out=1)),
    ]:
        for module in (jnp, red.jax):
            with pytest.raises(error):
                call(module)
    with pytest.raises(TypeError, match="complex64"):
        red.jax.sum(jnp.ones(2, jnp.complex64))
