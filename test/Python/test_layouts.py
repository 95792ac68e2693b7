"""A reducer picks one strategy for each layout. Random layouts, against the oracle."""

from dataclasses import replace

import numpy as np
import pytest

import generate
import oracle
import red
from red_harness import Reduction


@pytest.mark.parametrize(
    ("operation", "target"),
    [
        (Reduction("sum", "f32", ()), "cpu"),
        (Reduction("argmax", "i16", ()), "cpu"),
        (Reduction("argmin", "f32", ()), "emulator"),
    ],
    ids=lambda each: getattr(each, "kind", each),
)
def test_random_layouts(operation, target, seed):
    rng = np.random.default_rng(seed)
    for _ in range(150 if target == "cpu" else 25):
        rank = generate.pick(rng, [1, 2, 2, 2, 3, 3])
        shape = generate.random_shape(rng, rank)
        reduction = replace(operation, shape=shape, axes=generate.random_axes(rng, rank))
        if generate.is_valid(reduction, shape):
            strides = generate.random_strides(rng, shape) if rng.random() < 0.5 else None
            x = generate.random_input(rng, reduction, shape, strides)
            found = getattr(red, operation.kind)(x, reduction.axes, target=target)
            oracle.check(reduction, x, np.asarray(found))
