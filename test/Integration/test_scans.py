"""Scans have the bits of their model on every target, in every direction and layout."""

import numpy as np
import pytest

import pipelines
from case import tensor
from examples.scan_order import ordered_cumsum, ordered_scan
from generate import pick
from guarded import guarded
from order_cases import assert_same_bits
from own_merges import HASH, subtract_fields
from red_harness import DTYPES
from scans_and_windows import TARGETS, check_views_and_neighbours

DIRECTIONS = ["", "reverse", "exclusive", "reverse exclusive"]
# Of slabs, a length along axis 1, and columns.
SHAPES = [
    *[(3, n, 1) for n in (1, 2, 15, 16, 17, 48, 255, 257, 4096, 4097, 9001)],
    *[(70, 3, 1), (40, 19, 1), (9, 32, 1)],
    *[(2, 17, 2), (2, 4200, 3), (1, 33, 15), (3, 20, 16), (2, 300, 37), (1, 5, 4101)],
    *[(0, 5, 3), (2, 0, 3), (2, 5, 0)],
    # With three threads these are shared. On a GPU the first has two chains of leaves.
    *[(1, 530_001, 1), (1, 66_000, 2), (1, 12_300, 17)],
]


def scan_function(name, kind, shape, source, result, clauses=""):
    x, y = tensor(shape, source), tensor(shape, result)
    clauses += " unsigned" * source.startswith("u")
    return f"""func.func @{name}(%x: {x}) -> {y} attributes {{llvm.emit_c_interface}} {{
      %y = red.scan {kind} %x axis = 1 {clauses} : {x} -> {y}
      return %y : {y}
    }}"""


def merge_function(merge, shape, clauses):
    names = [f"%x{i}" for i in range(len(merge.types))]
    types = merge.spell_types(shape)
    taken = ", ".join(map(": ".join, zip(names, types.split(", "), strict=True)))
    clauses += f" identity = {merge.spell_identity()}" * ("exclusive" in clauses)
    return f"""func.func @f({taken}) -> ({types}) attributes {{llvm.emit_c_interface}} {{
      %r:{len(names)} = red.scan_with {", ".join(names)} axis = 1 {clauses} : {types} -> {types} {{
      ^bb0({merge.spell_arguments()}):{merge.region}
      }}
      return {", ".join(f"%r#{i}" for i in range(len(names)))} : {types}
    }}"""


def along_axis_1(scan, x, clauses, empty):
    """`scan` is forward and inclusive, along axis 0. `empty` is its result for no elements."""
    step = -1 if "reverse" in clauses else 1
    slices = np.moveaxis(x, 1, 0)[::step]
    with np.errstate(all="ignore"):
        found = scan(slices) if x.size else slices
    if "exclusive" in clauses and x.size:
        found = np.roll(found, 1, 0)
        found[0] = empty
    return np.moveaxis(found[::step], 0, 1)


def model_merge(merge, inputs, clauses):
    dtype = np.dtype([(f"f{i}", each.dtype) for i, each in enumerate(inputs)])

    def merge_states(earlier, later):
        fields = merge.in_numpy(*(s[name] for s in (earlier, later) for name in dtype.names))
        return np.rec.fromarrays(fields, dtype)

    states = np.asarray(np.rec.fromarrays(inputs, dtype))
    found = along_axis_1(lambda x: ordered_scan(merge_states, x), states, clauses, merge.identity)
    return [found[name] for name in dtype.names]


@pytest.mark.sampled
@pytest.mark.parametrize("clauses", DIRECTIONS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_sum_has_the_bits_of_its_model(compiler, rng, target, clauses):
    source = scan_function("f", "sum", [None] * 3, "f32", "f32", clauses)
    function = compiler.module(source, target).function("f", "f32", 3)
    for shape in SHAPES:
        x = guarded(rng.standard_normal(shape, np.float32), at_end=rng.random() < 0.5)
        assert_same_bits(function(x), along_axis_1(ordered_cumsum, x, clauses, 0), str(shape))


@pytest.mark.parametrize("target", pipelines.BASIC)
def test_a_merge_meets_its_states_as_in_the_model(compiler, rng, target):
    clauses = pick(rng, DIRECTIONS)
    library = compiler.module(merge_function(HASH, [None] * 3, clauses), target)
    for shape in SHAPES:
        inputs = HASH.draw(rng, shape)
        found = library.with_results("f", HASH.list_results(3)).call(*inputs)
        for own, expected in zip(found, model_merge(HASH, inputs, clauses), strict=True):
            assert_same_bits(own, expected, f"{clauses} of {shape}")


@pytest.mark.sampled
@pytest.mark.parametrize("shape", [(2, 300, 1), (2, 40, 19), (50, 3, 1)], ids=str)
@pytest.mark.parametrize("target", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
def test_a_merge_of_every_element_type(compiler, rng, target, shape):
    types = [name for name in DTYPES if name[0] != "u"]
    merge = subtract_fields([str(each) for each in rng.choice(types, 4, replace=False)])
    clauses, inputs = pick(rng, DIRECTIONS), merge.draw(rng, shape)
    library = compiler.module(merge_function(merge, shape, clauses), target)
    found = library.with_results("f", merge.list_results(3)).call(*inputs)
    for own, expected in zip(found, model_merge(merge, inputs, clauses), strict=True):
        assert_same_bits(own, expected, f"{clauses} of {merge.types}")


# For each kind: the ufunc that skips no NaN, its result for no elements, and pairs of types.
KINDS = {
    "sum": (np.add, 0, ["f16 f16", "bf16 f32", "f64 f64", "i1 i32", "u8 u64", "i8 i8", "i32 f64"]),
    "prod": (np.multiply, 1, ["f32 f32", "f64 f64", "f16 f32", "i16 i64"]),
    "max": (np.maximum, -np.inf, ["f32 f32", "bf16 bf16", "i8 i8", "u32 u32", "i1 i1", "f64 f64"]),
    "min": (np.minimum, np.inf, ["f16 f32", "f8E5M2 f8E5M2", "i64 i64", "u16 u16"]),
    "logsumexp": (np.logaddexp, -np.inf, ["f32 f32", "f64 f64", "f16 f16"]),
}


def draw_terms(rng, kind, shape, dtype):
    if dtype.kind in "iub":
        return rng.integers(0 if dtype.kind in "ub" else -3, 4, shape).astype(dtype)
    x = rng.uniform(0.95, 1.05, shape) if kind == "prod" else rng.uniform(0, 4, shape)
    x[rng.random(shape) < 0.5 / shape[1]] = np.nan
    return x.astype(dtype)


def check_kind(kind, x, found, clauses):
    ufunc, empty, _ = KINDS[kind]
    if found.dtype.kind in "iub":
        if np.isinf(empty):
            low, high = (
                (0, 1) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            )
            empty = high if empty > 0 else low
        expected = along_axis_1(lambda y: ufunc.accumulate(y, 0, found.dtype), x, clauses, empty)
        np.testing.assert_array_equal(found, expected)
        return
    wide = x.astype(np.float64)
    if "ignore" in clauses and kind in ("min", "max"):
        ufunc = np.fmax if kind == "max" else np.fmin
    elif "ignore" in clauses:
        wide[np.isnan(wide)] = empty
    expected = along_axis_1(ufunc.accumulate, wide, clauses, empty)
    tolerance = {1: 0, 2: 1e-2, 4: 1e-5, 8: 1e-13}[found.itemsize]
    np.testing.assert_allclose(found.astype(np.float64), expected, tolerance, tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_right_and_the_same_on_a_gpu(compiler, rng, share, kind):
    cases = [
        (
            pick(rng, [(3, 4200, 1), (2, 270, 19), (40, 5, 1), (2, 100, 3)]),
            *types.split(),
            pick(rng, DIRECTIONS) + pick(rng, ["", " nan = ignore"]),
        )
        for types in KINDS[kind][2]
    ]
    cases = share(cases, one_in=3)
    source = "".join(scan_function(f"f{i}", kind, *case) for i, case in enumerate(cases))
    cpu, gpu = (compiler.module(source, each) for each in (pipelines.CPU, pipelines.GPU))
    for i, (shape, dtype, result, clauses) in enumerate(cases):
        x = guarded(draw_terms(rng, kind, shape, DTYPES[dtype]))
        found = cpu.function(f"f{i}", result, 3)(x)
        check_kind(kind, x, found, clauses)
        assert_same_bits(gpu.function(f"f{i}", result, 3)(x), found, f"{dtype} {clauses}")


@pytest.mark.parametrize("target", [pipelines.SPLIT, pipelines.GPU], ids=["split", "gpu"])
def test_an_overflow_on_the_way_changes_no_bit(compiler, rng, target):
    """Scaled by a power of two, sums leave the range again and again. The others must scale."""
    source = scan_function("f", "sum", [None] * 3, "f32", "f32")
    function = compiler.module(source, target).function("f", "f32", 3)
    for shape in (1, 4000, 1), (2, 900, 20):
        x = rng.uniform(-1, 1, shape).astype(np.float32)
        with np.errstate(over="ignore"):
            expected = function(x) * np.float32(2**125)
        assert np.isinf(expected).any()
        assert_same_bits(function(x * np.float32(2**125)), expected, str(shape))
    x = np.ones((1, 140_000, 1), np.float32)
    x[0, [5, 9000, 70_000, 70_001], 0] = 3e38, 3e38, -3e38, -1e38
    expected = np.where(abs(exact := x.cumsum(1, np.float64)) < 3.4e38, exact, np.inf)
    np.testing.assert_allclose(function(x), expected, 1e-6)
    # One packet's own total overflows, but the carry before it brings the sum back.
    x[:] = 0
    x[0, [0, 5000, 5001], 0] = np.array([-1.5, 1.5, 1.5]) * 2.0**127
    np.testing.assert_array_equal(function(x), x.cumsum(1, np.float64))


@pytest.mark.parametrize("target", pipelines.DEVICES)
def test_views_and_neighbours_are_part_of_the_kernel(compiler, rng, target):
    check_views_and_neighbours(
        compiler,
        rng,
        target,
        "red.scan sum %terms axis = 0 reverse exclusive",
        lambda terms: along_axis_1(ordered_cumsum, terms[None], "reverse exclusive", 0)[0],
    )
