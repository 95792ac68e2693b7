"""`ptp`, `where` for positions, the options of `argsort`, and the names of `topk`."""

import pickle

import numpy as np
import pytest

import red


@pytest.mark.parametrize("dtype", ["i1", "u2", "f2", "f8"])
def test_ptp(dtype):
    x = np.random.default_rng(0).integers(-128, 128, (5, 40)).astype(dtype)
    for axis in (None, 0, 1):
        np.testing.assert_array_equal(red.ptp(x, axis), np.ptp(x, axis), strict=True)
    assert (red.amin(x), red.amax(x)) == (x.min(), x.max())


def test_ptp_refuses_what_numpy_does():
    assert np.isnan(red.ptp([1, np.nan]))
    with pytest.raises(TypeError, match="bool"):
        red.ptp([True])
    with pytest.raises(ValueError, match=r"not empty for ptp$"):
        red.ptp(np.zeros(0))


@pytest.mark.parametrize(
    ("name", "dtype", "tie", "target"),
    [
        ("argmax", "f4", "first", "cpu"),
        ("argmin", "f2", "last", "cpu"),
        ("nanargmax", "f8", "last", "cpu"),
        ("nanargmin", "f4", "first", "emulator"),
        ("argmax", "u1", "first", "cpu"),
        ("argmin", "?", "last", "cpu"),
    ],
)
def test_positions_among_the_chosen(name, dtype, tie, target, seed):
    rng = np.random.default_rng(seed)
    pool = [-np.inf, np.inf, -np.inf, np.inf, np.nan, 1] if dtype[0] == "f" else [0, 0, 1, 255]
    x, mask = rng.choice(pool, (300, 6)).astype(dtype), rng.random((300, 6)) < 0.4
    counts = mask & (x == x) if name.startswith("nan") else mask
    x, mask, counts = (each[counts.any(1)] for each in (x, mask, counts))
    step, plain = -1 if tie == "last" else 1, getattr(np, name.removeprefix("nan"))
    places = [np.flatnonzero(each)[::step] for each in counts]
    expected = [own[plain(row[own])] for row, own in zip(x, places, strict=True)]
    function = getattr(red, name)
    for _ in range(2):
        assert function(x, 1, where=mask, tie=tie, target=target).tolist() == expected
    mask[7] = False
    with pytest.raises(ValueError, match="found none that `where` chooses"):
        function(x, 1, where=mask, tie=tie, target=target)


def test_argsort_takes_the_options_of_numpy():
    x = np.float32([2, 1, 2, 1])
    for options in ({"stable": True}, {"stable": False}, {"kind": "quicksort"}, {"kind": "stable"}):
        assert red.argsort(x, **options).tolist() == [1, 3, 0, 2]
    for options in ({"kind": "bubble"}, {"kind": "stable", "stable": True}):
        with pytest.raises(ValueError, match="kind"):
            red.argsort(x, **options)


def test_topk_names_its_results():
    for _ in range(2):
        top = pickle.loads(pickle.dumps(red.topk(np.float32([2, 5, 3]), 2)))
        assert (top.values.tolist(), top.indices.tolist()) == ([5, 3], [1, 2])
        assert top[1] is top.indices
