"""One element can decide a result. What comes after it is skipped, and nothing before it."""

import ctypes
import mmap
from dataclasses import replace

import numpy as np
import pytest

import oracle
import pipelines
from red_harness import DTYPES, Reduction

# The kind, its type, and the value that decides.
DECIDERS = [
    ("any", "i1", True),
    ("all", "f32", 0),
    ("argmax", "f32", np.nan),
    ("argmin", "bf16", np.nan),
    ("argmax", "i1", True),
    ("argmin", "i1", False),
]
# A few stretches, a few leaves, several tiles, many parts, and columns.
SHAPES = [
    (9, 1500, 1),
    (9, 5003, 1),
    (5, 40_001, 1),
    (2, 1_100_003, 1),
    (2, 700, 70),
    (1, 70_001, 3),
]


def undecided(rng, shape, dtype, decider):
    if dtype == "i1":
        return np.full(shape, not decider)
    return (1 + rng.random(shape, np.float32)).astype(DTYPES[dtype])


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("kind", "dtype", "decider"), DECIDERS)
def test_results_do_not_change(compiler, rng, kind, dtype, decider):
    reduction = Reduction(kind, dtype, (None,) * 3, (1,), strides=(None,) * 3)
    kernels = [
        compiler.reductions([reduction], passes)[0]
        for passes in (["--red-to-cpu=threads=1"], pipelines.SPLIT)
    ]
    for shape in SHAPES:
        for expected_count in (0.5, 3, 100):
            x = undecided(rng, shape, dtype, decider)
            x[rng.random(shape, np.float32) < expected_count / shape[1]] = decider
            x = x[:, :: rng.choice([1, 1, -1])]
            expected = getattr(np, kind)(x.astype(np.float32), 1)
            for kernel in kernels:
                np.testing.assert_array_equal(kernel(x), expected, f"on {shape}")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("clauses", [{"last_tie": True}, {"ignore_nan": True}], ids=str)
def test_a_nan_decides_only_by_default(compiler, rng, clauses):
    reduction = Reduction("argmax", "f32", (None, None), (1,), **clauses)
    (kernel,) = compiler.reductions([reduction], pipelines.SPLIT)
    for length in (5003, 200_003):
        x = undecided(rng, (5, length), "f32", np.nan)
        x[:, 3:-2:50] = np.nan
        oracle.check(reduction, x, kernel(x))


@pytest.mark.parametrize(("kind", "dtype", "decider"), DECIDERS)
def test_the_rest_is_not_read(compiler, kind, dtype, decider):
    """Reading it would be a segmentation fault."""
    size, readable = 8 << 20, 1 << 16
    x = np.frombuffer(mmap.mmap(-1, size), DTYPES[dtype])
    x[:100] = not decider if dtype == "i1" else 1
    x[100] = decider
    rest = ctypes.c_void_p(x.ctypes.data + readable)
    assert ctypes.CDLL(None).mprotect(rest, ctypes.c_size_t(size - readable), 0) == 0
    dynamic = Reduction(kind, dtype, (None,), (0,))
    for kernel in compiler.reductions(
        [dynamic, replace(dynamic, shape=x.shape)], ["--red-to-cpu=threads=1"]
    ):
        assert kernel(x).item() == {"any": True, "all": False}.get(kind, 100)
