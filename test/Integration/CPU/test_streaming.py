"""Results that are larger than their input, and than the caches, go through a spool."""

import numpy as np
import pytest

import pipelines
from red_harness import Reduction

BYTES = 32 << 20
# Short rows, narrow slabs whose strips end within a line, and a row that leaves a tiny strip.
SLICES = [(1, 1), (3, 1), (2, 3), (3, 17), (2, 8195)]
TOO_SHORT_TO_STREAM = pytest.param(pipelines.tiled("strip=64"), id="short-strips")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "passes", [pytest.param(pipelines.CPU, id="cpu"), pipelines.AVX2, TOO_SHORT_TO_STREAM]
)
def test_every_result_arrives(compiler, rng, passes):
    reduction = Reduction("sum", "i8", (None,) * 3, (1,), result="i64")
    (kernel,) = compiler.reductions([reduction], passes)
    for length, width in SLICES:
        x = rng.integers(-128, 128, (BYTES // 8 // width + 1, length, width), np.int8)
        assert np.array_equal(kernel(x), sum(x[:, row].astype(np.int64) for row in range(length)))
