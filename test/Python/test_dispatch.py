"""What the dispatcher gives every op: a place in `red.fuse`, `out`, and caches that are right."""

import pickle

import dask.array as da
import numpy as np
import pytest
import torch

import red
from red._dispatch import dispatch
from red._op import Op
from red._op_writers import argsort

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((2, 6, 40), np.float32)
LABELS = RNG.integers(0, 40, 6)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


FUSED = {
    "topk": lambda x, y: red.topk(x * y, 3),
    "argsort": lambda x, y: red.argsort(x - y),
    "positions alone": lambda x, y: red.topk(x + y, 2, 0, largest=False).indices * 2,
    "top of a softmax": lambda x, _: red.sum(red.topk(red.softmax(x), 4).values, -1),
    "top one broadcasts": lambda x, _: x - red.topk(x, 1).values,
    "top against a sum": lambda x, _: red.topk(x, 5).values / red.max(x, 1, keepdims=True),
    "top of all": lambda x, _: red.topk(-x, 3, None),
    "top of a scalar": lambda x, _: red.topk(red.max(x), 1),
    "ranks": lambda x, _: red.argsort(red.argsort(abs(x), descending=True)),
    "order of all": lambda x, _: red.argsort(x > 0, None) + 1,
    "order of a scalar": lambda x, _: red.argsort(red.min(x)),
    "gradient": lambda x, y: x - red.reduce_grad("var", x, red.max(y, 1), 1, ddof=1),
    "gradient of a number": lambda x, y: red.reduce_grad("nanmax", x * y, 2),
    "gradient of a list": lambda x, _: red.reduce_grad("l2", x, [[1]] * 6, 1, keepdims=True),
    "gradient of a softmax": lambda x, y: red.softmax_grad(red.softmax(x), y),
    "gradient of a norm": lambda x, y: red.layer_norm_grad(x, y * 2, Y[0]),
    "gradient of a loss": lambda x, y: red.cross_entropy_grad(x, LABELS, red.max(y, 1)),
}


@pytest.mark.parametrize("name", ["topk", "argsort", "gradient"])
def test_a_fused_op_gives_what_it_gives_alone(name):
    fused = red.fuse(FUSED[name])
    for x, y in ((X, Y), (Y, X)):
        assert_same(fused(x, y), FUSED[name](x, y))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", FUSED)
def test_it_does_so_in_any_place_and_on_views(name):
    for x in (X, X[:, ::-1]):
        assert_same(red.fuse(FUSED[name])(x, Y), FUSED[name](x, Y))


def test_an_operation_on_a_bool_scalar_is_not_taken_for_its_operand():
    def function(x):
        every = alias = red.all(x)
        some = red.any(x)
        every |= some
        return alias | some, some & alias, alias == some, alias * some, every, alias

    x = np.array([0, 1])
    assert_same(red.fuse(function)(x), function(x))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["top against a sum", "order of all", "gradient"])
def test_a_fused_op_takes_tensors_and_targets(name):
    tensors = torch.from_numpy(X), torch.from_numpy(Y)
    assert_same(red.fuse(FUSED[name])(*tensors, target="emulator"), FUSED[name](*tensors))


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (ValueError, "k from 0 to 40, found 41", lambda x: red.topk(x, 41)),
        (np.exceptions.AxisError, "axis 2", lambda x: red.argsort(x, 2)),
        (ValueError, r"shape \(6,\) for dy", lambda x: red.reduce_grad("sum", x, Y[0], 1)),
        (TypeError, "floats for dy", lambda x: red.reduce_grad("sum", x, None)),
        (ValueError, "a number for `initial`", lambda x: red.sum(x, initial=[1, 2])),
    ],
)
def test_a_mistake_is_the_same_fused_or_not(error, message, function):
    for each in (function, red.fuse(function)):
        with pytest.raises(error, match=message):
            each(X)


def test_a_gradient_takes_any_out():
    expected = red.reduce_grad("sum_sq", X, 1.0)
    for _ in range(2):
        x = X.copy()
        for out in (np.empty(X.shape, order="F"), torch.empty(X.shape), x):
            assert red.reduce_grad("sum_sq", x, 1.0, out=out) is out
            np.testing.assert_array_equal(out, expected)


def test_a_repeated_call_of_any_op_runs_no_python(monkeypatch):
    out = np.empty_like(X)
    calls = [
        lambda x: red.sum(x, [1], dtype=torch.float64),
        lambda x: red.max(x, 1, where=X[0] > 0, initial=-9),
        lambda x: red.topk(x, 2),
        lambda x: red.argsort(x),
        lambda x: red.reduce_grad("l2", x, 2),
        lambda x: red.rms_norm(x, Y[:1]),
        lambda x: red.softmax(x, out=out[: len(x)]).copy(),
    ]
    expected = [call(X[:3]) for call in calls]
    monkeypatch.delattr("red._dispatch.Call")
    for call, first in zip(calls, expected, strict=True):
        call(X)
        assert_same(call(X[:3]), first)


def test_a_kept_call_is_told_from_others_like_it():
    for _ in range(2):
        for weight in (Y[:1], Y, 2.0):
            np.testing.assert_allclose(red.rms_norm(X, weight), red.rms_norm(X) * weight, 1e-6)
        assert red.sum(X, where=False) == 0 != red.sum(X, where=True)
        assert red.sum([0], initial=True) == 1 != red.sum([0], initial=None)
        assert red.max(np.uint8([1]), initial=7) == 7
    with pytest.raises(ValueError, match=r"for weight, found \(1, 39\)"):
        red.rms_norm(X, Y[:1, 1:])
    with pytest.raises(OverflowError):
        red.max(np.uint8([1]), initial=256)


@pytest.mark.parametrize("make", [list, np.array])
def test_an_option_that_the_caller_changes_later(make):
    axes = make([1])
    assert_same(red.log_softmax(X, axes), red.log_softmax(X, 1))
    axes[0] = 0
    assert_same(red.log_softmax(X, axes), red.log_softmax(X, 0))
    doubles = X.astype(np.float64)
    assert_same(red.log_softmax(doubles, make([1])), red.log_softmax(doubles, 1))


def write_ranks(x, axis):
    return argsort(argsort(x, axis, False, "int64"), axis or 0, False, "int64")


RANKS = Op("ranks", write_ranks, axis_place=0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("axis", [1, None])
def test_a_new_op_is_one_function(axis):
    def ranks(x, out=None, target=None):
        return dispatch(RANKS, (x,), (axis,), out, target)

    expected = X.argsort(axis).argsort(axis)
    assert_same(ranks(X), expected)
    assert_same(ranks(X, np.empty_like(expected)), expected)
    assert_same(ranks(torch.from_numpy(X), target="emulator").numpy(), expected)
    assert_same(red.fuse(lambda x: ranks(x * 2))(X), expected)
    assert_same(ranks(da.from_array(X, (4, 7))).compute(), expected)
    assert pickle.loads(pickle.dumps(RANKS)) is RANKS
