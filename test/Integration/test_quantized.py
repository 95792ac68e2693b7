import numpy as np
import pytest

import pipelines
from case import run_cases
from quantized_cases import Quantized, quantized_case, random_quantized_case
from red_harness import Reduction


@pytest.mark.parametrize("passes", [*pipelines.BASIC, pipelines.SSE2])
def test_random_reductions(compiler, rng, share, passes):
    kinds = ["min", "max", "sum", "mean", "mean"] * (2 if passes == pipelines.GPU else 5)
    run_cases(compiler, rng, [random_quantized_case(rng, kind) for kind in share(kinds)], passes)


def compile_whole(compiler, kind, source, result, length, passes):
    case = quantized_case(Reduction(kind, source.dtype, (length,)), (length,), source, result)
    return compiler.module(case.function("f"), passes).function("f", *case.results[0])


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_known_faults(compiler, passes):
    for stored, zero_point, expected in [
        ([-2, -1], -100, -1),
        ([1] * 41 + [0] * 41, 0, 1),
        ([-1] * 41 + [0] * 41, 0, -1),
        ([100, 101, 101], -100, 101),
    ]:
        own = Quantized("i8", 0.5, zero_point)
        assert (
            compile_whole(compiler, "mean", own, own, len(stored), passes)(np.int8(stored))
            == expected
        )


@pytest.mark.parametrize("length", [2**25, None])
def test_no_overflow_and_no_copy(compiler, length):
    source = Quantized("u8", 0.5, 3)
    x = np.full(2**25, 255, np.uint8)
    assert compile_whole(compiler, "sum", source, "f64", length, pipelines.CPU)(x) == 126 * 2**25
    assert compile_whole(compiler, "mean", source, source, length, pipelines.CPU)(x) == 255
    assert all(library.counter("peakBytes").value < 2**16 for library in compiler.libraries)


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_casts_views_and_calls(compiler, passes):
    source = """
    !q = !quant.uniform<u8<1:200>:f32, 0.5:10>
    func.func private @peaks(%q: tensor<3x2x!q>) -> tensor<3x!q> {
      %y = red.reduce max %q axis = 1 : tensor<3x2x!q> -> tensor<3x!q>
      return %y : tensor<3x!q>
    }
    func.func @f(%x: tensor<2x3xf32>) -> (tensor<3xi8>, tensor<3xf32>)
        attributes {llvm.emit_c_interface} {
      %q = quant.qcast %x : tensor<2x3xf32> to tensor<2x3x!q>
      %empty = tensor.empty() : tensor<3x2x!q>
      %moved = linalg.transpose ins(%q : tensor<2x3x!q>) outs(%empty : tensor<3x2x!q>)
          permutation = [1, 0]
      %y = call @peaks(%moved) : (tensor<3x2x!q>) -> tensor<3x!q>
      %stored = quant.scast %y : tensor<3x!q> to tensor<3xi8>
      %real = quant.dcast %y : tensor<3x!q> to tensor<3xf32>
      return %stored, %real : tensor<3xi8>, tensor<3xf32>
    }"""
    function = compiler.module(source, passes).with_results("f", [("u8", 1), ("f32", 1)])
    stored, real = function.call(np.float32([[1000, -99, 1.25], [0, -98, -3]]))
    assert (stored.tolist(), real.tolist()) == ([200, 1, 13], [95, -4.5, 1.5])
