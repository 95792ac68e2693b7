"""`red.partial`, `red.merge` and `red.finish` give what the reduction of the whole does."""

from dataclasses import replace

import numpy as np
import pytest

import generate
import oracle
import pipelines
import red
from case import run_cases
from generate import pick
from order_cases import INEXACT_KINDS, assert_same_bits, make_input
from red_harness import Reduction
from red_harness.opencl import needs_pocl
from state_cases import listed_case, stacked_case, top_case

OPENCL = pytest.param(pipelines.OPENCL, id="opencl", marks=needs_pocl)
DEVICES = [*pipelines.DEVICES, OPENCL]


def draw_kinds(rng, passes):
    """OpenCL's drivers build slowly."""
    kinds = [str(kind) for kind in rng.permutation(generate.KINDS)]
    return kinds[: {pipelines.OPENCL: 2, pipelines.GPU: 8}.get(passes)]


def draw_listed_case(rng, kind):
    axes = pick(rng, [(0,), (1,), (0, 1)])
    reduction = replace(generate.random_operation(rng, kind), shape=(0, 0), axes=axes)
    other = pick(rng, [1, 3, 17, 70])
    lengths = rng.permutation([pick(rng, [1, 9, 300]), *rng.choice([0, 1, 5, 64, 2100], 2)])
    shapes = [(int(n), other)[:: 1 if axes[0] == 0 else -1] for n in lengths]
    return listed_case(reduction, shapes, is_dynamic=rng.random() < 0.2)


@pytest.mark.parametrize("passes", DEVICES)
def test_listed_states(compiler, rng, share, passes):
    cases = [draw_listed_case(rng, kind) for kind in draw_kinds(rng, passes)]
    run_cases(compiler, rng, share(cases, one_in=3), passes)


@pytest.mark.parametrize("passes", DEVICES)
def test_states_along_an_axis(compiler, rng, share, passes):
    cases = []
    for number, kind in enumerate(draw_kinds(rng, passes)[:8]):
        chunks = pick(rng, [1, 2, 7, 12, *[0] * (not kind.startswith("arg"))])
        shape = pick(rng, [1, 5, 33]), chunks, pick(rng, [1, 9, 130])
        cases.append(stacked_case(generate.random_operation(rng, kind), shape, number % 4 == 3))
    run_cases(compiler, rng, share(cases), passes)


@pytest.mark.parametrize("passes", DEVICES)
def test_topk(compiler, rng, share, passes):
    cases = [
        top_case("f32", (3, 2, 40), 4, largest=True, is_dynamic=False),
        # The chunks are shorter than k.
        top_case("u8", (2, 7, 2), 5, largest=False, is_dynamic=passes != pipelines.OPENCL),
    ]
    run_cases(compiler, rng, share(cases[: 1 if passes == pipelines.OPENCL else 2]), passes)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
def test_chunks_that_are_subtrees_give_the_bits_of_the_whole(compiler, rng, share, passes):
    shape, cases = (2, 11, 2048), []
    for number, kind in enumerate(rng.permutation(INEXACT_KINDS)[:6]):
        whole = Reduction(str(kind), "f32", shape, (1, 2), ignore_nan=rng.random() < 0.3)
        cases.append((whole, stacked_case(whole, shape, is_dynamic=number == 0)))
    cases = share(cases, one_in=3)
    library = compiler.module(
        "".join(case.function(f"f{i}") for i, (_, case) in enumerate(cases)), passes
    )
    plain = compiler.reductions([whole for whole, _ in cases])
    for i, (whole, _) in enumerate(cases):
        x = make_input(rng, whole, shape)
        assert_same_bits(library.function(f"f{i}", "f32", 1)(x), plain[i](x), whole)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("target", ["cpu", "emulator"])
def test_the_fields_are_those_of_the_manual(target):
    module = red.compile(
        """
        !f = tensor<f32>
        !n = tensor<i64>
        func.func @f(%x: tensor<?xf32>) -> (!n, !f, !n, !f, !f, !n, !f, !f, !f, !n, !f, !n) {
          %a:2 = red.partial mean %x nan = ignore : tensor<?xf32> -> !n, !f
          %b:3 = red.partial logsumexp %x nan = ignore : tensor<?xf32> -> !n, !f, !f
          %c:4 = red.partial var %x nan = ignore : tensor<?xf32> -> !n, !f, !f, !f
          %d:3 = red.partial argmax %x nan = ignore : tensor<?xf32> -> !n, !f, !n
          return %a#0, %a#1, %b#0, %b#1, %b#2, %c#0, %c#1, %c#2, %c#3, %d#0, %d#1, %d#2
              : !n, !f, !n, !f, !f, !n, !f, !f, !f, !n, !f, !n
        }""",
        target,
    )
    fields = [float(each) for each in module.f(np.float32([1, np.nan, 3, 2]))]
    assert fields[:4] == [3, 6, 4, 3]
    assert fields[4] == pytest.approx(1 + np.exp(-1) + np.exp(-2))
    count, pivot, offset, squares = fields[5:9]
    assert (count, pivot + offset, squares) == pytest.approx((3, 2, 2))
    assert fields[9:] == [4, 3, 2]
    assert [float(each) for each in module.f(np.float32([]))][9:] == [0, 0, -1]


def test_the_last_field_extends_the_range():
    module = red.compile("""
        !f = tensor<f32>
        !n = tensor<i64>
        func.func @f(%x: tensor<?xf32>) -> (!f, !n, !f, !n, !f) {
          %a:3 = red.partial sum %x : tensor<?xf32> -> !n, !f, !n
          %b:3 = red.partial prod %x : tensor<?xf32> -> !n, !f, !n
          %c:4 = red.partial logsumexp %x : tensor<?xf32> -> !n, !f, !f, !f
          return %a#1, %a#2, %b#1, %b#2, %c#3 : !f, !n, !f, !n, !f
        }""")
    total, exponent, product, power, rest = map(float, module.f(np.float32([2.0**127] * 4)))
    assert (total * 2**exponent, product * 2**power, rest) == (2.0**129, 2.0**508, 3)
    ordinary = list(map(float, module.f(np.float32([-20, 0.5]))))
    assert ordinary == [-19.5, 0, -10, 0, pytest.approx(np.exp(-20.5), rel=1e-5)]


def test_states_of_other_extents_are_refused():
    module = red.compile("""
        !n = tensor<?xi64>
        !t = tensor<?xf32>
        func.func @f(%a: !n, %b: !t, %c: !n, %d: !t) -> !t {
          %s:2 = red.merge sum %a, %b, %c, %d : !n, !t, !n, !t -> !n, !t
          return %s#1 : !t
        }""")
    states = [np.ones(n, dtype) for n in (3, 4) for dtype in (np.int64, np.float32)]
    assert oracle.same(module.f(*states[:2], *states[:2]), [2, 2, 2]).all()
    with pytest.raises(ValueError, match="3 and 4"):
        module.f(*states)
