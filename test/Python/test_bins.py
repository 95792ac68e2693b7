"""`bincount` and `histogram` have NumPy's counts."""

import dask.array as da
import numpy as np
import pytest
import torch
from dask_samples import forbid_computing

import red


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("target", ["cpu", pytest.param("emulator", marks=pytest.mark.exhaustive)])
def test_bincount(target):
    x = np.random.default_rng(0).integers(0, 200, 70_000).astype(np.uint8)
    assert_same(red.bincount(x, target=target), np.bincount(x))
    assert_same(red.bincount(x[:9], minlength=999, target=target), np.bincount(x[:9], None, 999))
    assert_same(red.bincount(x, x // 3, target=target), np.bincount(x, x // 3))
    assert_same(red.bincount([], minlength=2, target=target), np.zeros(2, np.int64))


def draw_near_edges(edges, dtype):
    """Each edge and its neighbours, among other numbers."""
    edges = edges.astype(dtype)
    others = np.random.default_rng(1).uniform(edges[0] - 1.0, edges[-1] + 1.0, 5000).astype(dtype)
    if edges.dtype.kind != "f":
        return np.concatenate([edges, edges + 1, others])
    steps = [np.nextafter(edges, dtype(to)) for to in (-np.inf, np.inf)]
    return np.concatenate([edges, *steps, others, np.array([np.nan, np.inf, -np.inf], dtype)])


BINS = [
    (np.float32, 256, (-0.5, 0.5)),
    (np.float32, 77, (0.1, 0.7)),
    (np.float32, 1000, (np.float32(1e4), np.float32(1e4 + 3))),
    (np.float64, 3, (-1e300, 1e300)),
    (np.float16, 9, (1, 4)),
    (np.int16, 7, (3, 500)),
    (np.float32, [-1, 0, 0, 0.3, 2, 2], None),
    (np.float64, np.geomspace(1e-3, 9, 70_000), None),
    (np.int64, [2**60, 2**60 + 1, 2**60 + 5], None),
    (np.float32, [1.0], None),
]


@pytest.mark.sampled(5)
@pytest.mark.parametrize(("dtype", "bins", "ends"), BINS)
def test_elements_beside_an_edge_fall_as_in_numpy(dtype, bins, ends):
    a = draw_near_edges(np.histogram_bin_edges(np.empty(0, dtype), bins, ends), dtype)
    for found, expected in zip(
        red.histogram(a, bins, ends), np.histogram(a, bins, ends), strict=True
    ):
        assert_same(found, expected)


OPTIONS = [
    {},
    {"bins": "auto"},
    {"bins": 5, "density": True},
    {"weights": True},
    {"bins": [0, 0.1, 3], "weights": True, "density": True},
]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("options", OPTIONS)
def test_numpys_options_in_memory_and_on_dask(options):
    a = np.random.default_rng(2).standard_normal((40, 50), np.float32).T
    if "weights" in options:
        options = options | {"weights": (a * 8).round() + 30}
    counts, edges = np.histogram(a, **options)
    for given in [a] + [da.from_array(a, 15)] * (options.get("bins") != "auto"):
        found = red.histogram(given, **options)
        np.testing.assert_allclose(np.asarray(found[0]), counts, 1e-6, strict=True)
        assert_same(found[1], edges)


def test_equal_elements_and_none():
    for a in np.full(3, 2.5), np.empty((0, 2)), 7.0:
        for found, expected in zip(red.histogram(a, 4), np.histogram(a, 4), strict=True):
            assert_same(found, expected)


def test_tensors_give_tensors():
    x = torch.tensor([[0, 3], [3, 1]])
    assert torch.equal(red.bincount(x.ravel()), torch.bincount(x.ravel()))
    counts, edges = red.histogram(x.T, 3)
    assert torch.equal(counts, torch.tensor([1, 1, 2]))
    assert torch.equal(edges, torch.arange(4, dtype=torch.float64))


def test_in_a_fused_function():
    def count(a, b):
        counts, edges = red.histogram(a * b, 6)
        return counts, edges, red.bincount(red.argmax(a, 1), red.sum(b, 1))

    fused = red.fuse(count)
    for scale in 1, 4:
        a, b = np.random.default_rng(3).integers(0, 9 * scale, (2, 30, 5)).astype(np.float64)
        for found, expected in zip(fused(a, b), count(a, b), strict=True):
            assert_same(found, expected)


def test_with_a_range_dask_computes_nothing():
    a = np.arange(100)
    with forbid_computing():
        counts, _ = red.histogram(da.from_array(a, 30), 4, (0, 80))
    assert counts.compute().tolist() == [20, 20, 20, 21]
    assert_same(red.bincount(da.from_array(a % 7, 30), a).compute(), np.bincount(a % 7, a))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "found -2", lambda: red.bincount([1, -2])),
        (ValueError, "found 1099511627776", lambda: red.bincount([2**40])),
        (TypeError, "integers", lambda: red.bincount([1.0])),
        (ValueError, "1 axis", lambda: red.bincount([[1]])),
        (ValueError, "minlength", lambda: red.bincount([1], minlength=-1)),
        (ValueError, "for weights", lambda: red.bincount([1, 2], [1.0])),
        (
            ValueError,
            "for weights",
            lambda: red.histogram(np.ones((2, 3)), weights=np.ones((3, 2))),
        ),
        (ValueError, "for weights", lambda: red.histogram(da.ones(3), weights=np.ones(2))),
        (ValueError, "not finite", lambda: red.histogram([1.0, np.nan])),
        (ValueError, "bins from 1", lambda: red.histogram([1.0], 0)),
        (ValueError, "monotonically", lambda: red.histogram([1.0], [2, 1])),
        (ValueError, "at least one edge", lambda: red.histogram([1.0], [])),
        (TypeError, "in memory", lambda: red.histogram(da.ones(3), "auto")),
    ],
)
def test_wrong_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call()
