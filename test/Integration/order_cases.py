"""Shapes and inputs on which another order of addition gives other bits."""

from dataclasses import replace

import numpy as np

import generate
import oracle
from case import Case
from generate import pick
from guarded import guarded, span, view
from red_harness import DTYPES

INEXACT_KINDS = ("sum", "prod", "mean", "sum_sq", "l1", *generate.FLOAT_KINDS)

# [outer, reduced, inner], on both sides of each number in the order.
ROWS = [
    (3, n, 1) for n in (5, 16, 17, 64, 129, 256, 257, 520, 768, 1100, 2048, 2049, 10_240, 40_001)
]
COLUMNS = [(2, n, w) for n, w in ((8, 9), (9, 9), (63, 64), (255, 8), (67, 65), (1023, 68))]
COLUMNS += [(1, 1100, 260)]
NARROW = [(3, n, w) for n, w in ((256, 2), (64, 9), (259, 8), (1030, 64), (1024, 256), (4099, 3))]
NARROW += [(1, 65_540, 3), (1, 16_385, 12)]
# [reduced, kept, reduced, kept]
SEGMENTS = [(5, 3, n, 1) for n in (2, 8, 49, 260, 4100, 3136)] + [(70, 2, 4, 1), (300, 2, 16, 1)]
SEGMENTS += [(3, 2, 2, 40), (11, 2, 130, 70), (5, 2, 700, 4), (3, 2, 4200, 16)]
FAMILIES = {"rows": ROWS, "columns": COLUMNS, "narrow": NARROW, "segments": SEGMENTS}


def assert_same_bits(found, expected, message):
    """Any NaN counts as any other."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), message
    bits = f"u{found.itemsize}"
    with np.errstate(invalid="ignore"):
        same = (found.view(bits) == expected.view(bits)) | (found != found) & (expected != expected)
    assert same.all(), f"{np.count_nonzero(~same)} of {same.size} differ: {message}"


def make_input(rng, reduction, shape, strides=None):
    """Values that round at nearly every step, and a few NaNs if those are ignored."""
    strides = strides or generate.dense_strides(shape)
    values = rng.normal(size=span(shape, strides))
    if reduction.kind == "prod":
        values = 1 + values / 128
    elif reduction.kind == "log_sum" or reduction.dtype not in oracle.ALL_FLOATS:
        values = abs(values) * 20
    if reduction.ignore_nan and reduction.dtype in oracle.ALL_FLOATS:
        values[rng.random(len(values)) < 0.1] = np.nan
    buffer = guarded(values.astype(DTYPES[reduction.dtype]), gap=pick(rng, [0, 0, 1]))
    return view(buffer, shape, strides)


class ReductionCase:
    def __init__(self, reduction, shape, strides=None):
        self.reduction, self.shape, self.strides = reduction, shape, strides or reduction.strides
        self.function = reduction.function
        self.results = [(reduction.result_dtype, len(reduction.result_shape(shape)))]

    def make_inputs(self, rng):
        return [make_input(rng, self.reduction, self.shape, self.strides)]

    def __repr__(self):
        return f"{self.reduction} of {self.shape} by {self.strides}"


def axes_of(shape):
    return (1,) if len(shape) == 3 else (0, 2)


def with_rounding_inputs(case):
    def make_inputs(rng):
        return [guarded(rng.uniform(0.9, 1.1, x.shape).astype(x.dtype)) for x in own(rng)]

    own = case.make_inputs
    return Case(case.signature, case.body, case.results, make_inputs, case.check)


def random_case(rng, kind, shape):
    reduction = generate.random_operation(rng, kind)
    if oracle.accumulator(reduction) in oracle.FLOATS and kind in INEXACT_KINDS:
        # A narrower result would round most differences away.
        reduction = replace(reduction, result=oracle.accumulator(reduction))
    return ReductionCase(replace(reduction, shape=shape, axes=axes_of(shape)), shape)
