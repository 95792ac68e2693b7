"""Groups have the bits of their model on every target, for any sizes, skew and layout."""

import numpy as np
import pytest

import pipelines
from case import tensor
from examples.group_order import add_group, add_segment, count_blocks
from generate import pick
from guarded import guarded
from kind_cases import KINDS, draw_terms
from order_cases import assert_same_bits
from red_harness import DTYPES
from scans_and_windows import TARGETS


def group_function(name, op, kind, rank, source, result, key="i32", clauses=""):
    """Its last argument has an element for each group."""
    x, y = tensor([None] * rank, source), tensor([None] * rank, result)
    clauses += " unsigned" * source.startswith("u")
    size, index = (", %size", ", index") if op == "grouped" else ("", "")
    return f"""func.func @{name}(%x: {x}, %keys: tensor<?x{key}>, %groups: tensor<?xi8>) -> {y}
        attributes {{llvm.emit_c_interface}} {{
      %zero = arith.constant 0 : index
      %size = tensor.dim %groups, %zero : tensor<?xi8>
      %y = red.{op} {kind} %x, %keys{size} {clauses} : {x}, tensor<?x{key}>{index} -> {y}
      return %y : {y}
    }}"""


def draw_labels(rng, length, size):
    """One group has most places. Others are skipped, or have few or none."""
    labels = rng.integers(-1, size, length)
    if size:
        labels[rng.random(length) < 0.7] = rng.integers(size)
    return labels


def draw_keys(rng, op, length, size):
    """The keys for `op`, and the label of each place."""
    labels = draw_labels(rng, length, size)
    if op == "grouped":
        return labels, labels
    # The skipped places come first, and one more comes last.
    labels = np.sort(labels)
    offsets = np.searchsorted(labels[:-1], np.arange(size + 1))
    labels[-1:] = -1
    return offsets, labels


def add_all(op, x, labels, size, is_wide):
    """The model's sums along axis 0."""
    sums = np.zeros((size, *x.shape[1:]), x.dtype)
    for group in np.unique(labels[labels >= 0]) if x.size else []:
        members = labels == group
        found = (
            add_group(x, members, size, is_wide)
            if op == "grouped"
            else add_segment(x[members], is_wide)
        )
        sums[group] = found
    return sums


# The places, the columns and the groups. They reach each method, several levels of parts, several
# passes of the sort, several strips, and each way to be empty.
SHAPES = [
    (70_000, 1, 7),
    (1_200_000, 1, 2),
    (9000, 3, 500),
    (3000, 1, 2500),
    (18_000, 1, 2000),
    (20_000, 9, 40),
    (4000, 21, 1500),
    (40, 2100, 3),
    (150, 8, 70_000),
    (17, 7, 1),
    (1, 1, 1),
    (0, 9, 2),
    (0, 1, 2),
    (5, 0, 2),
    (5, 9, 0),
    (5, 1, 0),
]


@pytest.mark.sampled
@pytest.mark.parametrize("op", ["grouped", "segmented"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_sum_has_the_bits_of_its_model(compiler, rng, target, op):
    key = pick(rng, ["i32", "i64"])
    source = group_function("f", op, "sum", 2, "f32", "f32", key)
    function = compiler.module(source, target).function("f", "f32", 2)
    for length, columns, size in SHAPES:
        x = guarded(rng.standard_normal((length, columns), np.float32), rng.random() < 0.5)
        keys, labels = draw_keys(rng, op, length, size)
        found = function(x, guarded(keys.astype(DTYPES[key])), np.empty(size, np.int8))
        assert_same_bits(found, add_all(op, x, labels, size, columns >= 8), str(x.shape))


@pytest.mark.sampled
@pytest.mark.parametrize("op", ["grouped", "segmented"])
@pytest.mark.parametrize("target", pipelines.BASIC)
def test_the_axis_may_lie_between_others(compiler, rng, target, op):
    source = group_function("f", op, "sum", 3, "f64", "f64", "i16", "axis = -2")
    function = compiler.module(source, target).function("f", "f64", 3)
    for shape in (3, 9000, 10), (10, 9000, 2), (9, 9000, 1), (4, 30, 12):
        x = rng.standard_normal(shape)
        keys, labels = draw_keys(rng, op, shape[1], 5)
        found = function(x, keys.astype(np.int16), np.empty(5, np.int8))
        expected = add_all(op, x.swapaxes(0, 1), labels, 5, shape[2] >= 8)
        assert_same_bits(found, expected.swapaxes(0, 1), str(shape))


def reduce_each(kind, x, labels, size, ignores_nan):
    """The definition: each group's elements, reduced by themselves. NaN where none counts."""
    found = np.full((size, x.shape[1]), -1 if "arg" in kind else np.nan)
    for group, column in np.ndindex(found.shape):
        places = np.flatnonzero((labels == group) & ~(np.isnan(x[:, column]) & ignores_nan))
        if len(places):
            result = KINDS[kind][0](x[places, column])
            found[group, column] = places[result] if "arg" in kind else result
    return found


@pytest.mark.sampled
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("op", ["grouped", "segmented"])
def test_each_kind_is_right_and_the_same_on_a_gpu(compiler, rng, share, op, kind):
    for types in share(KINDS[kind][1], one_in=6):
        source, result = types.split()
        ignores_nan = bool(rng.random() < 0.5) and "f" in source
        text = group_function(
            "f",
            op,
            kind,
            2,
            source,
            result,
            "i8" if op == "grouped" else "i16",
            "nan = ignore" * ignores_nan,
        )
        cpu, gpu = (
            compiler.module(text, each).function("f", result, 2)
            for each in (pipelines.SPLIT, pipelines.GPU)
        )
        for shape in [(100, 2), (100, 11)] + [(9000, 1), (9000, 9)] * (result != "i8"):
            x = draw_terms(rng, shape, DTYPES[source])
            if kind == "prod":
                x[20:] = 1
            keys, labels = draw_keys(rng, op, len(x), 20)
            arguments = (
                guarded(x),
                keys.astype(np.int8 if op == "grouped" else np.int16),
                np.empty(20, np.int8),
            )
            found = cpu(*arguments)
            with np.errstate(divide="ignore", invalid="ignore"):
                expected = reduce_each(kind, x.astype(float), labels, 20, ignores_nan)
            # What no elements give is tested from Python.
            compared = ~np.isnan(expected) | np.isin(np.arange(20), labels)[:, None] & (
                not ignores_nan
            )
            expected = expected if "f" in result else np.trunc(expected)
            tolerance = {1: 0, 2: 2e-3, 4: 2e-6, 8: 1e-14}[found.itemsize] * ("f" in result)
            note = f"{types} {shape} {ignores_nan}"
            np.testing.assert_allclose(
                found.astype(float)[compared], expected[compared], tolerance, err_msg=note
            )
            assert_same_bits(gpu(*arguments), found, note)


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ["sum", "mean", "l2", "std"])
@pytest.mark.parametrize("op", ["grouped", "segmented"])
@pytest.mark.parametrize("target", [pipelines.SPLIT, pipelines.GPU], ids=["split", "gpu"])
def test_leaving_the_range_on_the_way_changes_no_bit(compiler, rng, target, op, kind):
    """The even groups are scaled by a power of two. Their results must scale, and no others."""
    function = compiler.module(group_function("f", op, kind, 2, "f32", "f32"), target).function(
        "f", "f32", 2
    )
    for shape in (9000, 1), (9000, 8), (300, 8):
        x = rng.choice([-1, 1], shape) * rng.uniform(0.5, 1, shape)
        keys, labels = draw_keys(rng, op, len(x), 6)
        rest = keys.astype(np.int32), np.empty(6, np.int8)
        plain = function(x.astype(np.float32), *rest)
        for scale in 2.0**126, 2.0**-80:
            scales = np.array([scale, 1] * 3, np.float32)[:, None]
            with np.errstate(over="ignore"):
                expected = plain * scales
            found = function((x * scales[labels]).astype(np.float32), *rest)
            assert_same_bits(found, expected, f"{shape} {scale}")


@pytest.mark.parametrize("target", pipelines.DEVICES)
def test_views_and_neighbours_are_part_of_the_kernel(compiler, rng, target):
    source = """
    !x = tensor<37x10xf32>
    !y = tensor<4x10xf32>
    func.func @f(%x: tensor<20x40xf32>, %w: !x, %all: tensor<80xi64>, %limits: !y)
        -> tensor<4x10xi1> attributes {llvm.emit_c_interface} {
      %some = tensor.extract_slice %x[0, 2] [10, 37] [2, 1] : tensor<20x40xf32> to tensor<10x37xf32>
      %labels = tensor.extract_slice %all[1] [37] [2] : tensor<80xi64> to tensor<37xi64>
      %empty = tensor.empty() : !x
      %turned = linalg.transpose ins(%some : tensor<10x37xf32>) outs(%empty : !x)
          permutation = [1, 0]
      %terms = arith.mulf %turned, %w : !x
      %tops = red.grouped max %terms, %labels : !x, tensor<37xi64> -> !y
      %below = arith.cmpf olt, %tops, %limits : !y
      return %below : tensor<4x10xi1>
    }"""
    fused = compiler.toolchain.optimize(source, ["--red-fuse"])
    assert fused.count("red.generic") == fused.count("tensor.empty") == 1
    x, w, limits = (rng.standard_normal(each, np.float32) for each in ((20, 40), (37, 10), (4, 10)))
    labels = rng.integers(-1, 4, 80)
    found = compiler.module(source, target).function("f", "i1", 2)(x, w, labels, limits)
    tops = np.full((5, 10), -np.inf)
    np.maximum.at(tops, labels[1:75:2], x[::2, 2:39].T * w)
    np.testing.assert_array_equal(found, tops[:4] < limits)


@pytest.mark.parametrize("op", ["grouped", "segmented"])
def test_the_workspace_is_two_indices_for_each_label_and_the_states(compiler, rng, op):
    source = group_function("f", op, "max", 2, "f32", "f32")
    module = compiler.module(source, ["--red-to-cpu=threads=64"])
    function, peak = module.function("f", "f32", 2), compiler.libraries[0].counter("peakBytes")
    length = 10**6
    for columns, size in (1, 3), (1, length), (3, 1000), (32, 3), (32, 10_000), (32, 200_000):
        keys, _ = draw_keys(rng, op, length, size)
        peak.value = 0
        x = np.ones((length, columns), np.float32)
        found = function(x, keys.astype(np.int32), np.empty(size, np.int8))
        blocks = count_blocks(length, size, columns, is_wide=columns >= 8)
        assert found.nbytes <= peak.value <= found.nbytes * (1 + blocks) + 2 * 8 * length
