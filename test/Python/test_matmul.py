"""`red.matmul`, and `@` in a fused function."""

import itertools
import operator
import tracemalloc

import dask.array as da
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pyopencl.array
import pytest
import torch

import red
from examples.contraction_order import add_products
from red import _jit
from red_harness.opencl import create_queue, needs_pocl

BF16, F8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
TARGETS = ["cpu", "emulator", pytest.param("opencl", marks=needs_pocl)]


def draw(*shape, dtype=np.float32):
    """Small integers, whose sums are exact in any order."""
    low = -3 if np.dtype(dtype).kind not in "bu" else 0
    return np.random.default_rng(shape).integers(low, 3, shape).astype(dtype)


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert found.dtype == expected.dtype
    if isinstance(found, torch.Tensor):
        found, expected = found.double(), expected.double()
    np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


A, B = draw(5, 7), draw(7, 4)
SHAPES = [
    ((7,), (7,)),
    ((7,), (7, 4)),
    ((5, 7), (7,)),
    ((1, 1), (1, 1)),
    ((5, 1), (1, 4)),
    ((3, 5, 7), (7, 4)),
    ((5, 7), (3, 7, 4)),
    ((7,), (2, 3, 7, 4)),
    ((2, 3, 5, 7), (7,)),
    ((3, 5, 7), (3, 7, 4)),
    ((1, 5, 7), (3, 7, 4)),
    ((2, 1, 5, 7), (3, 7, 1)),
    ((1, 1, 1, 7), (1, 7, 4)),
    ((0,), (0,)),
    ((5, 0), (0, 4)),
    ((0, 7), (7, 4)),
    ((5, 7), (7, 0)),
    ((1, 5, 7), (0, 7, 4)),
]


@pytest.mark.parametrize("target", TARGETS)
def test_shapes_follow_numpy(target, share):
    for left, right in share(SHAPES):
        a, b = draw(*left), draw(*right)
        assert_same(red.matmul(a, b, target=target), a @ b)


@pytest.mark.parametrize("target", TARGETS)
def test_an_empty_sum_is_a_positive_zero(target):
    assert red.matmul(A[:, :0], B[:0], target=target).tobytes() == bytes(5 * 4 * 4)


def test_types_follow_numpy(share):
    for left, right in share(list(itertools.product("?bBhiIqQefd", repeat=2)), one_in=12):
        # The negative numbers become large unsigned ones, and the products of bytes wrap.
        a, b = (A * 20).astype(np.int64).astype(left), (B * 10).astype(np.int64).astype(right)
        with np.errstate(over="ignore"):
            expected = a @ b
        found = red.matmul(a, b)
        assert found.dtype == expected.dtype
        if expected.dtype.kind == "f":
            scale = abs(a.astype(float)) @ abs(b.astype(float))
            assert (abs(found - expected) <= 8 * np.finfo(found.dtype).eps * scale).all()
        else:
            assert_same(found, expected)


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    ("left", "right", "dtype", "expected"),
    [
        (np.float16([1] * 4096), np.float16([1] * 4096), None, np.float16(4096)),
        (np.ones(1024, BF16), np.ones(1024, BF16), None, BF16(1024)),
        (np.ones(257, BF16), np.ones(257, BF16), np.float32, np.float32(257)),
        (np.ones(257, BF16), np.ones(257, np.float16), None, np.float32(257)),
        (np.full(3, 448, F8), np.full(3, 448, F8), None, np.float32(3 * 448**2)),
        (np.full(3, 448, F8), np.int8([1, 2, 100]), None, np.float32(103 * 448)),
        (np.int8([-128] * 3), np.int8([127] * 3), np.int32, np.int32(-48768)),
        (np.uint8([255] * 3), np.uint8([255] * 3), np.int32, np.int32(195075)),
        (np.uint8([255] * 3), np.int8([-128] * 3), torch.int32, np.int32(-97920)),
        (np.uint64([2**63 + 1]), np.int64([3]), np.int64, np.int64(3 - 2**63)),
        (np.int64([300]), np.int64([1]), np.int8, np.int8(44)),
        ([True] * 3, [True] * 3, np.int32, np.int32(3)),
        (np.int32([100001, -100000]), np.int32([1, 1]), np.float16, np.float16(1)),
        (np.float32([2**24, 1]), np.float32([1, 1]), np.float64, np.float64(2**24 + 1)),
        ([2.0**24 + 1, -(2.0**24)], [1.0, 1.0], np.float32, np.float32(1)),
    ],
)
def test_narrow_types_add_in_wider_ones(left, right, dtype, expected):
    assert_same(red.matmul(left, right, dtype=dtype), expected)


def list_layouts(x):
    """Views that have the values of `x`."""
    reversed_rows, gaps = x[::-1].copy()[::-1], np.repeat(x, 3, -1)[..., ::3]
    return [x, np.asfortranarray(x), reversed_rows, gaps, x[..., ::-1].copy()[..., ::-1]]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("length", [3, 70, 1100])
@pytest.mark.parametrize("target", TARGETS)
def test_a_row_has_the_same_bits_alone_or_in_a_batch_and_in_any_layout(target, length, share):
    rng = np.random.default_rng(length)
    a, b = (rng.standard_normal(shape, np.float32) for shape in ((18, length), (length, 37)))
    expected = add_products(a.T[:, :, None], b[:, None])
    for x, y in share(list(itertools.product(list_layouts(a), list_layouts(b))), one_in=8):
        assert_same(red.matmul(x, y, target=target), expected)
    for x, y, part in [
        (a[4], b, expected[4]),
        (a[4:5], np.asfortranarray(b), expected[4:5]),
        (a, b[:, 9], expected[:, 9]),
        (a[4], b[:, 9], expected[4, 9]),
        (a.reshape(3, 6, -1), np.broadcast_to(b, (3, *b.shape)), expected.reshape(3, 6, -1)),
    ]:
        assert_same(red.matmul(x, y, target=target), part)


def test_one_kernel_serves_many_shapes(tmp_path, monkeypatch):
    monkeypatch.setenv("RED_CACHE_DIR", str(tmp_path))
    _jit.forget_kernels()
    counts = set()
    for rows, length, columns in [(40, 70, 90), (41, 75, 83), (64, 128, 96), (57, 99, 100)]:
        a, b = draw(rows, length, dtype=np.int32), draw(length, columns, dtype=np.int32)
        assert_same(red.matmul(a, b), a @ b)
        counts.add(len(list(tmp_path.iterdir())))
    _jit.forget_kernels()
    assert len(counts) == 1


def test_a_view_is_not_copied():
    w = draw(512, 1024)[:, ::2].T
    red.matmul(w[0], w)
    tracemalloc.start()
    try:
        red.matmul(w[0], w)
        assert tracemalloc.get_traced_memory()[1] < w.nbytes / 10
    finally:
        tracemalloc.stop()


def test_the_result_is_in_the_library_of_the_first_operand():
    expected = A @ B
    assert_same(red.matmul(torch.tensor(A), B), torch.tensor(expected))
    assert_same(red.matmul(jnp.asarray(A), torch.tensor(B)), jnp.asarray(expected))
    assert_same(red.matmul(A, jnp.asarray(B)), expected)


@needs_pocl
def test_arrays_stay_on_their_device():
    a = pyopencl.array.to_device(create_queue(), A)
    assert_same(red.matmul(a, a.T).get(), A @ A.T)
    assert_same(red.matmul(a, B).get(), A @ B)
    assert_same(red.fuse(lambda x: x @ B + 1)(a).get(), A @ B + 1)


def test_out_may_have_any_layout_or_type_and_be_an_operand():
    square = draw(7, 7)
    for _ in range(2):
        a, b = square.copy(), square.copy()
        for out in (np.empty_like(a), np.empty((7, 7), np.float64, "F"), torch.empty(7, 7), b):
            assert red.matmul(a, b, out=out) is out
            np.testing.assert_array_equal(out, square @ square)


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (ValueError, r"rows in b .* \(5, 7\) and \(4, 7\)", lambda a: red.matmul(a, B.T)),
        (ValueError, "as many columns", lambda a: red.matmul(a, B[:1])),
        (ValueError, "batches that", lambda a: red.matmul(a + draw(2, 1, 1), draw(3, 7, 4))),
        (ValueError, "axes for b of matmul, found 0", lambda a: red.matmul(a, 2)),
        (ValueError, "axes for b of matmul, found 0", lambda a: red.matmul(a, True)),
        (ValueError, "axes for a of matmul, found 0", lambda a: red.matmul(2.0, a)),
        (ValueError, "found 64", lambda a: red.matmul(a, np.ones((1,) * 64))),
        (TypeError, "an array for b", lambda a: red.matmul(a, None)),
        (TypeError, "found complex64", lambda a: red.matmul(a, B.astype(np.complex64))),
        (TypeError, "same kind .* found int32", lambda a: red.matmul(a, B, dtype=np.int32)),
    ],
)
def test_a_mistake_is_named_fused_or_not(error, message, function):
    for each in (function, red.fuse(function)):
        with pytest.raises(error, match=message):
            each(A)


LIBRARIES = {"numpy": np.asarray, "torch": torch.tensor, "jax": jnp.asarray}
# Each takes its argument, and an array that it has captured.
SPELLINGS = {
    "operator": lambda x, w: x @ w,
    "reflected": lambda x, w: w.T @ x.T,
    "np.matmul": lambda x, w: np.matmul(x * 2, w),
    "red.matmul": lambda x, w: red.matmul(w.T, x.mT, dtype=np.float64),
    "with itself": lambda x, _: x @ x.T @ x,
    "to a scalar": lambda x, _: red.sum(x, 0) @ red.max(x, 0),
    "one row": lambda x, w: red.sum(x, 0, keepdims=True) @ w + x @ w,
    "layer": lambda x, w: red.max(abs(x @ w + red.min(w, 0)), -1),
}


@pytest.mark.sampled
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_fused_product_is_the_unfused_one(name, library):
    x, w = map(LIBRARIES[library], (A, B))
    expected = SPELLINGS[name](x, w)
    assert_same(red.fuse(lambda x: SPELLINGS[name](x, w))(x), expected)
    assert_same(red.fuse(SPELLINGS[name])(x, w), expected)


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    ("function", "a", "b"),
    [
        (operator.matmul, A.astype(BF16), B.astype(BF16)),
        (operator.matmul, A.astype(F8), B.astype(F8)),
        (operator.matmul, A > 0, B > 0),
        (operator.matmul, A.astype(np.int8) * 40, B.astype(np.uint8)),
        (operator.matmul, A.astype(np.int32), B),
        (operator.matmul, A, B.tolist()),
        (operator.matmul, A.tolist(), B),
        (operator.matmul, jnp.int32([2049, -2048]), jnp.float16([1, 0])),
        (operator.matmul, jnp.asarray(A, BF16), jnp.asarray(B, BF16)),
        (operator.matmul, jnp.full((5, 7), 2.0), jnp.asarray(B, jnp.float16)),
        (operator.matmul, A.astype(np.float64), jnp.asarray(B)),
        (operator.matmul, torch.tensor(A), B),
        (torch.matmul, torch.tensor(A).bfloat16(), torch.tensor(B).bfloat16()),
        (torch.matmul, torch.tensor(draw(2, 1, 5, 7)), torch.tensor(draw(3, 7, 4))),
        (lambda a, b: a @ b.mT, draw(2, 1, 5, 7), draw(3, 4, 7)),
        (lambda a, b: a.T @ b.T, draw(7, 5, 2), draw(7)),
    ],
)
def test_a_fused_product_has_the_type_that_its_library_gives(function, a, b):
    assert_same(red.fuse(function)(a, b), function(a, b))


def test_what_a_library_refuses_is_refused():
    fused = red.fuse(operator.matmul)
    with pytest.raises(RuntimeError, match="same dtype"):
        fused(torch.tensor(A), torch.tensor(B).double())
    with pytest.raises(ValueError, match="not have enough dimensions"):
        fused(A, 2)


def test_an_update_by_a_product_binds_a_tensor_anew_and_is_refused_for_numpy():
    x = torch.tensor(A)
    assert_same(red.fuse(operator.imatmul)(x, torch.tensor(B)), torch.tensor(A @ B))
    assert_same(x.numpy(), A)
    with pytest.raises(TypeError, match="write `a = a @ b`"):
        red.fuse(operator.imatmul)(A.copy(), draw(7, 7))


@pytest.mark.parametrize("is_argument", [False, True])
@pytest.mark.parametrize("updated", [0, 1])
def test_an_update_that_a_transpose_would_see_is_refused(updated, is_argument):
    def function(x):
        y = x if is_argument else x * 2
        aliases = [y, y.T]
        aliases[updated] += 1
        return aliases

    x = A.copy()
    with pytest.raises(TypeError, match="of a view, or of its array"):
        red.fuse(function)(x)
    assert_same(x, A)


def test_a_product_with_a_transpose_can_be_updated():
    def layer(x, w):
        y = x @ w.T
        y += 1
        return y

    assert_same(red.fuse(layer)(A, B.T), A @ B + 1)


def test_a_dask_array_is_refused_unfused():
    for a, b in [(A, da.from_array(B)), (da.from_array(B.T), A.T)]:
        with pytest.raises(TypeError, match="found a Dask array"):
            red.matmul(a, b)
