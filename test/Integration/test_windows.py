"""Windows have the bits of their model on every target, for any geometry and layout."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import pipelines
from case import tensor
from examples.window_order import ordered_windows
from generate import pick
from guarded import guarded
from kind_cases import KINDS, draw_terms
from order_cases import assert_same_bits
from own_merges import HASH, subtract_fields
from red_harness import DTYPES
from scans_and_windows import TARGETS, check_views_and_neighbours


class Slide(NamedTuple):
    axis: int
    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    def list_places(self, extent, ceil):
        """For each window, the positions of its places."""
        span, end = (self.size - 1) * self.dilation + 1, extent + self.after
        starts = list(range(-self.before, end - span + 1 + ceil * (self.stride - 1), self.stride))
        if ceil and starts and starts[-1] >= extent:
            starts.pop()
        return [range(start, start + span, self.dilation) for start in starts]


def spell(slides, ceil=False):
    lists = zip(Slide._fields, zip(*slides, strict=True), strict=True)
    return " ".join(f"{name} = {list(numbers)}" for name, numbers in lists) + " ceil" * ceil


def window_function(name, kind, rank, source, result, clauses):
    x, y = tensor([None] * rank, source), tensor([None] * rank, result)
    clauses += " unsigned" * source.startswith("u")
    return f"""func.func @{name}(%x: {x}) -> {y} attributes {{llvm.emit_c_interface}} {{
      %y = red.window {kind} %x {clauses} : {x} -> {y}
      return %y : {y}
    }}"""


def model(merge, x, slides, ceil, neutral):
    counts = list(x.shape)
    widths = [(0, 0)] * x.ndim
    for slide in slides:
        counts[slide.axis] = len(slide.list_places(x.shape[slide.axis], ceil))
        widths[slide.axis] = slide.before, slide.after + slide.stride + slide.size * slide.dilation
    windows = {each.axis: (each.size, each.stride, each.dilation) for each in slides}
    found = ordered_windows(merge, np.pad(x, widths, constant_values=neutral), windows)
    return found[tuple(map(slice, counts))]


# Windows, and the shapes to slide them over. The first of those takes several tiles.
GEOMETRIES = {
    "row": ([Slide(1, 100, before=99)], [(1, 9001), (70, 3), (3, 131), (2, 0), (0, 5)]),
    "column": ([Slide(0, 31, before=15, after=15)], [(300, 700), (50, 1), (2100, 3), (5, 17)]),
    "huge": ([Slide(0, 9001, before=9000)], [(30_000,), (7,)]),
    "image": ([Slide(1, 3, 2, 1, 1, 1), Slide(2, 3, 2, 1, 1, 1)], [(2, 70, 131), (40, 7, 7)]),
    "channels": ([Slide(0, 2, 3), Slide(1, 9, 2, 2, 4, 1)], [(40, 60, 19), (4, 13, 3), (1, 9, 2)]),
    "sparse": ([Slide(1, 2, 1, 5, 7, 9), Slide(0, 1, 2), Slide(2, 5, 7)], [(5, 9, 300), (2, 0, 8)]),
    "rolled": ([Slide(1, 22, 3, 2, 50, 7)], [(2, 4500, 33), (1, 40, 545), (3, 0, 64), (2, 300, 5)]),
    "short": ([Slide(0, 3, before=2)], [(5000, 3), (40, 70), (1, 1)]),
    "colour": ([Slide(0, 5, 2, 1, 2, 2), Slide(1, 5, 2, 1, 2, 2)], [(90, 130, 3), (5, 5, 40)]),
    "far": ([Slide(0, 11, 13, 3, 2, 40)], [(20_000,), (100,), (0,)]),
}


@pytest.mark.sampled
@pytest.mark.parametrize("name", GEOMETRIES)
@pytest.mark.parametrize("target", TARGETS)
def test_a_sum_has_the_bits_of_its_model(compiler, rng, target, name):
    (slides, shapes), ceil = GEOMETRIES[name], bool(rng.random() < 0.5)
    rank = len(shapes[0])
    source = window_function("f", "sum", rank, "f32", "f32", spell(slides, ceil))
    function = compiler.module(source, target).function("f", "f32", rank)
    for shape in shapes:
        x = guarded(rng.standard_normal(shape, np.float32), at_end=rng.random() < 0.5)
        assert_same_bits(function(x), model(np.add, x, slides, ceil, 0), f"{shape} {ceil}")


def merge_function(merge, rank, clauses):
    names = [f"%x{i}" for i in range(len(merge.types))]
    types = merge.spell_types([None] * rank)
    taken = ", ".join(map(": ".join, zip(names, types.split(", "), strict=True)))
    return f"""func.func @f({taken}) -> ({types}) attributes {{llvm.emit_c_interface}} {{
      %r:{len(names)} = red.window_with {", ".join(names)} {clauses}
          identity = {merge.spell_identity()} : {types} -> {types} {{
      ^bb0({merge.spell_arguments()}):{merge.region}
      }}
      return {", ".join(f"%r#{i}" for i in range(len(names)))} : {types}
    }}"""


@pytest.mark.sampled
@pytest.mark.parametrize("is_hash", [True, False])
@pytest.mark.parametrize("target", pipelines.BASIC)
def test_a_merge_meets_its_states_as_in_the_model(compiler, rng, target, is_hash):
    """Neither merge is associative, and neither may ever see the padding."""
    types = rng.choice([name for name in DTYPES if name[0] != "u"], 3, replace=False)
    merge = HASH if is_hash else subtract_fields(list(map(str, types)))
    slides, shapes = GEOMETRIES[pick(rng, ["row", "image", "sparse", "rolled"])]
    inputs, rank = merge.draw(rng, shapes[0]), len(shapes[0])
    library = compiler.module(merge_function(merge, rank, spell(slides)), target)
    states = np.asarray(np.rec.fromarrays([*inputs, np.ones(shapes[0], bool)]))
    *names, mark = states.dtype.names

    def merge_states(a, b):
        with np.errstate(all="ignore"):
            fields = merge.in_numpy(*(each[name] for each in (a, b) for name in names))
        both = np.asarray(np.rec.fromarrays([*fields, a[mark]], states.dtype))
        return np.where(a[mark], np.where(b[mark], both, a), b)

    expected = model(
        merge_states, states, slides, False, np.array((*merge.identity, 0), states.dtype)
    )
    found = library.with_results("f", merge.list_results(rank)).call(*inputs)
    for own, name in zip(found, names, strict=True):
        assert_same_bits(own, expected[name], f"{merge.types} {slides}")


def reduce_each(reduce, x, slides, ceil, ignores_nan, min_count, finds_position):
    """The definition: each window's elements, reduced by themselves."""
    places = [[range(i, i + 1) for i in range(extent)] for extent in x.shape]
    for slide in slides:
        places[slide.axis] = slide.list_places(x.shape[slide.axis], ceil)
    found = []
    for window in itertools.product(*places):
        inside = [[i for i in own if 0 <= i < n] for own, n in zip(window, x.shape, strict=True)]
        elements = x[np.ix_(*inside)].ravel()
        counted = np.flatnonzero(~(np.isnan(elements) & ignores_nan))
        if len(counted) < max(min_count, 1):
            found.append(-1 if finds_position else np.nan)
        else:
            result = reduce(elements[counted])
            found.append(counted[result] if finds_position else result)
    return np.reshape(found, list(map(len, places)))


@pytest.mark.sampled
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["moving", "column", "pool"])
def test_each_kind_is_right_and_the_same_on_a_gpu(compiler, rng, share, kind, name):
    slides = {
        "moving": [Slide(1, 13, before=12)],
        "column": [Slide(0, 11, before=5, after=5)],
        "pool": [Slide(0, 2, 2, 1, 1, 1), Slide(1, 3, 3, 2, 2, 2)],
    }[name]
    cases = []
    for types in share(KINDS[kind][1], one_in=6):
        source, result = types.split()
        places = int(np.prod([each.size for each in slides]))
        min_count = pick(rng, [1, 2, places]) if "f" in result else 1
        cases.append((source, result, bool(rng.random() < 0.5) and "f" in source, min_count))
    text = "".join(
        window_function(
            f"f{i}",
            kind,
            2,
            source,
            result,
            f"{spell(slides, True)} min_count = {min_count}{' nan = ignore' * ignores_nan}",
        )
        for i, (source, result, ignores_nan, min_count) in enumerate(cases)
    )
    cpu, gpu = (compiler.module(text, each) for each in (pipelines.CPU, pipelines.GPU))
    for i, (source, result, ignores_nan, min_count) in enumerate(cases):
        x = guarded(draw_terms(rng, (7, 75), DTYPES[source]))
        found = cpu.function(f"f{i}", result, 2)(x)
        with np.errstate(divide="ignore", invalid="ignore"):
            expected = reduce_each(
                KINDS[kind][0], x.astype(float), slides, True, ignores_nan, min_count, "arg" in kind
            )
        if "f" not in result:
            expected = np.trunc(np.nan_to_num(expected))
        tolerance = {1: 0, 2: 2e-3, 4: 1e-6, 8: 1e-14}[found.itemsize] * ("f" in result)
        np.testing.assert_allclose(found.astype(float), expected, tolerance, err_msg=str(cases[i]))
        assert_same_bits(gpu.function(f"f{i}", result, 2)(x), found, str(cases[i]))


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ["sum", "mean", "l2", "std"])
@pytest.mark.parametrize("target", [pipelines.SPLIT, pipelines.GPU], ids=["split", "gpu"])
def test_leaving_the_range_on_the_way_changes_no_bit(compiler, rng, target, kind):
    """A part of the series is scaled by a power of two. Its windows must scale, and no others."""
    source = window_function("f", kind, 1, "f32", "f32", "size = 21")
    function = compiler.module(source, target).function("f", "f32", 1)
    x = rng.choice([-1, 1], 12_000) * rng.uniform(0.5, 1, 12_000)
    plain = function(x.astype(np.float32))
    for scale in 2.0**126, 2.0**-80:
        mixed = np.concatenate([x[:9000], x[9000:] * scale]).astype(np.float32)
        with np.errstate(over="ignore"):
            expected = plain[9000:] * np.float32(scale)
        assert_same_bits(function(mixed)[9000:], expected, str(scale))
        assert_same_bits(function(mixed)[:8980], plain[:8980], str(scale))


@pytest.mark.parametrize("target", pipelines.DEVICES)
def test_views_and_neighbours_are_part_of_the_kernel(compiler, rng, target):
    check_views_and_neighbours(
        compiler,
        rng,
        target,
        "red.window sum %terms axis = 0 size = 5 before = 2 after = 2",
        lambda terms: model(np.add, terms, [Slide(0, 5, before=2, after=2)], False, 0),
    )
