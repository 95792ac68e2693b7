import numpy as np
import pytest

import pipelines
from case import run_cases
from gradient_cases import KINDS, gradient_case, random_gradient_case
from red_harness import Reduction

LINALG = pytest.param(("--convert-red-to-linalg", "--red-to-cpu"), id="linalg")


@pytest.mark.parametrize("passes", [*pipelines.BASIC, pipelines.SSE2, LINALG])
def test_static_shapes(compiler, rng, share, passes):
    cases = [random_gradient_case(rng, kind) for kind in share(KINDS * 2)]
    run_cases(compiler, rng, cases, passes)


@pytest.mark.parametrize("passes", pipelines.BASIC)
def test_dynamic_shapes(compiler, rng, share, passes):
    kinds = share(["sum", "mean", *rng.choice(KINDS, 1 if passes == pipelines.GPU else 4)])
    run_cases(
        compiler, rng, [random_gradient_case(rng, str(kind), hidden=0.7) for kind in kinds], passes
    )


@pytest.mark.parametrize("known", [None, (None,) * 3], ids=["static", "dynamic"])
def test_short_rows_spill_into_no_other_task(compiler, rng, share, known):
    cases = [
        gradient_case(Reduction("mean", dtype, known or (3, 50, width), (axis,)), (3, 50, width))
        for dtype, width in [("f32", 2), ("f32", 3), ("f16", 7), ("f32", 9), ("f64", 3)]
        for axis in (1, 2)
    ]
    run_cases(compiler, rng, share(cases, one_in=3), pipelines.tiled("grain=256", threads=3))


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_corners(compiler, passes):
    corners = [
        ("logsumexp", [1e8, 1e8], [0.5, 0.5]),
        ("max", [2, -0.0, 2, 2, 2], [0.25, 0, 0.25, 0.25, 0.25]),
        ("min", [0.0, -0.0, 1], [0.5, 0.5, 0]),
        ("max", [1, np.nan], [np.nan, np.nan]),
        ("prod", [2, 0, -3], [0, -6, 0]),
        ("prod", [2, 0, 0], [0, 0, 0]),
        ("prod", [np.inf, -2], [-2, np.inf]),
        ("prod", [2.0**-100, 2.0**-100], [2.0**-100, 2.0**-100]),
        ("l1", [-2, 0, 3], [-1, 0, 1]),
        ("l2", [0, 0], [0, 0]),
        ("std", [0.1, 0.1, 0.1], [0, 0, 0]),
        ("var", [2**24, 2**24 - 1], [0.5, -0.5]),
    ]
    source = "".join(
        gradient_case(Reduction(kind, "f32", (len(x),)), (len(x),)).function(f"f{i}")
        for i, (kind, x, _) in enumerate(corners)
    )
    library = compiler.module(source, passes)
    for i, (kind, x, expected) in enumerate(corners):
        found = library.function(f"f{i}", "f32", 1)(np.float32(x), np.ones((), np.float32))
        np.testing.assert_array_equal(found, np.float32(expected), kind)
