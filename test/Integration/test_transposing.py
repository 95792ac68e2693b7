"""Short rows, short segments and narrow slabs, which a CPU shuffles into full vectors.

The inputs end at a page that may not be read, since those loads take more than they need.
"""

from dataclasses import replace

import pytest

import generate
import oracle
import pipelines
from generate import pick
from red_harness import Reduction

WIDE = pytest.param(pipelines.tiled("vector-bits=512 grain=1024", threads=3), id="512-bit")
OPERATIONS = [
    Reduction("sum", "f32", ()),
    Reduction("std", "bf16", ()),
    Reduction("argmax", "u8", (), last_tie=True),
    Reduction("var", "f16", (), result="f32"),
    Reduction("var", "i8", (), result="f64"),
    Reduction("argmin", "f64", ()),
]


def with_gaps(rng, shape):
    """Rows and slabs may adjoin or not."""
    strides, step = [], 1
    for extent in reversed(shape):
        strides.insert(0, step)
        step = step * extent + pick(rng, [0, 0, 0, 1, 11])
    return tuple(strides)


def run_shapes(compiler, rng, passes, operations, axes, make_shape, model=None):
    """One kernel for each operation takes all shapes. It must give the bits of `model`."""
    rank = len(make_shape())
    reductions = [
        replace(each, shape=(None,) * rank, axes=axes, strides=(None,) * (rank - 1) + (1,))
        for each in operations
    ]
    kernels = compiler.reductions(reductions, passes)
    models = compiler.reductions(reductions, model) if model else None
    for number, (reduction, kernel) in enumerate(zip(reductions, kernels, strict=True)):
        for _ in range(60):
            shape = make_shape()
            x = generate.random_input(rng, reduction, shape, with_gaps(rng, shape))
            found = kernel(x)
            oracle.check(reduction, x, found)
            if models:
                assert oracle.same(found, models[number](x)).all(), (reduction, shape)


@pytest.mark.parametrize("passes", [WIDE, pipelines.AVX2])
def test_narrow_slabs(compiler, rng, share, passes):
    lengths, widths = [2, 3, 4, 5, 8, 9, 17, 63, 130], [2, 2, 3, 3, 4, 5, 8, 9, 12, 17, 47]

    def make_shape():
        return pick(rng, [1, 5, 67, 150]), pick(rng, lengths), pick(rng, widths)

    run_shapes(compiler, rng, passes, share(OPERATIONS[:3], one_in=3), (1,), make_shape)


@pytest.mark.sampled
@pytest.mark.parametrize("passes", [WIDE, pipelines.SSE2])
@pytest.mark.parametrize("axes", [(1,), (0, 1)], ids=["rows", "segments"])
def test_short_rows(compiler, rng, share, passes, axes):
    def make_shape():
        length = pick(rng, [2, 5, 15, 16, 17, 24, 31, 33, 48, 128])
        return pick(rng, [32, 33, 100, 1024, 1025, 2500]), length

    operations, model = share(OPERATIONS, one_in=6), pipelines.tiled("strategy=rows")
    run_shapes(compiler, rng, passes, operations, axes, make_shape, model)


@pytest.mark.parametrize("passes", [WIDE, pipelines.AVX2])
def test_segments_of_a_few_slices(compiler, rng, share, passes):
    """The slices take turns in memory, unless a gap comes after the last."""

    def make_shape():
        length = pick(rng, [2, 15, 17, 33, 100, 257, 2048, 4500])
        segments = pick(rng, [32, 33] if length > 100 else [32, 257, 700])
        return segments, pick(rng, [1, 2, 3, 5] if length > 17 else [2, 3, 17, 32, 33]), length

    totals = [each for each in OPERATIONS if not each.finds_position]
    operations, model = share(totals, one_in=4), pipelines.tiled("strategy=rows")
    run_shapes(compiler, rng, passes, operations, (0, 2), make_shape, model)


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.AVX2])
def test_small_strides_stay_within_the_view(compiler, rng, passes):
    reductions = [
        Reduction(kind, dtype, (length,), (0,), strides=(stride,))
        for kind, dtype, length in (("max", "u8", 256), ("sum", "f16", 304), ("argmin", "f64", 64))
        for stride in (2, 3, 4)
    ]
    for reduction, kernel in zip(reductions, compiler.reductions(reductions, passes), strict=True):
        for _ in range(6):
            x = generate.random_input(rng, reduction, reduction.shape, reduction.strides)
            oracle.check(reduction, x, kernel(x))
