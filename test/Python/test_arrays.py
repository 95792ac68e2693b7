"""The arrays of each library go in without a copy, and the result is of their kind."""

import array
import tracemalloc

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pyarrow
import pytest
import torch

import red

X = np.arange(12, dtype=np.float32).reshape(3, 4)


class OnlyDlpack:
    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


@pytest.mark.parametrize(
    "wrap",
    [np.asarray, torch.from_numpy, memoryview, OnlyDlpack],
    ids=lambda wrap: wrap.__name__,
)
@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_a_view_is_not_copied(wrap, name):
    x = np.random.default_rng(0).integers(0, 9, (2000, 2000)).astype(np.float32)[::2, 1:].T
    tracemalloc.start()
    found = getattr(red, name)(wrap(x), 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    np.testing.assert_array_equal(found, getattr(np, name)(x, 0))


def test_a_huge_broadcast_is_read_in_place():
    row = np.arange(2**16, dtype=np.int8)
    for wide in (np.broadcast_to(row, (2**17, 2**16)), torch.from_numpy(row).expand(2**17, -1)):
        assert int(red.max(wide)) == 127


def test_torch():
    x = torch.from_numpy(X)
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        found = red.sum(x.to(dtype).T, 0, where=x.T > 0)
        assert (type(found), found.dtype, found.tolist()) == (torch.Tensor, dtype, [6, 22, 38])
    total = red.sum(x.to(torch.int8), dtype=torch.int16)
    assert (total.shape, total.dtype, total.item()) == ((), torch.int16, 66)
    out = torch.zeros(4, dtype=torch.float64)
    assert red.max(x, 0, out=out) is out
    assert out.tolist() == [8, 9, 10, 11]
    assert red.min(torch.complex(x, x).conj().imag).item() == -11


def test_jax():
    x = jnp.asarray(X, jnp.bfloat16)
    found = red.max(x, 1, keepdims=True)
    assert isinstance(found, jax.Array)
    assert (found.dtype, found.tolist()) == (jnp.bfloat16, [[3], [7], [11]])
    assert red.sum(jnp.full(4, 2**30, jnp.int32)).item() == 2**32
    large = jnp.ones((1000, 1000))
    tracemalloc.start()
    assert red.sum(large).item() == 1e6
    assert tracemalloc.get_traced_memory()[1] < large.nbytes / 10
    tracemalloc.stop()


def test_what_numpy_can_read():
    frozen = X.copy()
    frozen.flags.writeable = False
    packed = np.zeros(12, [("pad", "u1"), ("value", "f4")])
    packed["value"] = X.ravel()
    others = [X.tolist(), X.astype(">f4"), X.astype(">i2"), array.array("h", range(12))]
    for x in [frozen, packed["value"], X.astype(ml_dtypes.bfloat16), bytes(range(12)), *others]:
        assert red.sum(x) == red.sum(x) == 66
    assert red.sum(X.astype(">f4"), 0).dtype == np.float32
    assert (red.max(3), red.mean(True), red.sum([])) == (3, 1.0, 0.0)
    assert red.sum(OnlyDlpack(torch.ones(3, dtype=torch.bfloat16))).dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda: X.astype(complex), "complex128"),
        (lambda: X.astype(object), "object"),
        (lambda: [2**70], "object"),
        (lambda: np.array(["a"]), "U1"),
        (lambda: X.astype("m8[s]"), "timedelta64"),
        (lambda: X.astype(ml_dtypes.float8_e3m4), "float8_e3m4"),
        (lambda: np.ma.masked_less(X, 3), "masked"),
        (lambda: torch.ones(3, requires_grad=True), "gradient"),
        (lambda: torch.ones(3, dtype=torch.complex64), "complex64"),
        (lambda: torch.eye(3).to_sparse(), "sparse"),
        (lambda: torch.ones(3, device="meta"), "meta"),
        (lambda: jnp.ones(3, jnp.complex64), "complex64"),
        (lambda: OnlyDlpack(X.astype(np.complex64)), "complex64"),
    ],
)
def test_what_is_unsupported_is_named(create, cause):
    red.sum(X)
    with pytest.raises(TypeError, match=cause):
        red.sum(create())


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap, jax.make_jaxpr])
def test_a_tracer_is_named(transform):
    for function in (
        red.sum,
        lambda x: red.topk(x, 1)[0],
        lambda x: red.reduce_grad("sum", X, x.sum()),
    ):
        with pytest.raises(TypeError, match="tracer"):
            transform(function)(jnp.asarray(X))


def test_the_advice_for_a_masked_array_gives_its_result():
    x = np.ma.masked_less(X, 3)
    with pytest.raises(TypeError, match=r"`x.data` with `where=~x.mask`"):
        red.mean(x)
    assert red.mean(x.data, where=~x.mask) == x.mean()


def test_arrow_arrays_that_dlpack_cannot_describe():
    assert red.sum(pyarrow.array([1, 2, 4])) == 7
    assert red.nansum(pyarrow.array([1, None, 4])) == 5
    assert np.isnan(red.max(pyarrow.array([1.0, None])))
    assert red.argsort(pyarrow.array([None, 2.0, 1.0])).tolist() == [2, 1, 0]
    assert red.sum(X[0], where=pyarrow.array([True, False, True, True])) == 5


@pytest.mark.parametrize("rows", [20_000, 9_000_000])
def test_large_results_share_no_memory_and_can_be_resized(rows):
    x = np.broadcast_to(np.float32([1, 2]), (rows, 2))
    red.max(x, 1)
    sums, lows = red.sum(x, 1), red.min(x, 1)
    assert (sums == 3).all()
    assert (lows == 1).all()
    assert sums.ctypes.data % 64 == 0
    sums.resize(2 * rows, refcheck=False)
    assert (sums[rows - 1], sums[rows]) == (3, 0)
    lows.resize(2, refcheck=False)
    assert lows.tolist() == [1, 1]


@pytest.mark.parametrize("start", [0, 1, 37])
@pytest.mark.parametrize(("dtype", "step"), [(np.uint8, 1), (np.float32, 1), (np.float32, 2)])
def test_a_large_out_may_start_anywhere_in_a_cache_line(dtype, step, start):
    count = (16 << 20) // np.dtype(dtype).itemsize + 5
    x = np.random.default_rng(0).integers(1, 256, (count, 1), np.uint8).astype(dtype)
    found = np.zeros(count * step + 128, dtype)
    expected = found.copy()
    place = slice(start, start + count * step, step)
    expected[place] = x[:, 0]
    red.max(x, axis=1, out=found[place])
    assert np.array_equal(found, expected)
