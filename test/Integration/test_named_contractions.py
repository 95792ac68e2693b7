"""linalg's named matmuls, convolutions and pools, against upstream's own loops."""

import re

import numpy as np
import pytest

import pipelines
from guarded import guarded
from red_harness import DTYPES, Toolchain

_WINDOW = "{{strides = dense<2> : vector<{0}xi64>, dilations = dense<{1}> : vector<{0}xi64>}}"
_STRIDED = {rank: _WINDOW.format(rank, 1) for rank in (1, 2, 3)}
_DILATED = _WINDOW.format(2, 2)

# Each has its attributes, the types of its inputs, and last that of its result.
OPS = {
    "matvec": "; 37x70xf32, 70xf32, 37xf32",
    "vecmat": "; 70xf64, 70x37xf64, 37xf64",
    "batch_matvec": "; 3x37x70xf32, 3x70xf32, 3x37xf32",
    "batch_vecmat": "; 3x70xi16, 3x70x37xi16, 3x37xi64",
    "batch_reduce_matmul": "; 3x9x30xf16, 3x30x37xf16, 9x37xf32",
    "matmul": "{cast = #linalg.type_fn<cast_unsigned>}; 9x70xi8, 70x37xi8, 9x37xi32",
    "quantized_matmul": "; 9x70xi8, 70x37xi8, i32, i32, 9x37xi32",
    "mmt4d": "; 3x9x4x2xf32, 5x9x8x2xf32, 3x5x4x8xf32",
    "conv_1d": "; 90xf32, 7xf32, 84xf32",
    "conv_1d_ncw_fcw": f"{_STRIDED[1]}; 2x3x40xf32, 20x3x4xf32, 2x20x19xf32",
    "conv_2d_nhwc_fhwc": f"{_DILATED}; 1x9x13x3xbf16, 20x3x3x3xbf16, 1x3x5x20xf32",
    "conv_2d_nhwc_hwcf_q": f"{_STRIDED[2]}; 1x7x9x3xi8, 3x3x3x20xi8, i32, i32, 1x3x4x20xi32",
    "conv_2d_ngchw_gfchw": f"{_STRIDED[2]}; 2x2x3x7x9xf32, 2x20x3x3x3xf32, 2x2x20x3x4xf32",
    "conv_3d_ncdhw_fcdhw": f"{_STRIDED[3]}; 1x2x5x5x9xf32, 4x2x3x3x3xf32, 1x4x2x2x4xf32",
    "depthwise_conv_2d_nhwc_hwcm": f"{_STRIDED[2]}; 1x7x9x20xf32, 3x3x20x2xf32, 1x3x4x20x2xf32",
    "pooling_nchw_max": f"{_STRIDED[2]}; 2x3x7x41xf32, 3x3xf32, 2x3x3x20xf32",
    "pooling_nhwc_sum": f"{_DILATED}; 1x9x13x20xf32, 3x3xf32, 1x3x5x20xf32",
    "pooling_nhwc_min_unsigned": f"{_STRIDED[2]}; 1x7x9x70xi8, 3x3xi8, 1x3x4x70xi8",
}


def _split(name):
    attributes, types = OPS[name].split("; ")
    return attributes, [each.split("x") for each in types.split(", ")]


def _write(name, is_dynamic):
    """The start values are also a residual, so that the op has an epilogue."""
    attributes, operands = _split(name)
    spelled = [
        f"tensor<{''.join('?x' if is_dynamic else f'{n}x' for n in shape)}{element}>"
        if shape
        else element
        for *shape, element in operands
    ]
    *inputs, result = spelled
    names = [f"%x{i}" for i in range(len(spelled))]
    zero_points = [f"{x} = arith.constant 3 : i32" for x in names[2:-1]]
    arguments = [f"{names[i]}: {spelled[i]}" for i in (0, 1, -1)]
    subtract = "subi" if operands[-1][-1].startswith("i") else "subf"
    return f"""
func.func @{name}({", ".join(arguments)}) -> {result} attributes {{llvm.emit_c_interface}} {{
  {" ".join(zero_points)}
  %y = linalg.{name} {attributes} ins({", ".join(names[:-1])} : {", ".join(inputs)})
      outs({names[-1]} : {result}) -> {result}
  %z = arith.{subtract} %y, {names[-1]} : {result}
  return %z : {result}
}}"""


def _draw(rng, operand):
    """Small integers add exactly in any order."""
    *shape, element = operand
    return guarded(rng.integers(-9, 9, list(map(int, shape))).astype(DTYPES[element]))


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "passes", [each for each in pipelines.ALL if each.id not in ("loops", "gpu-forced")]
)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_named_ops(compiler, passes, is_dynamic, rng, share):
    names = share(list(OPS), one_in=2)
    source = "".join(_write(name, is_dynamic) for name in names)
    libraries = [compiler.module(source, each) for each in (passes, pipelines.LOOPS)]
    for name in names:
        operands = _split(name)[1]
        arrays = [_draw(rng, operands[i]) for i in (0, 1, -1)]
        found, expected = (
            each.function(name, operands[-1][-1], arrays[-1].ndim)(*arrays) for each in libraries
        )
        np.testing.assert_array_equal(found, expected, name)


def test_each_is_raised():
    source = "".join(_write(name, is_dynamic=False) for name in OPS)
    raised = Toolchain.find().optimize(source, ["--convert-linalg-to-red=contractions"])
    expected = ["window" if name.startswith("pooling") else "contraction" for name in OPS]
    assert re.findall(r"form = +(\w+)", raised) == expected
