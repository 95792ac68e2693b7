"""`red.reduce_with` has the bits of its model on every target, and fuses, tiles and is raised."""

import functools

import numpy as np
import pytest

import pipelines
import red
from generate import pick
from order_cases import FAMILIES, assert_same_bits, axes_of
from own_merges import (
    AFFINE,
    COVARIANCE,
    HASH,
    ONLINE_SOFTMAX,
    TWO_LARGEST,
    reduce_shape,
    spell_tensor,
    subtract_fields,
)
from red import _native
from red_harness import DTYPES
from red_harness.opencl import needs_pocl
from test_tiling import split, transform, with_for

EXHAUSTIVE = pytest.mark.exhaustive
BOTH_ORDERS = pytest.mark.parametrize("commutative", [True, False])
SHAPES = [shape for family in FAMILIES.values() for shape in family]
CPU_AND_GPU = [pytest.param(pipelines.SPLIT, id="split"), pytest.param(pipelines.GPU, id="gpu")]
OTHER_TARGETS = [
    pytest.param(pipelines.CPU, id="cpu", marks=EXHAUSTIVE),
    pytest.param(*pipelines.AVX2.values, id="avx2", marks=[*pipelines.AVX2.marks, EXHAUSTIVE]),
    pytest.param(pipelines.GPU_FORCED, id="gpu-forced", marks=EXHAUSTIVE),
    pytest.param(pipelines.OPENCL, id="opencl", marks=[needs_pocl, EXHAUSTIVE]),
]
TARGETS = pytest.mark.parametrize("target", [*CPU_AND_GPU, *OTHER_TARGETS])


def assert_same_fields(found, expected, message):
    for own, wanted in zip(found, expected, strict=True):
        assert_same_bits(own, wanted, message)


@pytest.fixture
def check(compiler, rng):
    def check_cases(cases, target, is_dynamic=False):
        """A case is a merge, a shape, the axes, and whether it is commutative."""
        source = "".join(
            merge.function(f"f{i}", [None] * len(shape) if is_dynamic else shape, axes, commutative)
            for i, (merge, shape, axes, commutative) in enumerate(cases)
        )
        library = compiler.module(source, target)
        for i, (merge, shape, axes, commutative) in enumerate(cases):
            inputs = merge.draw(rng, shape)
            function = library.with_results(f"f{i}", merge.list_results(len(shape) - len(axes)))
            expected = merge.model(inputs, axes, commutative)
            assert_same_fields(function.call(*inputs), expected, f"{merge.types} of {shape}")

    return check_cases


@TARGETS
def test_a_commutative_merge_follows_the_order_of_addition(check, rng, target, pytestconfig):
    some = [pick(rng, family) for family in FAMILIES.values()] + [(3, 1100, 1)]
    shapes = SHAPES if pytestconfig.getoption("exhaustive") else some
    check([(HASH, shape, axes_of(shape), True) for shape in shapes], target)


@TARGETS
def test_any_other_merge_takes_elements_pairwise_in_their_logical_order(check, target):
    cases = [((2, 9001), (1,)), ((13, 5, 3), (0, 2)), ((1030, 3), (0,)), ((4,), ())]
    cases += [((2, 1100, 19), (1,)), ((11, 600), (0,))]
    check([(HASH, shape, axes, False) for shape, axes in cases], target)


@EXHAUSTIVE
@pytest.mark.parametrize("target", [pipelines.CPU, pipelines.AVX2, pipelines.GPU])
def test_short_rows_and_small_slabs(check, target):
    shapes = [(70, n, 1) for n in (1, 2, 3, 4, 7, 8, 16, 24, 48, 100)]
    shapes += [(70, n, w) for n in (1, 3, 8, 30, 100) for w in (2, 3, 8, 11)]
    check([(HASH, shape, (1,), True) for shape in shapes], target)


@needs_pocl
def test_opencl(check):
    check([(HASH, (3, 520), (1,), True), (HASH, (2, 1100), (1,), False)], pipelines.OPENCL)


@EXHAUSTIVE
@BOTH_ORDERS
@pytest.mark.parametrize("target", [pipelines.CPU, pipelines.GPU])
def test_dynamic_extents_give_the_same_bits(check, target, commutative):
    shapes = [(3, 2049, 1), (70, 4, 1), (2, 67, 65), (3, 259, 8), (2, 0, 3), (0, 5, 3)]
    check([(HASH, shape, (1,), commutative) for shape in shapes], target, is_dynamic=True)


@TARGETS
def test_every_element_type(check, rng, target, pytestconfig):
    types = [name for name in DTYPES if name[0] != "u"]
    cases = [(subtract_fields(types), (3, 5), (1,), False)]
    mixes = [["f64", "i1", "bf16"], ["f16", "i8"], ["i64", "i16", "f32"], ["f8E5M2", "f8E4M3FN"]]
    shapes = [(3, 300, 1), (2, 70, 40), (40, 8, 1), (1, 300, 3)]
    every = [(subtract_fields(mix), shape, (1,), True) for mix in mixes for shape in shapes]
    check(cases + (every if pytestconfig.getoption("exhaustive") else [pick(rng, every)]), target)


@pytest.mark.parametrize(
    "target",
    [
        pytest.param(pipelines.GPU, id="gpu"),
        pytest.param(pipelines.CPU, id="cpu", marks=EXHAUSTIVE),
        pytest.param(pipelines.OPENCL, id="opencl", marks=[needs_pocl, EXHAUSTIVE]),
    ],
)
@pytest.mark.parametrize(
    "shape", [(3000, 3), *(pytest.param(s, marks=EXHAUSTIVE) for s in [(600, 300), (20_000,)])]
)
def test_the_widest_state(check, target, shape):
    """A GPU's shared memory cannot hold such a state for each thread of a block."""
    check([(subtract_fields(["f64"] * 32), shape, (0,), True)], target)


@pytest.mark.parametrize("target", [*pipelines.DEVICES])
def test_an_empty_slice_gives_the_identity(check, target):
    mixed = subtract_fields(["f16", "i1"])
    cases = [(HASH, (3, 0), (1,), True), (mixed, (0, 2), (0,), False), (HASH, (0, 3), (1,), True)]
    check(cases, target)


def run_jit(source, target, inputs, expected):
    results = [np.empty(each.shape, each.dtype) for each in expected]
    _native.Jit(source, target, "", b"").call(inputs, results)
    return results


@BOTH_ORDERS
@pytest.mark.parametrize("target", ["cpu", pytest.param("emulator", marks=EXHAUSTIVE)])
def test_the_jit_reads_views_in_place(rng, target, commutative):
    (x,) = HASH.draw(rng, (6, 5, 40))
    source = HASH.function("f", [None] * 3, (0, 2), commutative)
    for view in (x, x.T, x[::-1, 1:, ::3], np.broadcast_to(x[0], x.shape), x[:0]):
        expected = HASH.model([view], (0, 2), commutative)
        assert_same_fields(run_jit(source, target, [view], expected), expected, view.strides)


@BOTH_ORDERS
def test_a_function_of_one_slice_takes_any_axes(rng, commutative):
    (x,) = HASH.draw(rng, (6, 5, 40))
    found = np.empty(5, np.int32)
    reducer = _native.Reducer(HASH.function("f", [None], (0,), commutative), "cpu", "", b"")
    reducer.apply(0b101, [x.T], [found])
    assert_same_fields([found], HASH.model([x.T], (0, 2), commutative), "")


def test_inputs_of_different_extents_are_an_error():
    x, found = np.ones((2, 3), np.int64), [np.empty(2, np.int64)] * 2
    source = AFFINE.function("f", [None] * 2, (1,), False)
    with pytest.raises(ValueError, match=r"equal extents for axis 1 .* found 3 and 2"):
        run_jit(source, "cpu", [x, x[:, :2]], found)


def with_splats(merge, fields, shape, axes):
    """Each of `fields` is a number, or None for an argument."""
    whole, kept = spell_tensor(shape, "f32"), merge.spell_types(reduce_shape(shape, axes))
    names = [f"%x{i}" for i in range(len(fields))]
    taken = ", ".join(f"%x{i}: {whole}" for i, each in enumerate(fields) if each is None)
    splats = "".join(
        f"%x{i} = arith.constant dense<{int(np.float32(each).view('u4')):#x}> : {whole}\n"
        for i, each in enumerate(fields)
        if each is not None
    )
    results = ", ".join(f"%r#{i}" for i in range(len(fields)))
    return (
        f"func.func @f({taken}) -> ({kept}) attributes {{llvm.emit_c_interface}} {{\n{splats}"
        f"{merge.spell_op(names, shape, axes, True)}\nreturn {results} : {kept}\n}}"
    )


def call_with_splats(compiler, merge, fields, inputs, axis, target):
    source = with_splats(merge, fields, inputs[0].shape, (axis,))
    return compiler.module(source, target).with_results("f", merge.list_results(1)).call(*inputs)


USES = pytest.mark.parametrize(
    ("target", "axis"),
    [
        (pipelines.CPU, 1),
        (pipelines.LOOPS, 0),
        pytest.param(pipelines.CPU, 0, marks=EXHAUSTIVE),
        pytest.param(pipelines.GPU, 0, marks=EXHAUSTIVE),
        pytest.param(pipelines.GPU, 1, marks=EXHAUSTIVE),
        pytest.param(("--convert-red-to-linalg", "--red-to-loops"), 1, marks=EXHAUSTIVE),
    ],
)


@USES
def test_the_two_largest(compiler, rng, target, axis):
    x = rng.normal(size=(37, 300)).astype(np.float32)
    found = call_with_splats(compiler, TWO_LARGEST, [None, -np.inf], [x], axis, target)
    np.testing.assert_array_equal(found, np.moveaxis(np.sort(x, axis), axis, 0)[:-3:-1])


@USES
def test_a_covariance_in_one_pass(compiler, rng, target, axis):
    x, y = (1000 + rng.normal(size=(2, 37, 300))).astype(np.float32)
    count, _, _, found = call_with_splats(
        compiler, COVARIANCE, [1, None, None, 0], [x, y], axis, target
    )
    dx, dy = (each - each.mean(axis, np.float64, keepdims=True) for each in (x, y))
    np.testing.assert_allclose(found / count, (dx * dy).mean(axis), atol=1e-4)


@USES
def test_an_online_softmax_with_values(compiler, rng, target, axis):
    x, values = rng.normal(scale=5, size=(2, 37, 300)).astype(np.float32)
    fields = [None, 1, None]
    _, total, found = call_with_splats(compiler, ONLINE_SOFTMAX, fields, [x, values], axis, target)
    expected = np.average(values, axis, np.exp(x.astype(np.float64)))
    np.testing.assert_allclose(found / total, expected, atol=1e-4)


@EXHAUSTIVE
@pytest.mark.parametrize("target", [pipelines.AVX2, pipelines.GPU, OTHER_TARGETS[-1]])
def test_a_merge_with_exp_has_the_same_bits_on_every_target(compiler, rng, target):
    inputs = list(rng.normal(scale=5, size=(2, 70, 2100)).astype(np.float32))
    for axis in (0, 1):
        found, expected = (
            call_with_splats(compiler, ONLINE_SOFTMAX, [None, 1, None], inputs, axis, each)
            for each in (target, pipelines.CPU)
        )
        assert_same_fields(found, expected, f"axis {axis}")


@TARGETS
def test_a_commutative_merge_is_a_sibling_and_a_stage(compiler, rng, target):
    """Each row, less the gap between its two largest elements and less its sum."""
    source = f"""
    !x = tensor<5x300xf32>
    !y = tensor<5xf32>
    func.func @f(%x: !x) -> !x attributes {{llvm.emit_c_interface}} {{
      %none = arith.constant dense<0xFF800000> : !x
      {TWO_LARGEST.spell_op(["%x", "%none"], (5, 300), (1,), True)}
      %sum = red.reduce sum %x axis = 1 : !x -> !y
      %gap = arith.subf %r#0, %r#1 : !y
      %both = arith.addf %gap, %sum : !y
      %empty = tensor.empty() : !x
      %wide = linalg.broadcast ins(%both : !y) outs(%empty : !x) dimensions = [1]
      %y = arith.subf %x, %wide : !x
      return %y : !x
    }}"""
    fusion = ["--red-fuse", "--red-fuse-maps", "--red-fuse-stages"]
    assert compiler.toolchain.optimize(source, fusion).count("red.generic") == 1
    x = rng.integers(-999, 999, (5, 300)).astype(np.float32)
    top = np.sort(x)
    expected = x - (top[:, -1] - top[:, -2] + x.sum(1))[:, None]
    np.testing.assert_array_equal(
        compiler.module(source, target).function("f", "f32", 2)(x), expected
    )


def fold_in_order(merge, inputs, start):
    """Along the last axis, one element after another."""
    elements = zip(*(np.moveaxis(each, -1, 0) for each in inputs), strict=True)
    return functools.reduce(lambda state, x: merge.in_numpy(*state, *x), elements, start)


@pytest.mark.parametrize(
    "action",
    [
        split("for", [0, 8]),
        split("forall", [0, 16], "num_threads"),
        pytest.param(split("forall", [0, 8]), marks=EXHAUSTIVE),
        with_for([2, 0]),
    ],
    ids=["for", "more-threads-than-elements", "forall", "kept"],
)
def test_tiles_keep_the_logical_order(compiler, rng, action):
    source = AFFINE.function("f", (3, None), (1,), False)
    tiled = transform(compiler, source, ("red.reduce_with", action))
    assert "scf.for" in tiled
    function = compiler.module(tiled).with_results("f", AFFINE.list_results(1))
    for length in (0, 5, 50):
        inputs = AFFINE.draw(rng, (3, length))
        expected = fold_in_order(AFFINE, inputs, [np.ones(3, int), np.zeros(3, int)])
        np.testing.assert_array_equal(function.call(*inputs), expected)


def test_an_empty_tile_never_reaches_the_merge(compiler, rng):
    source = ONLINE_SOFTMAX.function("f", (3, 5), (1,), True, keepdim=True)
    tiled = transform(compiler, source, ("red.reduce_with", split("forall", [0, 8], "num_threads")))
    function = compiler.module(tiled, pipelines.LOOPS).with_results("f", [("f32", 2)] * 3)
    inputs = ONLINE_SOFTMAX.draw(rng, (3, 5))
    expected = np.array(ONLINE_SOFTMAX.model(inputs, (1,), True))[..., None]
    np.testing.assert_allclose(function.call(*inputs), expected, rtol=1e-5)


def test_a_merge_that_is_not_commutative_splits_only_its_first_reduced_axis(compiler):
    source = AFFINE.function("f", (8, 8), (0, 1), False)
    with pytest.raises(RuntimeError, match="only its first reduced axis"):
        transform(compiler, source, ("red.reduce_with", split("for", [0, 4])))


def as_linalg(merge, shape, attribute):
    """Reduces axis 1. The start values are the last arguments."""
    count, whole, kept = len(merge.types), merge.spell_types(shape), merge.spell_types(shape[:1])
    names = {side: ", ".join(f"%{side}{i}" for i in range(count)) for side in "xs"}
    taken = ", ".join(
        f"%{side}{i}: {spell_tensor(own, dtype)}"
        for side, own in (("x", shape), ("s", shape[:1]))
        for i, dtype in enumerate(merge.types)
    )
    return f"""
    func.func @f({taken}) -> ({kept}) {{
      %r:{count} = linalg.reduce ins({names["x"]} : {whole}) outs({names["s"]} : {kept})
          dimensions = [1] {{{attribute}}} ({merge.spell_arguments("ba")}) {{
        {merge.region.replace("red.yield", "linalg.yield")}
      }}
      return {", ".join(f"%r#{i}" for i in range(count))} : {kept}
    }}"""


@pytest.mark.parametrize(
    ("merge", "shape", "attribute"),
    [(AFFINE, (3, None), "red.associative"), (TWO_LARGEST, (3, 50), "red.commutative")],
    ids=["associative", "commutative"],
)
def test_a_raised_merge_keeps_its_start_values(rng, merge, shape, attribute):
    module = red.compile(as_linalg(merge, shape, attribute))
    assert "red.combine_with" in module.ir("convert-linalg-to-red")
    for length in [shape[1]] if shape[1] else [0, 1, 50]:
        inputs, starts = merge.draw(rng, (3, length)), merge.draw(rng, 3)
        expected = fold_in_order(merge, inputs, starts)
        np.testing.assert_array_equal(module.f(*inputs, *starts), expected)
