"""Formulas over all pairs of points become contractions in `red.fuse`, with NumPy's values."""

import re
import subprocess
import sys

import numpy as np
import pytest

import red
from red import _jit
from red_harness.opencl import needs_pocl

TARGETS = ["cpu", "emulator", pytest.param("opencl", marks=needs_pocl)]


def squares(xp, x, y):
    return xp.sum((x - y) ** 2, axis=-1)


def scores(x, y):
    return x @ y.T


def largest_size(a, b):
    return np.maximum(abs(a), abs(b))


def top(values, k):
    return np.argsort(-values, kind="stable")[:, :k]


# Each has a formula for `red.fuse` and one for NumPy, of points shaped [n, 1, d] and [1, m, d].
OF_PAIRS = {
    "nearest": (
        lambda x, y: red.argmin(squares(red, x, y), axis=1),
        lambda x, y: squares(np, x, y).argmin(1),
    ),
    "nearest of each other point": (
        lambda x, y: red.min(squares(red, x, y), axis=0),
        lambda x, y: squares(np, x, y).min(0),
    ),
    "neighbours": (
        lambda x, y: red.topk(squares(red, x, y), 3, largest=False).indices,
        lambda x, y: top(-squares(np, x, y), 3),
    ),
    "kernel sum": (
        lambda x, y: red.sum(np.exp(-squares(red, x, y) / 64), axis=1),
        lambda x, y: np.exp(-squares(np, x, y) / 64).sum(1),
    ),
    "l2": (lambda x, y: red.l2(x - y, -1), lambda x, y: np.sqrt(squares(np, x, y))),
    "min-plus": (lambda x, y: red.min(x + y, -1), lambda x, y: (x + y).min(-1)),
    "logsumexp": (
        lambda x, y: red.logsumexp(x + y, -1),
        lambda x, y: np.logaddexp.reduce(x + y, -1),
    ),
    "var": (lambda x, y: red.var(x - y, -1), lambda x, y: (x - y).var(-1)),
    "argmax": (lambda x, y: red.argmax(x * y, -1), lambda x, y: (x * y).argmax(-1)),
    "own merge": (
        lambda x, y: red.reduce_with(largest_size, x - y, 0, -1, commutative=True),
        lambda x, y: abs(x - y).max(-1),
    ),
}
# The same, of points shaped [n, d] and [m, d].
OF_MATRICES = {
    "greedy": (lambda x, y: red.argmax(scores(x, y), -1), lambda x, y: scores(x, y).argmax(-1)),
    "top scores": (
        lambda x, y: red.topk(scores(x, y), 3).indices,
        lambda x, y: top(scores(x, y), 3),
    ),
    "bias and activation": (lambda x, y: np.maximum(scores(x, y) + 2, 0),) * 2,
}
FORMULAS = OF_PAIRS | OF_MATRICES


def draw_points(name, n, m, d):
    """Their coordinates are integers, so sums are exact and ties are common."""
    rng = np.random.default_rng([n, m, d])
    x, y = (rng.integers(-4, 5, (count, d)).astype(np.float32) for count in (n, m))
    return (x[:, None], y[None]) if name in OF_PAIRS else (x, y)


@pytest.mark.sampled
@pytest.mark.parametrize("extents", [(19, 37, 3), (5, 21, 70), (1, 40, 9), (3, 4, 1100)], ids=str)
# PoCL takes many seconds to compile a sort.
@pytest.mark.parametrize(
    "target", [*TARGETS[:2], pytest.param("opencl", marks=[needs_pocl, pytest.mark.exhaustive])]
)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_gives_numpys_values_and_the_bits_of_the_cpu(name, target, extents):
    formula, reference = FORMULAS[name]
    fused, points = red.fuse(formula), draw_points(name, *extents)
    found = fused(*points, target=target)
    expected = reference(*(each.astype(np.float64) for each in points))
    assert found.dtype == (np.float32 if expected.dtype.kind == "f" else np.int64)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, 2e-6, 1e-30)
    assert found.tobytes() == fused(*points).tobytes()


class Written(Exception):
    """Carries the text of a fused function, in place of its kernel."""


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_one_contraction(name, monkeypatch):
    def stop(source, *_):
        raise Written(source.write())

    monkeypatch.setattr(_jit, "_create", stop)
    with pytest.raises(Written) as written:
        red.fuse(FORMULAS[name][0])(*draw_points(name, 19, 37, 5))
    fused = red.compile(str(written.value)).ir("red-bufferize")
    forms = re.findall(r"form =\s+(\w+)", fused)
    assert forms.count("contraction") == 1
    # No other op may store the terms, or a copy of an operand.
    assert "linalg.yield" not in fused
    assert "map" not in forms


@pytest.mark.parametrize("target", TARGETS)
def test_a_distance_does_not_cancel(target):
    x, y = np.float32([[4096, 4096]] * 2), np.float32([[4096.5, 4096], [4096, 4096]])
    distances = red.fuse(lambda x, y: (red.l2(x - y, -1), np.sqrt(squares(red, x, y))))
    for found in distances(x[:, None], y[None], target=target):
        assert found.tolist() == [[0.5, 0]] * 2
    nearest = red.fuse(FORMULAS["nearest"][0])
    assert nearest(x[:, None], y[None], target=target).tolist() == [1, 1]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("target", TARGETS[:2])
@pytest.mark.parametrize(
    ("kind", "size"), [("l2", 1e30), ("l2", 1e-30), ("std", 1e30), ("mean", 3e38)]
)
def test_a_formula_is_right_at_every_magnitude(kind, size, target):
    x, y = draw_points("l2", 19, 37, 5)
    x[::3] = (abs(x[::3]) + 1) / 5 * size
    y = y * np.float32(min(size, 1))
    found = red.fuse(lambda x, y: getattr(red, kind)(x - y, -1))(x, y, target=target)
    gaps = (x - y).astype(np.float64)
    expected = np.linalg.norm(gaps, axis=-1) if kind == "l2" else getattr(np, kind)(gaps, -1)
    np.testing.assert_allclose(found, expected, 2e-6, 1e-6 * min(size, 1))


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "name", ["nearest", "neighbours", "kernel sum", "nearest of each other point", "greedy"]
)
def test_a_large_nest_has_the_bits_of_its_pieces(name):
    """The whole takes several bands, and each piece just one. The points are a reversed view."""
    fused = red.fuse(FORMULAS[name][0])
    x, y = draw_points(name, 2503, 2101, 3)
    x = x[::-1]
    if name == "nearest of each other point":
        pieces = [fused(x, each) for each in np.array_split(y, 9, axis=1)]
    else:
        pieces = [fused(each, y) for each in np.array_split(x, 9)]
    assert fused(x, y).tobytes() == np.concatenate(pieces).tobytes()


def test_a_nest_does_not_store_all_distances():
    program = """
import numpy as np, red
nearest = red.fuse(lambda x, y: red.argmin(red.sum((x - y) ** 2, axis=-1), axis=1))
points = np.random.default_rng(0).random((20_000, 3), np.float32)
assert (nearest(points[:, None], points[None]) == np.arange(len(points))).all()
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program]))
    # The distances would take 1.6 GB.
    assert kilobytes < 500_000
