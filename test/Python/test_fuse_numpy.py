"""A fused function takes NumPy's indexing, views, functions and methods, with NumPy's results."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import red

X = np.arange(60, dtype=np.float32).reshape(3, 4, 5) * 7 % 13 - 4


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_allclose(np.asarray(found), np.asarray(expected), 1e-5, strict=True)


def check(function, *arguments, **options):
    assert_same(red.fuse(function)(*arguments, **options), function(*arguments))


def draw_item(rng, extent):
    def draw_bound():
        return None if rng.random() < 0.4 else int(rng.integers(-extent - 2, extent + 3))

    if rng.random() < 0.3:
        return int(rng.integers(-extent, extent))
    return slice(draw_bound(), draw_bound(), [None, 1, 2, -1, -3][rng.integers(5)])


@pytest.mark.parametrize("target", ["cpu", "emulator"])
def test_random_indices(target):
    rng, indices = np.random.default_rng(0), []
    for _ in range(24 if target == "cpu" else 6):
        index = [draw_item(rng, extent) for extent in X.shape]
        index.insert(rng.integers(4), [None, ...][rng.integers(2)])
        indices.append(tuple(index))
    check(lambda x: tuple(x[each] for each in indices), X, target=target)
    check(lambda x: tuple((x + 1)[each].sum() for each in indices[:6]), X, target=target)


RESHAPES = [-1, (12, 5), (3, -1), (6, 10), (2, 2, 1, 15), (1, 3, 2, 2, 5, 1), (3, 4, 5), (-1, 2)]
PROGRAMS = {
    "numbers": lambda x: (x[1], x[-1, 2, 3], x[0, 0, 0, ...], x[np.int64(1)], x[()]),
    "differences": lambda x: (x[1:] - x[:-1], x / x[..., :1].clip(1), x[:, None] - x[None]),
    "arrays": lambda x: (x[:, [3, -1]], x[1:, None, :, np.array([[0], [4]])], x[[]]),
    "reshapes": lambda x: tuple(x.reshape(shape) for shape in RESHAPES),
    "reshaped views": lambda x: (x.T.reshape(10, 6).sum(1), x[:0].reshape(0, 2), x[1:].ravel()),
    "one element": lambda x: (x[:1, :1, 0].reshape(()), x.sum().reshape(1, 1), x.flatten()),
    "transposes": lambda x: (x.transpose(1, 2, 0), np.transpose(x), x.swapaxes(0, -1)),
    "axes": lambda x: (np.moveaxis(x, 0, -1), np.expand_dims(x, (0, -1)), x[:1, :, 2:3].squeeze()),
    "extents": lambda x: x.sum(0).reshape((x + 1).shape[1] * 5) * len(x) * x.size * np.shape(x)[2],
    "sums": lambda x: (x.sum(-1), np.sum(x), np.sum(x, 0, np.float64, None, True), x.mean((0, 2))),
    "spreads": lambda x: (x.var(1, ddof=1), np.std(x), np.ptp(x, axis=0), np.nanmean(x, 1)),
    "extremes": lambda x: (x.max(1), np.amin(a=x), x.argmax(), np.argmin(x, 2), (x > 7).any(0)),
    "scans": lambda x: (x.cumsum(1), np.cumsum(x), np.nancumsum(x.astype(np.int8), axis=0)),
    "sorts": lambda x: (np.sort(x), x.argsort(0, "stable"), np.median(x, 1)),
    "quantiles": lambda x: (np.quantile(x, [0.1, 0.9], 2), np.nanpercentile(x, 30)),
    "norms": lambda x: tuple(np.linalg.norm(x, n, -1) for n in (None, 0, 1, 2, 3, np.inf, -np.inf)),
    "whole norms": lambda x: (np.linalg.norm(x), np.linalg.norm(x.astype(int), "fro", (0, 1))),
    "averages": lambda x: (
        np.average(x),
        np.average(x, 1, [1, 2, 3, 4]),
        np.average(x, None, x + 9),
    ),
    "einsums": lambda x: (
        np.einsum("bij,bkj->bik", x, x),
        np.einsum("...j,j", x, x[0, 0]),
        np.einsum("ij,ij", x[0].astype(np.int8), x[1].astype(np.int8)),
        np.einsum("ijk->kj", x > 7),
        np.einsum("i,j->ji", x[0, 0], x[0, :, 0]),
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_what_it_gives_unfused(name):
    check(PROGRAMS[name], X)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, jnp.asarray])
def test_extents_and_axes_may_change_from_call_to_call(convert):
    def scale(x, axis):
        return red.sum(x[1:, None, ::2].reshape(len(x) - 1, -1), axis) / x.shape[axis]

    fused = red.fuse(scale)
    for x, axis in (X[0], 0), (X[0], 1), (X[:, 0, :3], 1), (X[0, :2, :1], 0), (X[0], 0):
        assert_same(fused(convert(x), axis), scale(convert(x), axis))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[3],
        lambda x: x[0, 0, 0, 0],
        lambda x: x[::0],
        lambda x: x.reshape(7, -1),
        lambda x: x.transpose(0, 1),
        lambda x: x.squeeze(0),
        lambda x: np.average(x, 0, [1, -1, 0]),
        lambda x: np.average(x, 0, [1, 2]),
        lambda x: np.einsum("ij,j", x, x),
        lambda x: np.linalg.norm(x, 1),
    ],
)
def test_an_error_is_the_one_that_numpy_raises(function):
    with pytest.raises((IndexError, ValueError, ZeroDivisionError)) as unfused:
        function(X)
    with pytest.raises(unfused.type):
        red.fuse(function)(X)


def update_beside_a_view(x):
    y = x * 2
    row = y[0]
    y += 1
    return row


@pytest.mark.parametrize(
    ("message", "function", "x"),
    [
        ("of a view, or of its array; write", update_beside_a_view, X),
        ("one axis at a time", lambda x: x[0, :, [1]], X),
        ("a mask; use np.where", lambda x: x[True], X),
        ("use red.var", lambda x: x.var(0, ddof=3), X),
        ("`mean` of np.var", lambda x: np.var(x, mean=0), X),
        ("`sort` of an array", lambda x: x.sort(), X),
        ("a diagonal", lambda x: np.einsum("ii", x[0, :, :4]), X),
        ("`var` of an array; use a function of red", lambda x: x.var(), torch.ones(3)),
        ("np.sum of a PyTorch or JAX array", np.sum, jnp.ones(3)),
    ],
)
def test_a_refusal_says_what_to_write(message, function, x):
    with pytest.raises(TypeError, match=message):
        red.fuse(function)(x)


def test_a_function_that_copies_forbids_no_later_update():
    def function(x):
        y, weights = x * 2, x[0, 0] + 9
        found = np.einsum("ijk,ijk->j", y, y), y.flatten(), np.average(y, 2, weights), y[:, [0]]
        y += 1
        weights += 1
        return *found, y, weights

    check(function, X)
