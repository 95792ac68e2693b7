"""`red.fuse` gives what NumPy gives for the same function."""

from collections import namedtuple

import numpy as np
import pytest
import torch

import red
from red._ufuncs import RULES

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((2, 30, 70), np.float32)


def assert_same(found, expected, rtol=1e-5):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol, rtol / 10)
    else:
        np.testing.assert_array_equal(found, expected)


def cosine(a, b, xp):
    return xp.sum(a * b, -1) / np.sqrt(xp.sum(a * a, -1) * xp.sum(b * b, -1))


def weighted_mean(a, b, xp):
    return xp.sum(a * abs(b), 0) / xp.sum(abs(b), 0)


def quantize(a, _b, xp):
    scale = xp.max(abs(a), 1, keepdims=True) / 127
    return np.clip(np.round(a / scale), -127, 127).astype(np.int8), scale


def residual_norm(a, b, xp):
    total = a + b
    return total, total / np.sqrt(xp.mean(total**2, 1, keepdims=True) + 1e-6)


def whole_range(a, b, xp):
    return xp.max(a) - xp.min(a), xp.argmax(a, 1), xp.mean(a, 0, where=b > 0)


def gelu(a, _b, _xp):
    return 0.5 * a * (1 + np.tanh(0.7978 * (a + 0.044715 * a**3)))


@pytest.mark.sampled
@pytest.mark.parametrize("target", ["cpu", "emulator"])
@pytest.mark.parametrize(
    "graph", [cosine, weighted_mean, quantize, residual_norm, whole_range, gelu]
)
def test_graph(graph, target):
    found, expected = red.fuse(lambda a, b: graph(a, b, red))(A, B, target=target), graph(A, B, np)
    assert type(found) is type(expected)
    for pair in zip(found, expected, strict=True) if type(found) is tuple else [(found, expected)]:
        assert_same(*pair)


VALUES = {
    np.float32: [0, -0.0, 1, -1, 0.5, -2.5, 7, 1e-20, 80, np.inf, -np.inf, np.nan],
    np.int8: [0, 1, -1, 2, 7, 8, -3, 127, -128],
    np.uint64: [0, 1, 5, 64, 2**63, 2**64 - 1],
    np.bool_: [False, True],
}


def is_defined(ufunc, dtype):
    """NumPy raises for a negative power of integers, and leaves their 1 / 0 to the machine."""
    try:
        result = ufunc.resolve_dtypes((np.dtype(dtype),) * ufunc.nin + (None,))[-1]
    except TypeError:
        return False
    is_own = result in (dtype, np.bool_) or ufunc is np.divide
    return dtype is np.float32 or (is_own and ufunc not in (np.power, np.reciprocal))


@pytest.mark.parametrize("dtype", VALUES)
def test_every_ufunc(dtype):
    ufuncs = [getattr(np, name) for name in RULES if hasattr(np, name)]
    ufuncs = [each for each in ufuncs if is_defined(each, dtype)]
    a, b = (each.ravel() for each in np.meshgrid(*[np.array(VALUES[dtype], dtype)] * 2))

    def apply_all(*operands):
        return [ufunc(*operands[: ufunc.nin]) for ufunc in ufuncs]

    with np.errstate(all="ignore"):
        for ufunc, *pair in zip(ufuncs, red.fuse(apply_all)(a, b), apply_all(a, b), strict=True):
            print(ufunc)
            assert_same(*pair)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x * n + 1,
        lambda x, n: x * (1 - n / 4),
        lambda x, n: x * np.sqrt(n),
        lambda x, n: x ** (n + 1) + np.int16(300),
        lambda x, n: np.where(x > -n, x, 0.5),
        lambda x, n: (x < 1000) & (x.astype(np.uint64) > x - n),
    ],
)
def test_promotion_is_that_of_numpy(function):
    x = np.int8([-5, 0, 100])
    assert_same(red.fuse(function)(x, 3), function(x, 3))


def test_a_function_takes_any_extents():
    @red.fuse
    def scaled(a, b, *, factor):
        return red.sum(a * b, -1) * factor

    for a, b in [(A, B), (A[:7], B[:1]), (A[:, :1], B), (A.T, B.T), (A[:0], B[:0]), (A, B[0])]:
        for factor in (0.5, 2.0):
            assert_same(scaled(a, b, factor=factor), (a * b).sum(-1) * factor, 1e-4)
    with pytest.raises(ValueError, match=r"multiply, found \(30, 70\) and \(3, 70\)"):
        scaled(A, B[:3], factor=1.0)


def test_functions_nest_and_see_their_surroundings():
    Pair = namedtuple("Pair", "y top")
    weight, inner = B[0].copy(), red.fuse(lambda x: x + 1)
    outer = red.fuse(lambda x: Pair(red.rms_norm(inner(x), weight), red.max(x, initial=9)))
    for _ in range(2):
        found = outer(torch.from_numpy(A))
        assert torch.equal(found.y, torch.from_numpy(red.rms_norm(A + 1, weight)))
        assert found.top == 9
        weight *= 2


def test_the_largest_unsigned_integers():
    large, floats = np.uint64([3, 2**63 + 3, 2**64 - 2]), np.float32([1, 1.5e19])
    assert_same(red.fuse(lambda n: n**n)(large), large**large)
    assert_same(red.fuse(lambda x: x.astype(np.uint64))(floats), floats.astype(np.uint64))


def test_results_are_arrays_of_their_own():
    first, second = red.fuse(lambda x: (x, x))(A)
    assert not np.shares_memory(first, second) and not np.shares_memory(first, A)
    assert_same(second, A)


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (TypeError, "a branch on data", lambda x, _: x if red.sum(x) > 0 else -x),
        (TypeError, "np.unique", lambda x, _: np.unique(x)),
        (TypeError, "add.reduce", lambda x, _: np.add.reduce(x)),
        (TypeError, "the ufunc gcd", lambda x, _: np.gcd(x, x)),
        (IndexError, "found 0", lambda x, _: x[0]),
        (TypeError, "matmul in place", lambda x, _: np.matmul(x, x, out=x)),
        (TypeError, "`strides`", lambda x, _: x / x.strides[0]),
        (TypeError, "`out` of sum", lambda x, _: red.sum(x, out=A)),
        (TypeError, "NoneType as a result", lambda _x, _n: None),
        (OverflowError, "300", lambda x, n: x + n),
        (ValueError, "not empty for max", lambda x, _: red.max(x)),
    ],
)
def test_anything_else_is_named(error, message, function):
    with pytest.raises(error, match=message):
        red.fuse(function)(np.int8([]), 300)


def test_a_value_cannot_outlive_its_trace():
    kept = []
    red.fuse(lambda x: kept.append(x) or x)(A)
    with pytest.raises(TypeError, match="another call"):
        red.fuse(lambda x: x + kept[0])(A)
