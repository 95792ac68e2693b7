from dataclasses import replace

import numpy as np
import pytest

import pipelines
from case import run_cases
from generate import pick
from guarded import guarded
from red_harness import DTYPES
from sort_cases import random_sort_case, sort_case


@pytest.mark.parametrize("passes", pipelines.ALL[:-1])
def test_random_sorts(compiler, rng, share, passes):
    most = 3000 if passes == pipelines.GPU else 300_000
    cases = [random_sort_case(rng, most) for _ in range(16)]
    run_cases(compiler, rng, share(cases, one_in=4), passes)


@pytest.mark.parametrize("known", [None, (None, None)], ids=["static", "dynamic"])
def test_each_way_of_a_cpu(compiler, rng, share, known):
    """A slice in each lane, ranks, digits, shared slices, a full buffer, and parts."""
    shapes = [
        *[((37, 8), 1, 2), ((300, 21), 0, 8), ((9, 64), 1, None), ((9, 65), 1, None)],
        *[
            ((2, 70_001), 1, None),
            ((1, 40_000), 1, 20_000),
            ((5, 3001), 1, 50),
            ((2, 140_009), 1, 9),
        ],
    ]
    cases = [
        sort_case(dtype, shape, axis, k, descending, known=known)
        for shape, axis, k in shapes
        for dtype, descending in (("f32", True), ("u8", False))
    ]
    run_cases(compiler, rng, share(cases, one_in=8 if known else 1), pipelines.SPLIT, trials=5)


def partly_sorted(rng, dtype, descending):
    """Slices in sorted runs, the last of which may be left as it is. Many elements tie."""
    shape = pick(rng, [(3, 65), (3, 129), (2, 700), (1, 4096), (1, 4097), (1, 40_000)])
    x = rng.integers(0, pick(rng, [3, 250]), shape).astype(DTYPES[dtype])
    if "f" in dtype:
        x[x == 2] = np.nan
    length = shape[1]
    starts = pick(rng, [[length - 1], [length - 40], rng.integers(length, size=rng.integers(70))])
    runs = np.split(x, np.sort(starts), axis=1)
    for run in runs[: pick(rng, [None, -1])]:
        (run[:, ::-1] if descending else run).sort()
    return [guarded(x.reshape(-1)).reshape(shape)]


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.SPLIT], ids=["cpu", "split"])
def test_partly_sorted_slices(compiler, rng, share, passes):
    cases = [
        replace(
            sort_case(dtype, (1, 1), 1, None, descending, known=(None, None)),
            make_inputs=lambda rng, own=(dtype, descending): partly_sorted(rng, *own),
        )
        for dtype, descending in (("f64", False), ("f32", True), ("u8", False))
    ]
    run_cases(compiler, rng, share(cases), passes, trials=100)


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_known_faults(compiler, passes):
    faults = [
        ("f32", [1, -np.nan, 0], False, [2, 0, 1]),
        ("f32", [2, 5, 2, 5], True, [1, 3, 0, 2]),
        ("i16", [32767, 3, 32767, -1, 8], False, [3, 1, 4, 0, 2]),
        ("f64", [0.0, -0.0, np.nan, np.inf, 0.0], True, [2, 3, 0, 1, 4]),
    ]
    library = compiler.module(
        "".join(
            sort_case(dtype, (len(x),), 0, descending=descending).function(f"f{i}")
            for i, (dtype, x, descending, _) in enumerate(faults)
        ),
        passes,
    )
    for i, (dtype, x, _, expected) in enumerate(faults):
        assert library.function(f"f{i}", "i64", 1)(np.array(x, DTYPES[dtype])).tolist() == expected


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_views_are_read_in_place(compiler, rng, passes):
    source = """
    func.func @f(%x: tensor<6x5x4xf32>) -> tensor<2x30xi64> attributes {llvm.emit_c_interface} {
      %empty = tensor.empty() : tensor<4x6x5xf32>
      %moved = linalg.transpose ins(%x : tensor<6x5x4xf32>) outs(%empty : tensor<4x6x5xf32>)
          permutation = [2, 0, 1]
      %flat = tensor.collapse_shape %moved [[0], [1, 2]] : tensor<4x6x5xf32> into tensor<4x30xf32>
      %v, %p = red.topk min %flat axis = 0 k = 2
          : tensor<4x30xf32> -> tensor<2x30xf32>, tensor<2x30xi64>
      return %p : tensor<2x30xi64>
    }"""
    assert "linalg." not in compiler.toolchain.optimize(source, ["--red-generalize"])
    x = rng.random((6, 5, 4), np.float32)
    found = compiler.module(source, passes).function("f", "i64", 2)(x)
    np.testing.assert_array_equal(found, x.reshape(30, 4).T.argsort(0)[:2])
