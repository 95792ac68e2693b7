"""Random kernels on random inputs, against the oracle. `--rounds N` runs more."""

import math
from dataclasses import replace

import numpy as np
import pytest

import generate
import oracle
import pipelines
from generate import KINDS, LONG, MEDIUM, SHORT, pick


def run_static(compiler, rng, reductions, passes):
    for reduction, kernel in zip(reductions, compiler.reductions(reductions, passes), strict=True):
        for _ in range(6):
            x = generate.random_input(rng, reduction, reduction.shape, reduction.strides)
            oracle.check(reduction, x, kernel(x))


@pytest.mark.parametrize("passes", pipelines.ALL)
def test_static_shapes(compiler, rng, share, passes):
    reductions = [generate.random_static(rng, kind) for kind in share(KINDS * 3, one_in=3)]
    run_static(compiler, rng, reductions, passes)


@pytest.mark.parametrize("passes", pipelines.ALL)
def test_dynamic_shapes(compiler, rng, share, pytestconfig, passes):
    # The emulator can take half a minute for one large input.
    is_slow = passes in (pipelines.GPU, pipelines.GPU_FORCED)
    most = 20_000 if is_slow and not pytestconfig.getoption("exhaustive") else 1_000_000
    reductions = []
    for kind in share(KINDS):
        rank = pick(rng, [1, 2, 2, 2, 3, 3, 4])
        reductions.append(
            replace(
                generate.random_operation(rng, kind),
                shape=tuple(pick(rng, SHORT) if rng.random() < 0.15 else None for _ in range(rank)),
                axes=generate.random_axes(rng, rank),
                strides=(None,) * rank if rng.random() < 0.4 else None,
            )
        )
    for reduction, kernel in zip(reductions, compiler.reductions(reductions, passes), strict=True):
        for _ in share(range(40), one_in=2):
            free = iter(generate.random_shape(rng, reduction.shape.count(None)))
            shape = tuple(extent or next(free) for extent in reduction.shape)
            if not generate.is_valid(reduction, shape) or math.prod(shape) > most:
                continue
            strides = generate.random_strides(rng, shape) if reduction.strides else None
            x = generate.random_input(rng, reduction, shape, strides)
            oracle.check(reduction, x, kernel(x))


# The reduced and the inner extents that each strategy can take.
FORCED = {
    "packed_rows": (range(2, 17), [1]),
    "short_rows": (range(2, 257), [1]),
    "transposed_rows": (range(2, 129), [1]),
    "rows": (SHORT + MEDIUM + LONG[:2], [1]),
    "long_rows": (SHORT + MEDIUM + LONG[:2], [1]),
    "packed_columns": ([*range(2, 9), *range(9, 256, 19)], [2]),
    "columns": ([*range(2, 9), *range(9, 64, 5)], SHORT[2:] + MEDIUM[:9]),
    "narrow_columns": ([256, 257, 511, 1023, 1025, 2053], SHORT[2:] + MEDIUM[:2]),
}


@pytest.mark.parametrize("strategy", FORCED)
def test_forced_strategy(compiler, rng, share, strategy):
    reduced, inner = FORCED[strategy]
    outer = [2, 3, 67, 131] if len(inner) == 1 else [1, 2, 5]
    if strategy == "transposed_rows":
        outer = [32, 67, 131]
    reductions = [
        replace(
            generate.random_operation(rng, kind),
            shape=(pick(rng, outer), pick(rng, reduced), pick(rng, inner)),
            axes=(1,),
        )
        for kind in share(KINDS * 2, one_in=4)
    ]
    options = f"strategy={strategy} strip={pick(rng, [1, 7, 100])} grain={pick(rng, [1, 2048])}"
    source = "".join(each.function(f"f{i}") for i, each in enumerate(reductions))
    scheduled = compiler.toolchain.optimize(source, [f"--red-tile-cpu={options}"])
    assert scheduled.count(f"versions = [<{strategy},") == len(reductions)
    run_static(compiler, rng, reductions, pipelines.tiled(options, threads=3))


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.AVX2, pipelines.SPLIT])
def test_tiny_slices_agree_with_their_dynamic_twins(compiler, rng, share, passes):
    """Each of these static shapes has a strategy for its very extents, which the twin may lack."""
    shapes = [(83, length, 1) for length in (4, 8, 16, 17, 31, 64)]
    shapes += [(37, length, width) for length in (2, 9, 70, 255) for width in (2, 3, 5, 8)]
    for kind in share(["sum", "max", "var", "argmin"], one_in=4):
        twin = replace(generate.random_operation(rng, kind), shape=(None,) * 3, axes=(1,))
        if twin.finds_position:
            twin = replace(twin, result="i32")
        reductions = [replace(twin, shape=shapes[i]) for i in rng.choice(len(shapes), 8)]
        dynamic, *kernels = compiler.reductions([twin, *reductions], passes)
        for reduction, kernel in zip(reductions, kernels, strict=True):
            x = generate.random_input(rng, reduction, reduction.shape, None)
            found = kernel(x)
            oracle.check(reduction, x, found)
            np.testing.assert_array_equal(found.astype(float), dynamic(x).astype(float))
