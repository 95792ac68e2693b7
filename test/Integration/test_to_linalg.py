"""`--convert-red-to-linalg`, run by upstream's loops and raised again, against the oracle."""

import math
from dataclasses import replace

import numpy as np
import pytest

import generate
import oracle


@pytest.mark.parametrize("pipeline", ["--red-to-loops", "--red-to-cpu"])
def test_every_kind_keeps_its_meaning(compiler, share, seed, pipeline):
    rng = np.random.default_rng([seed, len(pipeline)])
    cases = []
    for kind in share(generate.KINDS * 4, one_in=4):
        # Upstream's loops add in sequence, which is accurate only for short slices.
        while math.prod((case := generate.random_static(rng, kind)).shape) > 200:
            pass
        hidden = tuple(None if rng.random() < 0.5 else extent for extent in case.shape)
        cases.append((replace(case, shape=hidden), case.shape))
    source = "".join(each.function(f"f{i}") for i, (each, _) in enumerate(cases))
    assert "red." not in compiler.toolchain.optimize(source, ["--convert-red-to-linalg"])
    kernels = compiler.reductions([r for r, _ in cases], ("--convert-red-to-linalg", pipeline))
    for (reduction, shape), kernel in zip(cases, kernels, strict=True):
        for _ in range(10):
            x = generate.random_input(rng, reduction, shape, reduction.strides)
            oracle.check(reduction, x, kernel(x))
