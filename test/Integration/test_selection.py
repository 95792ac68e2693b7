"""Sorts, ranks and quantiles of windows have the bits of a plain sort, on every target."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import pipelines
from case import tensor
from generate import pick
from guarded import guarded
from red_harness import DTYPES
from scans_and_windows import TARGETS

GPUS = pipelines.GPU, pipelines.GPU_FORCED, pipelines.OPENCL


def draw(rng, shape, name):
    """One of the patterns that trouble a selection. Floats also get their special values."""
    dtype, places = DTYPES[name], np.arange(np.prod(shape, dtype=int))
    patterns = [
        rng.integers(0, 256, len(places) * dtype.itemsize, np.uint8).view(dtype),
        rng.normal(0, 40, len(places)),
        np.full(len(places), 3),
        rng.integers(0, 2, len(places)),
        places * 120 / max(len(places), 1),
        -places % pick(rng, [2, 7, 64]),
    ]
    x = pick(rng, patterns[name == "i1" :]).astype(dtype)
    if "f" in name:
        specials = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
        is_special = rng.random(len(x)) < pick(rng, [0, 0, 1e-4, 0.1, 0.9])
        x[is_special] = rng.choice(specials[: pick(rng, [2, 6])], is_special.sum())
    return guarded(x.reshape(shape), rng.random() < 0.5)


def sort_exactly(x):
    """Along the last axis, with -0 before +0, and all NaNs alike."""
    if x.dtype.kind in "iub":
        return np.sort(x)
    with np.errstate(invalid="ignore"):
        wide = np.where(x != x, np.nan, x.astype(np.float64))
    return np.take_along_axis(wide, np.lexsort((~np.signbit(wide), wide)), -1).astype(x.dtype)


def assert_same_bytes(found, expected, note):
    assert found.shape == expected.shape, note
    same = f"u{found.itemsize}"
    np.testing.assert_array_equal(found.view(same), expected.view(same), err_msg=str(note))


def function(op, clauses, source, rank, result_rank, *others, result=None):
    types = [tensor([None] * rank, source), *others]
    names, y = [f"%x{n}" for n in range(len(types))], tensor([None] * result_rank, result or source)
    arguments = ", ".join(f"{name}: {each}" for name, each in zip(names, types, strict=True))
    clauses += " unsigned" * source.startswith("u")
    return f"""func.func @f({arguments}) -> {y} attributes {{llvm.emit_c_interface}} {{
      %y = red.{op} {", ".join(names)} {clauses} : {", ".join(types)} -> {y}
      return %y : {y}
    }}"""


# Slices lie along the middle axis. The shapes reach each method of a CPU, with whole and partial
# vectors and strips.
SHAPES = [
    *[(1, 1, 1), (37, 3, 1), (37, 13, 1), (2, 15, 700), (3, 64, 5), (21, 250, 1), (1, 100, 1)],
    *[(9, 1000, 1), (2, 300, 75), (1, 2100, 6), (2, 700, 2), (0, 5, 2), (3, 5, 0)],
]
LONG_SHAPES = [(1, 140_001, 1), (1, 131_072, 3), (2, 40_000, 1)]


def list_shapes(target):
    if target not in GPUS:
        return SHAPES + LONG_SHAPES
    # The most keys that a thread sorts, and strided slices that blocks take whole or share.
    more = [(3, 8, 2), (5, 32, 1), (5, 33, 1), (2, 300, 3), (1, 17_000, 2)]
    return [*SHAPES[:8], *SHAPES[-2:], (1, 20_000, 1), *more]


@pytest.mark.sampled
@pytest.mark.parametrize("name", ["f32", "f64", "bf16", "u8", "i64", "u32"])
@pytest.mark.parametrize("target", TARGETS)
def test_ranks(compiler, rng, target, name):
    source = function("select", "axis = 1 nan = ignore", name, 3, 3, "tensor<?xi32>")
    select = compiler.module(source, target).function("f", name, 3)
    for shape in list_shapes(target):
        # Few ranks of a long slice are bracketed, and many are not.
        for count in (1, 3, 40):
            x, ranks = draw(rng, shape, name), rng.integers(-shape[1], shape[1], count, np.int32)
            ranks[0] = pick(rng, [0, -1, shape[1] // 2])
            ordered = sort_exactly(np.moveaxis(x, 1, -1))
            places = np.where(ranks < 0, (ordered == ordered).sum(-1, keepdims=True) + ranks, ranks)
            expected = np.take_along_axis(ordered, np.maximum(places, -1), -1)
            assert_same_bytes(select(x, guarded(ranks)), np.moveaxis(expected, -1, 0), shape)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", ["f32", "i64", "f16", "i1", "f64"])
@pytest.mark.parametrize("target", TARGETS)
def test_sorts(compiler, rng, target, name):
    step = pick(rng, [1, -1])
    source = function("sort", "axis = 1" + " descending" * (step < 0), name, 3, 3)
    sort = compiler.module(source, target).function("f", name, 3)
    for shape in 2 * [*list_shapes(target), (2, 0, 3)]:
        x = draw(rng, shape, name)
        expected = sort_exactly(np.moveaxis(x, 1, -1))[..., ::step]
        assert_same_bytes(sort(x), np.moveaxis(expected, -1, 1), shape)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("target", pipelines.BASIC)
def test_each_slice_of_several_axes_has_its_own_ranks(compiler, rng, target):
    source = function("select", "axis = [0, 2] clamp", "f32", 3, 2, "tensor<?x?xi64>")
    select = compiler.module(source, target).function("f", "f32", 2)
    shapes = (
        (3, 20, 5),
        (40, 3, 21),
        (0, 2, 3),
        (40, 2, 30),
        *[(9000, 2, 19)] * (target not in GPUS),
    )
    for shape in shapes:
        x = draw(rng, shape, "f32")
        ordered = sort_exactly(np.moveaxis(x, 1, 0).reshape(shape[1], -1))
        length = ordered.shape[1]
        ranks = rng.integers(-length - 3, length + 3, (4, shape[1]))
        ranks[:2, 0] = -(2**63), 2**63 - 1
        expected = np.full(ranks.shape, np.nan, np.float32)
        if length:
            found = np.take_along_axis(ordered, np.clip(ranks, -length, length - 1).T, 1).T
            expected = np.where(np.isnan(ordered[:, -1]), expected, found)
        assert_same_bytes(select(x, guarded(ranks)), expected, shape)


def list_sampled_places(length):
    """Those of `drawSample` in SelectShared.cpp."""
    count = 4 ** ((length.bit_length() + 1) // 3 - 1)
    hashes = np.arange(1, count + 1, dtype=np.uint64)
    for _ in range(2):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    starts = np.arange(count + 1) * length // count
    return starts[:-1] + (hashes % np.diff(starts).astype(np.uint64)).astype(int)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["f32", "i64"])
def test_a_sample_that_misleads(compiler, rng, name):
    """Brackets lie above the ranks, or below them, or have too many candidates."""
    source = function("select", "", name, 1, 1, "tensor<?xi64>")
    select = compiler.module(source, pipelines.SPLIT).function("f", name, 1)
    length = 200_000
    places, ranks = list_sampled_places(length), np.array([3, 70_000, length // 2, length - 2])
    for lure in ([1e9], [-1e9], [-1e9, 1e9]):
        x = rng.normal(0, 1e6, length).astype(DTYPES[name])
        x[places] = np.resize(lure, len(places))
        assert_same_bytes(select(x, ranks), np.sort(x)[ranks], lure)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["i64", "i32"])
def test_pivots_that_mislead(compiler, rng, name):
    """Each sample of `RangeStep` holds only the largest keys, until it stops trusting samples."""
    source = function("select", "", name, 1, 1, "tensor<?xi64>")
    select = compiler.module(source, pipelines.SPLIT).function("f", name, 1)
    dtype, length, ranks = DTYPES[name], 5000, np.array([0, 1234, 2500, 4000])
    limits, count = np.iinfo(dtype), 128 // dtype.itemsize
    x = rng.integers(limits.min, limits.max - length, length, dtype)
    fractions = np.arange(1, count + 1) ** 2 * 0x9E3779B9 % 2**32
    # A split keeps its lower side in order, so the places of the next sample are known.
    left = np.arange(length)
    for lure in limits.max - 2 * np.arange(1, 2 * length.bit_length()):
        stretch = len(left) // count
        places = stretch * np.arange(count) + (stretch * fractions >> 32)
        x[left[places]], left = lure, np.delete(left, places)
    assert_same_bytes(select(x, ranks), np.sort(x)[ranks], name)


# The size, the stride, the dilation and the padding along each of two axes.
WINDOWS = {
    "short": [(1, 1, 1, 0), (4, 1, 1, 2)],
    "down columns": [(9, 1, 1, 8), (1, 1, 1, 0)],
    "image": [(3, 2, 1, 1), (3, 3, 2, 4)],
    "long": [(1, 1, 1, 0), (70, 1, 1, 69)],
    "long down columns": [(801, 1, 1, 400), (1, 1, 1, 0)],
    "all padding at first": [(21, 1, 1, 30), (1, 1, 1, 0)],
    "huge patch": [(46, 9, 1, 23), (46, 40, 1, 23)],
}


@pytest.mark.sampled
@pytest.mark.parametrize("name", ["f32", "f64", "i16"])
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("target", TARGETS)
def test_windows(compiler, rng, target, window, name):
    slides = {axis: each for axis, each in enumerate(WINDOWS[window]) if each[0] > 1}
    size, stride, dilation, margin = map(list, zip(*slides.values(), strict=True))
    clauses = f"axis = {list(slides)} {size = } {stride = } {dilation = } before = {margin} "
    clauses += f"after = {margin} method = lower nan = ignore min_count = 2"
    source = function("window_quantile", clauses, name, 2, 2, "tensor<f64>", result="f64")
    slide = compiler.module(source, target).function("f", "f64", 2)
    # On a CPU, these take several batches, and several pieces of a line.
    large = [(100, 100), (2, 20_011) if slides.keys() == {1} else (2100, 9)] * (target not in GPUS)
    for shape in [(7, 11), (35, 150), (1700, 3), *large]:
        x, q = draw(rng, shape, name), pick(rng, [0, 0.3, 0.5, 0.5, 1])
        size, stride, dilation, margin = np.transpose(WINDOWS[window])
        with np.errstate(invalid="ignore"):
            padded = np.pad(x.astype(np.float64), np.c_[margin, margin], constant_values=np.nan)
        views = sliding_window_view(padded, (size - 1) * dilation + 1)
        views = views[tuple(slice(None, None, step) for step in (*stride, *dilation))]
        # NumPy's own sort is quick, but may mix up the zeros.
        ordered = np.sort(views.reshape(*views.shape[:2], -1))
        counts = (ordered == ordered).sum(-1, keepdims=True)
        expected = np.take_along_axis(ordered, np.maximum((counts - 1) * q, 0).astype(int), -1)
        expected = np.where(counts < 2, np.nan, expected)[..., 0]
        np.testing.assert_array_equal(slide(x, np.array(q, np.float64)), expected, str(shape))
