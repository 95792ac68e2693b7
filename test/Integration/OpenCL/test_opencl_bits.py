"""On PoCL, results have the CPU's bits. It builds slowly, so each round is a small sample."""

from dataclasses import replace

import numpy as np
import pytest

import generate
import pipelines
from bench.support.packing import NHWC4
from contraction_cases import FORMULAS, LAYOUTS, check_all
from generate import pick
from gradient_cases import KINDS, random_gradient_case
from layer_cases import random_layer_case
from order_cases import (
    FAMILIES,
    ReductionCase,
    assert_same_bits,
    axes_of,
    random_case,
    with_rounding_inputs,
)
from packed_cases import packed_case
from quantized_cases import random_quantized_case
from red_harness import Reduction
from red_harness.opencl import needs_pocl
from sort_cases import random_sort_case

pytestmark = needs_pocl

# The defaults are those of a mobile GPU.
DEVICES = ["", "group-size=32", "group-size=64", "f64 local-memory=65536"]


@pytest.fixture
def check(compiler, rng, share):
    def check_cases(cases):
        cases = share(cases, one_in=3)
        source = "".join(case.function(f"f{i}") for i, case in enumerate(cases))
        options = pick(rng, DEVICES)
        own, other = (
            compiler.module(source, passes)
            for passes in (pipelines.CPU, [f"--red-to-opencl={options}"])
        )
        for i, case in enumerate(cases):
            inputs = case.make_inputs(rng)
            results = (
                each.with_results(f"f{i}", case.results).call(*inputs) for each in (other, own)
            )
            for found, expected in zip(*results, strict=True):
                assert_same_bits(found, expected, f"{case.function('f')} with '{options}'")

    return check_cases


@pytest.mark.parametrize("family", FAMILIES)
def test_reductions(check, rng, family):
    kinds = rng.permutation(generate.KINDS)[:4]
    check([random_case(rng, str(kind), pick(rng, FAMILIES[family])) for kind in kinds])


@pytest.mark.exhaustive
def test_dynamic_extents(check, rng):
    shape = pick(rng, FAMILIES[pick(rng, list(FAMILIES))])
    kind = pick(rng, ["sum", "mean", "var", "max"])
    reduction = Reduction(kind, "f32", (None,) * len(shape), axes_of(shape))
    check([ReductionCase(reduction, shape)])


def test_layers(check, rng):
    check([random_layer_case(rng, hidden=0.5 * (number == 0)) for number in range(3)])


def test_gradients(check, rng):
    check(
        [
            with_rounding_inputs(random_gradient_case(rng, str(kind)))
            for kind in rng.permutation(KINDS)[:3]
        ]
    )


@pytest.mark.sampled(1)
@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_nhwc4(check, rng, dtype):
    shape = (2, 5, 9, pick(rng, [3, 5, 17]))
    reductions = [
        Reduction(pick(rng, ["mean", "sum", "max"]), dtype, shape, axes, keepdim=True)
        for axes in ((1, 2), (2, 3), (3,))
    ]
    check([with_rounding_inputs(packed_case(each, shape, NHWC4, NHWC4)) for each in reductions])


def test_quantized_input(check, rng):
    check([random_quantized_case(rng, kind) for kind in ("sum", "mean", "max")])


@pytest.mark.exhaustive
def test_sorts(check, rng):
    check([random_sort_case(rng, 30_000) for _ in range(3)])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("options", DEVICES)
def test_contractions(compiler, rng, share, options):
    """These are compared with the model of their order, as the CPU's are."""
    linear = LAYOUTS["linear"]
    cases = [
        *LAYOUTS.values(),
        *(replace(linear, formula=each) for each in FORMULAS.values()),
        *(linear.but(m=m, n=n, k=k) for m, n, k in [(1, 1, 20_000), (3, 70, 1100), (70, 2, 200)]),
        replace(linear.but(m=5, k=1100), is_dynamic=True),
    ]
    check_all(compiler, [f"--red-to-opencl={options}"], share(cases, one_in=8), rng)


def test_a_loop_that_ends_when_all_lanes_of_a_vector_do(compiler):
    source = """func.func @f(%x: tensor<8xf32>, %n: tensor<8xi32>) -> tensor<8xf32>
        attributes {llvm.emit_c_interface} {
      %y = math.fpowi %x, %n : tensor<8xf32>, tensor<8xi32>
      return %y : tensor<8xf32>
    }"""
    power = compiler.module(source, pipelines.OPENCL).function("f", "f32", 1)
    exponents = np.arange(-3, 5, dtype=np.int32)
    np.testing.assert_array_equal(power(np.full(8, 2, np.float32), exponents), 2.0**exponents)
