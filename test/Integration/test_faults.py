"""Kinds of fault that reduction libraries are prone to, each with its right answer.

A fault on one slice is tried as a lone row, among many rows, and among many and few columns.
"""

import numpy as np
import pytest
from numpy import inf, nan

import oracle
import pipelines
from guarded import guarded, view
from red_harness import DTYPES, Reduction

INT_MIN = -(2**31)
TIED = [9 if i in (37, 64, 290) else 1 for i in range(300)]
SIGNED = ("f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64")

# What goes wrong, kind, input types, result type, slice, answer.
SLICES = [
    ("padding counts as 0", "max", SIGNED, None, [-7, -2, -5], -2),
    ("unsigned padding counts as 0", "min", ("u8", "u16", "u32", "u64"), None, range(10, 29), 10),
    ("a finite identity", "min", oracle.FLOATS, None, [inf] * 19, inf),
    ("a finite identity", "max", ("f32", "i16"), None, [-20000, -30000], -20000),
    ("the identity wins", "argmax", oracle.FLOATS, None, [-inf] * 67, 0),
    ("the identity wins", "argmax", ("i32",), None, [INT_MIN] * 67, 0),
    ("the wrong NaN", "argmax", oracle.FLOATS, None, [4, nan, 9, nan], 1),
    ("ties across lanes", "argmax", (*SIGNED, "u8"), None, TIED, 37),
    ("signed zeros", "max", oracle.FLOATS, None, [-0.0, 0.0, -0.0], 0.0),
    ("signed zeros", "argmax", oracle.FLOATS, None, [-0.0, 0.0, -0.0], 0),
    ("signedness", "max", ("i1",), None, [0, 1], 1),
    ("signedness", "argmax", ("u8",), None, [100, 200], 1),
    ("min as negated max", "argmin", ("i32",), None, [5, INT_MIN, 0], 1),
    ("a narrow accumulator", "sum", ("i1",), "i64", [1] * 512, 512),
    ("integers through floats", "sum", ("i32",), None, [16777217, 2], 16777219),
    ("half overflow", "mean", ("f16",), None, [2000] * 40, 2000),
    ("half overflow", "l2", ("f16",), None, [300, 400], 500),
    ("half stalls", "sum", ("bf16",), None, [1] * 384, 384),
    ("empty input", "sum", ("f32", "i32"), None, [], 0),
    ("empty input", "prod", ("f32", "i32"), None, [], 1),
    ("lanes overflow apart", "prod", ("f32",), None, range(58), 0),
    ("lanes overflow apart", "prod", ("f32",), None, [2, 0.5] * 200, 1),
    ("lanes overflow apart", "sum", ("f32",), None, [2.0**127, -(2.0**127)] * 100, 0),
    ("a total overflows", "mean", ("f32",), None, [2.0**127] * 2, 2.0**127),
    ("squares overflow", "l2", ("f32",), None, [3 * 2.0**70, 4 * 2.0**70], 5 * 2.0**70),
    ("squares overflow", "var", ("f32",), None, [2.0**64, 0], 2.0**126),
    ("squares underflow", "l2", ("f32",), None, [3 * 2.0**-90, 4 * 2.0**-90], 5 * 2.0**-90),
    ("squares underflow", "std", ("f32",), None, [3 * 2.0**-90, 5 * 2.0**-90], 2.0**-90),
]


@pytest.mark.parametrize("passes", pipelines.BASIC)
def test_slices(compiler, share, passes):
    cases = [
        (fault, Reduction(kind, dtype, (outer, len(values), inner), (1,), result), values, answer)
        for fault, kind, dtypes, result, values, answer in SLICES
        for dtype in dtypes
        for outer, inner in [(1, 1), (67, 1), (1, 3), (1, 67)]
    ]
    cases = share(cases)
    kernels = compiler.reductions([case[1] for case in cases], passes)
    for (fault, reduction, values, answer), kernel in zip(cases, kernels, strict=True):
        column = np.array(values).astype(DTYPES[reduction.dtype])[:, None]
        result = kernel(guarded(np.broadcast_to(column, reduction.shape)))
        assert oracle.same(result, answer).all(), (fault, reduction, result)


@pytest.mark.parametrize("passes", pipelines.BASIC)
def test_a_nan_in_each_position(compiler, share, passes):
    cases = [
        Reduction(kind, dtype, (67, 67), (axis,))
        for kind in ("min", "max")
        for dtype in oracle.FLOATS
        for axis in (0, 1)
    ]
    cases = share(cases, one_in=2)
    for case, kernel in zip(cases, compiler.reductions(cases, passes), strict=True):
        for each in (nan, -nan):
            x = np.where(np.eye(67), each, inf).astype(DTYPES[case.dtype])
            assert np.isnan(oracle.widen(kernel(guarded(x)))).all(), case


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_long_columns_are_blocked_at_every_level(compiler, passes):
    (mean,) = compiler.reductions([Reduction("mean", "f32", (2**25, 2), (0,))], passes)
    assert (mean(np.ones((2**25, 2), np.float32)) == 1).all()
    tenths = mean(np.full((2**25, 2), 0.1, np.float32))
    assert (abs(tenths - np.float32(0.1)) <= 128 * 2**-23 * 0.1).all()


@pytest.mark.parametrize("passes", pipelines.BASIC)
def test_axes_and_views(compiler, passes):
    def strided(kind, values, dtype, shape, strides, axes=None):
        buffer = guarded(np.array(values, DTYPES[dtype]))
        return Reduction(kind, dtype, shape, axes, strides=strides), view(buffer, shape, strides)

    cases = [
        (Reduction("sum_sq", "f32", (2,), ()), np.float32([-3, 2]), [9, 4]),
        (Reduction("argmax", "f32", (50000, 1), (1,)), np.ones((50000, 1), "f"), [0] * 50000),
        # The transpose of [[1, 2, 9], [4, 5, 6]].
        (*strided("argmax", [1, 2, 9, 4, 5, 6], "f32", (3, 2), (1, 3)), 4),
        (*strided("sum", range(1, 7), "f32", (3, 2, 4), (1, 3, 0), (1, 2)), [20, 28, 36]),
        (*strided("min", [6, 8, 3], "i64", (3,), (-1,)), 3),
        (*strided("argmin", [6, 8, 3], "i64", (3,), (-1,)), 0),
        (Reduction("sum", "f16", (17,)), guarded(np.arange(1, 18, dtype="e"), False, gap=1), 153),
    ]
    kernels = compiler.reductions([case[0] for case in cases], passes)
    for (reduction, x, answer), kernel in zip(cases, kernels, strict=True):
        assert kernel(x).tolist() == answer, reduction


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.CPUS)
def test_positions_beyond_32_bits(compiler, passes):
    length = 2**31 + 3
    # Pages that are only read take no memory.
    x = np.zeros(length, np.int8)
    x[-1] = 1
    cases = [Reduction("argmax", "i8", (length,)), Reduction("argmax", "i8", (None,))]
    for kernel in compiler.reductions(cases, passes):
        assert kernel(x) == 2**31 + 2


def test_identical_rows_give_identical_bits_on_every_run(compiler):
    (kernel,) = compiler.reductions([Reduction("sum", "f32", (1001, 4099), (1,))])
    x = np.tile(np.random.default_rng(0).normal(size=4099).astype(np.float32), (1001, 1))
    assert len(np.unique([kernel(x), kernel(x)])) == 1
