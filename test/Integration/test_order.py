"""One order of addition: sums have the bits of the model, and all targets agree."""

import math
import platform
from dataclasses import replace

import numpy as np
import pytest

import aarch64
import generate
import pipelines
from examples.order import ordered_sum
from generate import pick
from gradient_cases import random_gradient_case
from order_cases import (
    FAMILIES,
    INEXACT_KINDS,
    ReductionCase,
    assert_same_bits,
    axes_of,
    make_input,
    random_case,
    with_rounding_inputs,
)
from packed_cases import random_packed_case
from red_harness import DTYPES, Reduction

AARCH64 = "aarch64"
CAN_EMULATE = pytest.mark.skipif(
    not aarch64.IS_INSTALLED or platform.machine() == AARCH64,
    reason="needs qemu-user and a cross compiler",
)
# The first pipeline has AVX-512 where the machine does.
OTHERS = [
    pipelines.AVX2,
    pytest.param(pipelines.GPU, id="gpu"),
    pytest.param(pipelines.GPU_FORCED, id="gpu-forced"),
    pytest.param(AARCH64, id=AARCH64, marks=CAN_EMULATE),
]
TARGETS = [
    pytest.param(pipelines.CPU, id="cpu"),
    pytest.param(pipelines.SPLIT, id="split"),
    *OTHERS,
]


@pytest.fixture(scope="session")
def arm(tmp_path_factory):
    return aarch64.Machine(tmp_path_factory.mktemp(AARCH64))


@pytest.fixture
def load(compiler, request):
    """Compiles cases for a target. Each function gives a list of results."""

    def load_cases(cases, target):
        source = "".join(case.function(f"f{i}") for i, case in enumerate(cases))
        if target == AARCH64:
            return request.getfixturevalue("arm").load(source, [case.results for case in cases])
        library = compiler.module(source, target)
        return [library.with_results(f"f{i}", case.results).call for i, case in enumerate(cases)]

    return load_cases


def check_sum(function, reduction, x):
    accumulator = DTYPES[reduction.result_dtype]
    expected = ordered_sum(x, reduction.reduced_axes, accumulator)
    assert_same_bits(function(x)[0], expected, f"{reduction} of {x.shape} by {x.strides}")


def random_sum(rng, shape, axes):
    dtype = pick(rng, ["f32", "f32", "bf16", "f16", "f64"])
    return Reduction("sum", dtype, shape, axes, "f64" if dtype == "f64" else "f32")


@pytest.mark.parametrize("target", TARGETS)
def test_sums_follow_the_model(load, rng, share, target):
    shapes = [shape for family in FAMILIES.values() for shape in family]
    cases = [ReductionCase(random_sum(rng, shape, axes_of(shape)), shape) for shape in shapes]
    twins = {
        len(shape): ReductionCase(random_sum(rng, (None,) * len(shape), axes_of(shape)), shape)
        for shape in shapes
    }
    cases, twins = share(cases), share(twins.values())
    functions = load([*cases, *twins], target)
    for case, function in zip(cases, functions, strict=False):
        check_sum(function, case.reduction, *case.make_inputs(rng))
    for twin, function in zip(twins, functions[len(cases) :], strict=True):
        for shape in (shape for shape in shapes if len(shape) == len(twin.shape)):
            check_sum(function, twin.reduction, make_input(rng, twin.reduction, shape))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("target", TARGETS)
def test_sums_of_views_follow_the_model(load, rng, share, target):
    reductions = [
        replace(random_sum(rng, (None,) * rank, axes), strides=(None,) * rank)
        for rank, axes in share([(2, (0,)), (3, (0, 2)), (4, (1, 2, 3))])
    ]
    functions = load([ReductionCase(each, each.shape) for each in reductions], target)
    for reduction, function in zip(reductions, functions, strict=True):
        for _ in range(25):
            shape = generate.random_shape(rng, len(reduction.shape))
            strides = generate.random_strides(rng, shape)
            if 0 < math.prod(shape) <= 100_000:
                check_sum(function, reduction, make_input(rng, reduction, shape, strides))


def test_the_model_tells_orders_apart(rng):
    x = rng.normal(size=(2000, 40)).astype(np.float32)
    as_rows = ordered_sum(np.ascontiguousarray(x.T), [1], np.float32)
    as_columns = ordered_sum(x, [0], np.float32)
    np.testing.assert_allclose(as_rows, as_columns, atol=1e-3)
    assert np.count_nonzero(as_rows != as_columns) > 10


def check_agreement(load, rng, cases, target):
    for case, own, other in zip(
        cases, load(cases, pipelines.CPU), load(cases, target), strict=True
    ):
        inputs = case.make_inputs(rng)
        for found, expected in zip(other(*inputs), own(*inputs), strict=True):
            assert_same_bits(found, expected, case)


@pytest.mark.parametrize("target", OTHERS)
def test_all_kinds_agree_between_targets(load, rng, share, target):
    cases = []
    for kind in INEXACT_KINDS + generate.KINDS:
        for family in rng.choice(list(FAMILIES), 2, replace=False):
            cases.append(random_case(rng, kind, pick(rng, FAMILIES[family])))
    check_agreement(load, rng, share(cases), target)


@pytest.mark.parametrize("target", OTHERS)
def test_gradients_and_packed_layouts_agree_between_targets(load, rng, share, target):
    cases = [with_rounding_inputs(random_gradient_case(rng, kind)) for kind in INEXACT_KINDS]
    cases += [with_rounding_inputs(random_packed_case(rng, kind)) for kind in INEXACT_KINDS]
    check_agreement(load, rng, share(cases), target)
