"""`explain` lists the kernels of a fused function, and what is stored between them."""

import inspect

import numpy as np
import pytest
import torch

import red

X = np.ones((100, 50), np.float32)


@red.fuse
def move_centres(points, centres):
    nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
    return red.grouped("mean", points, nearest, size=len(centres))


def test_a_fused_function_keeps_its_signature():
    assert str(inspect.signature(move_centres)) == "(points, centres)"
    assert move_centres.__name__ == "move_centres"


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_one_kernel_stores_nothing(convert):
    centre = red.fuse(lambda x, axis: x - red.mean(x, axis, keepdims=True))
    assert centre.explain(convert(X), 1).splitlines() == [
        "kernel 1: mean of f32",
        "  reads x",
        "  writes the result",
        "1 kernel, and nothing is stored but the results",
    ]


@pytest.mark.parametrize("target", ["cpu", "emulator"])
def test_stored_arrays_have_their_sizes(target):
    assert move_centres.explain(X, centres=X[:3], target=target).splitlines() == [
        "kernel 1: sum of f32",
        "  reads points, centres",
        "  stores t1: 300 x f32",
        "kernel 2: argmin of f32",
        "  reads t1",
        "  stores t2: 100 x i64",
        "kernel 3: mean of f32 by labels",
        "  reads points, t2",
        "  writes the result",
        "3 kernels, with 2000 bytes stored between them",
    ]


def test_only_a_band_of_many_distances_is_stored():
    points = np.broadcast_to(X[0], (1_000_000, 50))
    listing = move_centres.explain(points, X)
    assert "of 1000000 rows at a time" in listing
    assert int(listing.split()[-5]) < 20e6


def test_checks_and_arrays_from_outside_are_named():
    rows = np.arange(3)
    listing = red.fuse(lambda *arrays: (arrays[0][rows], arrays[0].max())).explain(X)
    for line in ("writes a check of the data", "another array, argument 0", "writes result 1"):
        assert line in listing


def test_a_function_with_a_view_of_a_stored_array():
    listing = red.fuse(lambda x: np.sort(x.reshape(20, -1))[:, ::-2] + 1).explain(X)
    assert "order statistics of f32\n  reads x\n  stores t1" in listing
    assert "an elementwise map to f32\n  reads t1\n  writes the result" in listing


def test_values_that_are_needed_at_once_are_mentioned():
    listing = red.fuse(lambda x: red.grouped("sum", x, x.argmax(1))).explain(X)
    assert listing.startswith("first, a kernel for each value")


def test_an_unfused_call_says_so():
    assert "unfused" in red.fuse(lambda x: x + 1).explain(2)


def test_no_argument_is_updated():
    @red.fuse
    def bump(x):
        x += 1
        return x * 2

    x = X.copy()
    with pytest.raises(TypeError, match="an update in place of a given array, in `explain`"):
        bump.explain(x)
    assert (x == 1).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ x[0],
        lambda x: np.sort(x[:, -1]),
        lambda x: (x[1:, None, 3] - x[:-1, ::2]).sum(1),
        lambda x: x.T.reshape(5, 10, -1).max(1),
    ],
)
def test_views_cost_no_kernel(function):
    assert red.fuse(function).explain(X).endswith("1 kernel, and nothing is stored but the results")


@pytest.mark.parametrize("order", ["C", "F"])
def test_sums_with_the_same_broadcast_weights_share_a_kernel_and_keep_their_bits(order):
    rng = np.random.default_rng(0)
    x, w = rng.random((4, 90, 70), np.float32).copy(order), rng.random((90, 1), np.float32)
    sums = [lambda x, w: (x * w).sum((1, 2)), lambda x, w: (w + x).sum((1, 2))]
    both = red.fuse(lambda x, w: [each(x, w) for each in sums])
    assert "1 kernel," in both.explain(x, w)
    np.testing.assert_array_equal(both(x, w), [red.fuse(each)(x, w) for each in sums])
