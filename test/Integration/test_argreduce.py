"""argreduce on data that is full of ties, along each axis of common shapes."""

import numpy as np
import pytest

import oracle
import pipelines
from guarded import guarded
from red_harness import DTYPES, Reduction

SHAPES = [
    *[(512,), (1200,), (64, 16), (4, 32, 8), (16, 8, 4, 2)],
    *[(2, 8, 4, 2, 5), (4, 8, 1, 2, 16), (1,), (1, 1, 1, 1, 1)],
]


@pytest.mark.parametrize("dtype", ["f16", "f32", "f64", "u8", "i16", "i32", "i64"])
def test_each_axis(compiler, share, dtype):
    cases = [
        Reduction(kind, dtype, shape, (axis,), keepdim=keepdim)
        for kind in ("argmin", "argmax")
        for shape in SHAPES
        for axis in range(len(shape))
        for keepdim in (False, True)
    ]
    cases = share(cases)
    rng = np.random.default_rng(0)
    for case, kernel in zip(cases, compiler.reductions(cases), strict=True):
        x = guarded(rng.integers(0, 10, case.shape, endpoint=True).astype(DTYPES[dtype]))
        expected = getattr(np, case.kind)(x, axis=case.axes[0], keepdims=case.keepdim)
        np.testing.assert_array_equal(kernel(x), expected, str(case), strict=True)


@pytest.mark.parametrize(("result", "length"), [("i8", 128), ("i16", 32768)])
def test_the_last_position_of_a_narrow_result(compiler, result, length):
    cases = [Reduction("argmax", "f32", shape, result=result) for shape in [(length,), (None,)]]
    for kernel in compiler.reductions(cases):
        assert kernel(np.arange(length, dtype=np.float32)) == length - 1


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.AVX2])
def test_bytes_that_all_tie_at_the_worst_value(compiler, share, passes):
    """A row shorter than a vector leaves lanes without an element, which hold that value too."""
    reductions = [
        Reduction(kind, "i8", (None, None), (1,), last_tie=last)
        for kind, last in (("argmax", True), ("argmin", False))
    ]
    reductions = share(reductions)
    for reduction, kernel in zip(reductions, compiler.reductions(reductions, passes), strict=True):
        for length in (17, 63, 64, 65, 300, 8192, 8193):
            x = np.full((3, length), -128 if reduction.kind == "argmax" else 127, np.int8)
            assert kernel(x).tolist() == [length - 1 if reduction.last_tie else 0] * 3


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_ties_between_the_rounds_of_a_column(compiler, rng, dtype):
    """Static extents this small count as cached, so each round takes neighbouring rows."""
    reductions = [
        Reduction("argmin", dtype, (23, 300), (0,), last_tie=last, ignore_nan=ignore)
        for last in (False, True)
        for ignore in (False, True)
    ]
    x = rng.choice([0, -0.0, 1, np.inf, np.nan], (23, 300), p=[0.04, 0.04, 0.05, 0.8, 0.07])
    x[:, :2] = np.inf, np.nan
    x = x.astype(DTYPES[dtype])
    for reduction, kernel in zip(reductions, compiler.reductions(reductions), strict=True):
        oracle.check(reduction, x, kernel(x))
