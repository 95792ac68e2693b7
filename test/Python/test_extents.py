"""Extents that must agree, and do not, are an error that names both."""

import numpy as np
import pytest

import red

DOT = """
func.func @dot(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<f32> {
  %products = arith.mulf %x, %w : tensor<?xf32>
  %sum = red.reduce sum %products : tensor<?xf32> -> tensor<f32>
  return %sum : tensor<f32>
}"""


@pytest.mark.parametrize("target", ["cpu", "emulator"])
def test_the_operands_of_a_fused_op(target):
    dot, short, long = red.compile(DOT, target).dot, np.ones(2, "f"), np.ones(70_001, "f")
    with pytest.raises(ValueError, match="70001 and 2"):
        dot(long, short)
    with pytest.raises(ValueError, match="2 and 70001"):
        dot(short, long)
    assert dot(short, short) == 2
