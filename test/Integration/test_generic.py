"""`red.generic` with several inputs and combiners, a prologue and an epilogue."""

import numpy as np
import pytest

import pipelines
from guarded import guarded

SOURCE = """
#all = affine_map<(i, j, k) -> (i, j, k)>
#along = affine_map<(i, j, k) -> (j)>
#kept = affine_map<(i, j, k) -> (i, k)>
!x = tensor<?x?x?xi32>
!y = tensor<?x?xf32>
func.func @f(%x: !x, %divisors: OTHER_TYPE, %start: !y) -> !y attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %i = tensor.dim %x, %c0 : !x
  %j = tensor.dim %x, %c1 : !x
  %k = tensor.dim %x, %c2 : !x
  %empty = tensor.empty(%i, %k) : !y
  %y = red.generic ins(%x, %divisors : !x, OTHER_TYPE) late(%start : !y) outs(%empty : !y)
      extents [%i, %j, %k] reduce [1] maps [#all, OTHER_MAP, #kept, #kept] {
  ^bb0(%a: i32, %b: i32, %initial: f32):
    // A spare lane that held 0 would trap here.
    %quotient = arith.divsi %a, %b : i32
    %sum = red.combine %quotient <sum, input = i32, acc = f64, result = f32>
    %variance = red.combine %a <var, input = i32, acc = f64, result = f32>
    %position = red.combine %quotient <argmax, input = i32, acc = i32, result = i32>
    %where = arith.sitofp %position : i32 to f32
    %half = arith.constant 0.5 : f32
    %0 = arith.mulf %where, %half : f32
    %1 = arith.addf %0, %initial : f32
    %2 = arith.addf %sum, %variance : f32
    %3 = arith.addf %1, %2 : f32
    red.yield %3 : f32
  } -> !y
  return %y : !y
}
"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.BASIC)
@pytest.mark.parametrize("is_broadcast", [False, True])
def test_fused_reductions(compiler, passes, is_broadcast):
    other_type, other_map = ("tensor<?xi32>", "#along") if is_broadcast else ("!x", "#all")
    source = SOURCE.replace("OTHER_TYPE", other_type).replace("OTHER_MAP", other_map)
    kernel = compiler.module(source, passes).function("f", "f32", 2)
    rng = np.random.default_rng(0)
    for shape in [(37, 3, 1), (9, 21, 1), (2, 40001, 1), (5, 4, 3), (2, 50, 37), (2, 301, 3)]:
        x = rng.integers(0, 100, shape, np.int32)
        divisors = rng.integers(1, 5, shape[1] if is_broadcast else shape, np.int32)
        start = rng.integers(0, 1000, shape[::2]).astype(np.float32)
        quotients = x // (divisors[:, None] if is_broadcast else divisors)
        expected = quotients.sum(1) + x.var(1) + quotients.argmax(1) / 2 + start
        result = kernel(guarded(x), guarded(divisors), guarded(start))
        np.testing.assert_allclose(result, expected, rtol=3e-7)
