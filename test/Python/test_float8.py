"""8-bit floats, and `count_nonzero`, from Python."""

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

import red

pytestmark = pytest.mark.parametrize("target", ["cpu", "emulator"])
FLOAT8 = pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
X = np.float32([[448, 448, -0.0, 1.5], [0, -2, 2**-9, 0]])


@pytest.mark.sampled
@FLOAT8
def test_totals_are_float32_and_selections_keep_the_type(dtype, target):
    x = X.astype(dtype)
    for found, expected in [
        (red.sum(x, 1, target=target), X.sum(1)),
        (red.mean(x, 0, target=target), X.mean(0)),
        (
            red.sum(x, 0, dtype=dtype, where=X < 9, target=target),
            X.sum(0, where=X < 9).astype(dtype),
        ),
        (red.max(x, 1, target=target), X.max(1).astype(dtype)),
        (red.max(x, 1, where=X < 0, initial=-4, target=target), np.array([-4, -2], dtype)),
        (red.argmin(x, 1, target=target), X.argmin(1)),
        (red.topk(x, 1, target=target)[0], X.max(1, keepdims=True).astype(dtype)),
        (red.reduce_grad("sum", x, 2.0, target=target), np.full(X.shape, 2, dtype)),
    ]:
        np.testing.assert_array_equal(found, expected, strict=True)


@FLOAT8
def test_the_frameworks_get_their_own_types(dtype, target):
    name = np.dtype(dtype).name
    top = red.max(torch.from_numpy(X).to(getattr(torch, name)), 1, target=target)
    assert top.dtype == getattr(torch, name) and top.float().tolist() == [448, 2**-9]
    top = red.max(jnp.asarray(X, dtype), 1, target=target)
    assert top.dtype == dtype and top.tolist() == [448, 2**-9]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "u8", "f2", "f8", ml_dtypes.float8_e5m2])
def test_count_nonzero(dtype, target):
    values = np.random.default_rng(0).choice([0, 0, 1, 128], (70, 300))
    x = values.astype(dtype)
    for axis in (None, 0, 1):
        expected = np.count_nonzero(values, axis, keepdims=True)
        found = red.count_nonzero(x, axis, keepdims=True, target=target)
        np.testing.assert_array_equal(found, expected, strict=True)
    assert red.count_nonzero(x, where=values > 1, target=target) == (values > 1).sum()


def test_a_nan_is_nonzero_and_a_negative_zero_is_not(target):
    assert red.count_nonzero([np.nan, -0.0, 1e-320], target=target) == 2
    assert red.count_nonzero(np.empty((0, 2)), 0, target=target).tolist() == [0, 0]
