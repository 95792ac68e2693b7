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
def test_random_layouts(share, operation, target, seed):
    rng = np.random.default_rng(seed)
    for _ in share(range(150 if target == "cpu" else 25)):
        rank = generate.pick(rng, [1, 2, 2, 2, 3, 3])
        shape = generate.random_shape(rng, rank)
        reduction = replace(operation, shape=shape, axes=generate.random_axes(rng, rank))
        if generate.is_valid(reduction, shape):
            strides = generate.random_strides(rng, shape) if rng.random() < 0.5 else None
            x = generate.random_input(rng, reduction, shape, strides)
            found = getattr(red, operation.kind)(x, reduction.axes, target=target)
            oracle.check(reduction, x, np.asarray(found))


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ["sum", "var", "argmax", "logsumexp"])
@pytest.mark.parametrize(
    ("shape", "cut"),
    [
        ((2051, 2), np.s_[:, :1]),
        ((2051, 7), np.s_[::-1, 2:6]),
        ((2051, 24), np.s_[:, ::-3]),
        ((2051, 33), np.s_[:, ::3]),
        ((37, 17, 9), np.s_[..., ::3]),
    ],
    ids=["one of each row", "tiny rows", "backwards", "gaps", "narrow slabs"],
)
def test_gathered_rows_have_the_bits_of_their_copy(kind, shape, cut, seed):
    x = np.random.default_rng(seed).standard_normal(shape, np.float32)[cut]
    reduce = getattr(red, kind)
    found = reduce(x, 1)
    oracle.check(Reduction(kind, "f32", x.shape, axes=(1,)), x, found)
    assert found.tobytes() == reduce(x.copy(), 1).tobytes()
