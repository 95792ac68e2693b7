"""Matmuls, convolutions and distances, bit for bit against the model of their order."""

from dataclasses import replace

import numpy as np
import pytest

import pipelines
from contraction_cases import FORMULAS, LAYOUTS, check_all
from examples.contraction_order import add_products
from guarded import guarded

# SSE2 has no fused multiply-add, and the reference loops raise nothing.
RAISING = [each for each in pipelines.ALL if each.id not in ("sse2", "loops")]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_layouts(compiler, passes, is_dynamic, rng):
    cases = [replace(each, is_dynamic=is_dynamic) for each in LAYOUTS.values()]
    check_all(compiler, passes, cases, rng)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
@pytest.mark.parametrize("layout", ["linear", "matmul", "nchw", "depthwise-nhwc"])
def test_terms_and_combiners(compiler, passes, layout, rng):
    cases = [replace(LAYOUTS[layout], formula=each) for each in FORMULAS.values()]
    check_all(compiler, passes, cases, rng)


# Around the edges of vectors, tiles, runs and leaves; few rows; few results of long slices.
EXTENTS = [
    (1, 1, 1),
    (1, 100, 200),
    (2, 70, 1030),
    (5, 1, 64),
    (7, 17, 3),
    (13, 300, 65),
    (530, 33, 9),
    (270, 65, 1100),
    (1, 1, 9000),
    (3, 20, 7200),
]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
@pytest.mark.parametrize("layout", ["linear", "matmul", "transposed-result"])
def test_extents(compiler, passes, layout, rng, share):
    dynamic = replace(LAYOUTS[layout], is_dynamic=True)
    library = compiler.module(dynamic.function("f"), passes)
    for m, n, k in EXTENTS:
        case = dynamic.but(m=m, n=n, k=k)
        case.check(library, "f", case.draw(rng))
    static = [LAYOUTS[layout].but(m=m, n=n, k=k) for m, n, k in share(EXTENTS, one_in=2)]
    check_all(compiler, passes, static, rng)


def _spell(shape, element="f32", is_dynamic=False):
    return f"tensor<{''.join('?x' if is_dynamic and n != 1 else f'{n}x' for n in shape)}{element}>"


def _write_matmul(name, a, b, y, clause=""):
    return f"""
func.func @{name}(%a: {a}, %b: {b}) -> {y} attributes {{llvm.emit_c_interface}} {{
  %y = red.matmul %a, %b {clause} : {a}, {b} -> {y}
  return %y : {y}
}}"""


SHAPES = [
    ((70,), (70,)),
    ((70,), (3, 70, 20)),
    ((2, 9, 70), (70,)),
    ((2, 1, 9, 70), (3, 70, 20)),
    ((1, 9, 70), (1, 70, 20)),
    ((4, 0), (0, 5)),
    ((0, 4), (4, 5)),
]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.DEVICES)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_matmul_has_numpys_shapes(compiler, passes, is_dynamic, rng):
    arrays = [[rng.integers(-9, 9, x).astype(np.float32) for x in pair] for pair in SHAPES]
    source = "".join(
        _write_matmul(f"f{i}", *(_spell(x.shape, "f32", is_dynamic) for x in (a, b, a @ b)))
        for i, (a, b) in enumerate(arrays)
    )
    library = compiler.module(source, passes)
    for i, (a, b) in enumerate(arrays):
        found = library.function(f"f{i}", "f32", (a @ b).ndim)(guarded(a), guarded(b))
        np.testing.assert_array_equal(found, a @ b)


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_matmul_adds_in_wider_types(compiler, passes, rng):
    halves = _write_matmul("halves", *(_spell(x, "f16") for x in [(3, 4096), (4096, 5), (3, 5)]))
    types = _spell((3, 300), "i8"), _spell((300, 5), "i8"), _spell((3, 5), "i32")
    source = halves + _write_matmul("signed", *types) + _write_matmul("zeros", *types, "unsigned")
    library = compiler.module(source, passes)

    ones = np.ones((3, 4096), np.float16), np.ones((4096, 5), np.float16)
    assert (library.function("halves", "f16", 2)(*ones) == 4096).all()
    a, b = (rng.integers(-128, 128, shape, np.int8) for shape in [(3, 300), (300, 5)])
    for name, dtype in ("signed", np.int8), ("zeros", np.uint8):
        expected = a.view(dtype).astype(np.int32) @ b.view(dtype)
        np.testing.assert_array_equal(library.function(name, "i32", 2)(a, b), expected)


def test_the_model_is_accurate_at_any_length():
    terms = np.full(100_000, 0.1, np.float32)
    assert add_products(terms, np.float32(1)) == pytest.approx(10_000, rel=1e-6)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("passes", RAISING)
@pytest.mark.parametrize("formula", ["f32", "bf16", "i8"])
def test_constant_weights(compiler, passes, formula, rng):
    cases = [*LAYOUTS.values(), LAYOUTS["linear"].but(m=1), LAYOUTS["linear"].but(n=300, k=1100)]
    cases = [replace(each, formula=FORMULAS[formula]) for each in cases]
    arrays = [each.draw(rng) for each in cases]
    source = "".join(x.function(f"f{i}", arrays[i][1]) for i, x in enumerate(cases))
    library = compiler.module(source, passes)
    for i, case in enumerate(cases):
        case.check(library, f"f{i}", arrays[i])
