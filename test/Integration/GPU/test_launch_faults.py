"""Kinds of fault that only a GPU has. The emulator would stop on either."""

import numpy as np
import pytest

import oracle
import pipelines
from red_harness import Reduction


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [pipelines.GPU, pipelines.GPU_FORCED])
def test_more_rows_than_a_grid_has_in_y_or_z(compiler, passes):
    cases = [Reduction("sum", "f32", (70000, 2, 3), (axis,)) for axis in range(3)]
    x = np.random.default_rng(0).normal(size=(70000, 2, 3)).astype(np.float32)
    for case, kernel in zip(cases, compiler.reductions(cases, passes), strict=True):
        oracle.check(case, x, kernel(x))


@pytest.mark.sampled
@pytest.mark.parametrize("passes", [pipelines.GPU, pipelines.GPU_FORCED])
@pytest.mark.parametrize("shape", [(12, 27), (12, 2700)])
def test_two_reductions_in_turn(compiler, passes, shape):
    rows = Reduction("sum", "f32", shape, (1,))
    total = Reduction("max", "f32", shape[:1])
    source = rows.function("rows") + total.function("total")
    source += f"""func.func @f(%x: {rows.input_type}) -> tensor<f32>
        attributes {{llvm.emit_c_interface}} {{
      %0 = call @rows(%x) : ({rows.input_type}) -> {rows.result_type}
      %1 = call @total(%0) : ({rows.result_type}) -> tensor<f32>
      return %1 : tensor<f32>
    }}"""
    x = np.random.default_rng(0).integers(0, 9, shape).astype(np.float32)
    assert compiler.module(source, passes).function("f", "f32", 0)(x) == x.sum(axis=1).max()


def test_parts_merge_in_several_levels(compiler):
    # Thousands of parts: with one warp in a block, each is one leaf.
    cases = [Reduction(kind, "f64", (2, 512 * 8200 + 1), (1,)) for kind in ("sum", "argmax")]
    x = np.random.default_rng(0).normal(size=cases[0].shape)
    x[1, -1] = 9
    kernels = compiler.reductions(cases, ["--red-tile-gpu=max-warps=1", *pipelines.GPU])
    for case, kernel in zip(cases, kernels, strict=True):
        oracle.check(case, x, kernel(x))
    (usual,) = compiler.reductions(cases[:1], pipelines.GPU)
    assert usual(x).tobytes() == kernels[0](x).tobytes()
