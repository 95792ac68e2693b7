"""The inline functions are as accurate as the manual says, and give the same bits on a GPU."""

import math
import re

import numpy as np
import pytest

import pipelines
import red
from red_harness.opencl import needs_pocl

# Each with its reference, and the most units in the last place by which it may differ from that.
FUNCTIONS = {
    "exp": (np.exp, 2),
    "log": (np.log, 2),
    "expm1": (np.expm1, 4),
    "log1p": (np.log1p, 4),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "tanh": (np.tanh, 4),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "erf": (lambda x: np.vectorize(math.erf)(x.astype(np.float64)), 6),
}


def write_function(name):
    kind = f"tensor<?x{name}>"
    types = ", ".join([kind] * len(FUNCTIONS))
    return (
        f"func.func @f(%x: {kind}) -> ({types}) attributes {{llvm.emit_c_interface}} {{\n"
        + "".join(f"%{op} = math.{op} %x : {kind}\n" for op in FUNCTIONS)
        + f"return {', '.join(f'%{op}' for op in FUNCTIONS)} : {types}\n}}"
    )


# Of all floats of their types, these are the nearest to a multiple of π / 2.
NEAR_QUARTER_TURNS = {np.float32: 16367173 * 2.0**72, np.float64: 6381956970095103 * 2.0**797}


def list_arguments(dtype):
    info = np.finfo(dtype)
    sizes = np.concatenate(
        [
            np.linspace(0, 1.2 * np.log(float(info.max)), 50_001),
            np.linspace(0, 7, 50_001),
            np.geomspace(float(info.tiny), float(info.max) / 2, 20_001),
            np.geomspace(1, 2**33, 20_001).round() * (np.pi / 2),
            [NEAR_QUARTER_TURNS[dtype], info.smallest_subnormal, info.max, np.inf, np.nan],
        ]
    ).astype(dtype)
    return np.concatenate([sizes, -sizes])


def run(compiler, name, passes, x):
    library = compiler.module(write_function(name), passes)
    return library.with_results("f", [(name, 1)] * len(FUNCTIONS)).call(x)


each_type = pytest.mark.parametrize(("name", "dtype"), [("f32", np.float32), ("f64", np.float64)])


@pytest.mark.parametrize("passes", [pytest.param(pipelines.CPU, id="cpu"), pipelines.SSE2])
@each_type
def test_accuracy(compiler, passes, name, dtype):
    x = list_arguments(dtype)
    for found, (function, units) in zip(
        run(compiler, name, passes, x), FUNCTIONS.values(), strict=True
    ):
        with np.errstate(all="ignore"):
            expected = function(x.astype(np.longdouble)).astype(dtype)
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(found[~finite], expected[~finite])
        np.testing.assert_array_equal(np.signbit(found[finite]), np.signbit(expected[finite]))
        np.testing.assert_array_max_ulp(found[finite], expected[finite], units)


@pytest.mark.parametrize(
    "passes",
    [
        pytest.param(pipelines.GPU, id="gpu"),
        pytest.param(pipelines.OPENCL, id="opencl", marks=needs_pocl),
    ],
)
@each_type
def test_a_gpu_gives_the_same_bits(compiler, passes, name, dtype):
    # A multiple of four elements gets the kernel in which a thread takes a vector.
    x = np.resize(list_arguments(dtype)[::20], 16_000)
    on_cpu, on_gpu = (run(compiler, name, each, x) for each in (pipelines.CPU, passes))
    np.testing.assert_array_equal(on_cpu, on_gpu)


@each_type
def test_sincos_and_scalars_have_the_same_bits(compiler, name, dtype, rng):
    """Shuffled, huge angles share their vectors with small ones."""
    kind = f"tensor<?x{name}>"
    source = f"""
    func.func @f(%x: {kind}) -> ({kind}, {kind}) attributes {{llvm.emit_c_interface}} {{
      %sin, %cos = math.sincos %x : {kind}
      return %sin, %cos : {kind}, {kind}
    }}"""
    x = rng.permutation(list_arguments(dtype))
    apart = dict(zip(FUNCTIONS, run(compiler, name, pipelines.CPU, x), strict=True))
    for passes in (pipelines.CPU, pipelines.LOOPS):
        both = compiler.module(source, passes).with_results("f", [(name, 1)] * 2).call(x)
        np.testing.assert_array_equal(both, [apart["sin"], apart["cos"]])


def test_angles_of_f32_need_no_f64():
    source = """func.func @f(%x: tensor<64xf32>) -> tensor<64xf32> {
      %y = math.sin %x : tensor<64xf32>
      return %y : tensor<64xf32>
    }"""
    kernels = red.compile(source).source()
    assert "kernel void" in kernels
    assert not re.search(r"double|f64_|\bsin\(", kernels)
