"""What the tests of scans and of windows share."""

import numpy as np
import pytest

import pipelines
from red_harness.opencl import needs_pocl

_ON_OPENCL = [needs_pocl, pytest.mark.exhaustive]
TARGETS = [
    *pipelines.ALL,
    pytest.param(pipelines.OPENCL, id="opencl", marks=_ON_OPENCL),
    pytest.param(["--red-to-opencl=group-size=32"], id="small", marks=_ON_OPENCL),
]


def check_views_and_neighbours(compiler, rng, target, op, model):
    """`op` sums %terms along axis 0, as `model` does. All around it must join its kernel."""
    source = f"""
    !x = tensor<37x10xf32>
    func.func @f(%x: tensor<20x40xf32>, %w: !x) -> tensor<37x10xi1>
        attributes {{llvm.emit_c_interface}} {{
      %some = tensor.extract_slice %x[0, 2] [10, 37] [2, 1] : tensor<20x40xf32> to tensor<10x37xf32>
      %empty = tensor.empty() : !x
      %turned = linalg.transpose ins(%some : tensor<10x37xf32>) outs(%empty : !x)
          permutation = [1, 0]
      %terms = arith.mulf %turned, %w : !x
      %sums = {op} : !x -> !x
      %below = arith.cmpf olt, %sums, %w : !x
      return %below : tensor<37x10xi1>
    }}"""
    fused = compiler.toolchain.optimize(source, ["--red-fuse"])
    assert fused.count("red.generic") == fused.count("tensor.empty") == 1
    x, w = (rng.standard_normal(shape, np.float32) for shape in ((20, 40), (37, 10)))
    found = compiler.module(source, target).function("f", "i1", 2)(x, w)
    np.testing.assert_array_equal(found, model(x[::2, 2:39].T * w) < w)
