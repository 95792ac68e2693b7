"""A lane searches all its loads of a row as one leaf, and narrow elements as 32-bit words."""

import itertools
from typing import Any

import numpy as np
import pytest

import oracle
import pipelines
from red_harness import DTYPES, Reduction


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "i8", "u16"])
def test_ties_and_limits_anywhere_in_a_row(compiler: Any, dtype: str) -> None:
    is_float = "f" in dtype
    if is_float:
        values = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 2.0**-24, -1.0]
    else:
        values = [np.iinfo(DTYPES[dtype]).min, np.iinfo(DTYPES[dtype]).max, 1]
    # A row has one value throughout but for three places. It ends within its second leaf.
    rng, length = np.random.default_rng(0), 1024 + 304
    pairs = list(itertools.product(values, repeat=2))
    x = np.empty((len(pairs), length), DTYPES[dtype])
    for row, (common, rare) in zip(x, pairs, strict=True):
        row[:] = common
        row[rng.integers(length, size=3)] = rare

    cases = [
        Reduction(kind, dtype, x.shape, (1,), ignore_nan=ignore_nan, last_tie=last_tie)
        for kind in ("argmin", "argmax")
        for ignore_nan in {False, is_float}
        for last_tie in (False, True)
    ]
    for case, kernel in zip(cases, compiler.reductions(cases, pipelines.GPU), strict=True):
        oracle.check(case, x, kernel(x))
