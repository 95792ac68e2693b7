"""Staged kernels are right, have the bits of separate kernels, and allocate only their results."""

import numpy as np
import pytest

import pipelines
from case import hide, run_cases, tensor
from generate import pick
from guarded import guarded
from layer_cases import random_layer_case
from red_harness import Toolchain

UNFUSED = ("--red-to-cpu=fuse=false",)
STAGED = [
    pytest.param(pipelines.CPU, id="cpu"),
    pytest.param(
        ("--red-fuse", "--red-fuse-maps", "--red-fuse-stages", *pipelines.SPLIT), id="split"
    ),
    pytest.param(pipelines.GPU, id="gpu"),
]


@pytest.mark.parametrize("passes", [*STAGED, pytest.param(pipelines.LOOPS, id="loops")])
def test_layers(compiler, rng, share, passes):
    cases = [random_layer_case(rng, hidden=0.5 * (number == 0)) for number in range(8)]
    run_cases(compiler, rng, share(cases), passes)


class Chain:
    """A random function in which each reduction needs the one before, spread over its slice."""

    def __init__(self, rng, shape, axes, stated):
        self.rng, self.axes, self.lines = rng, axes, []
        self.whole = tensor(stated, "f32")
        self.kept = tensor([n for axis, n in enumerate(stated) if axis not in axes], "f32")
        self.rank, self.results = len(shape), []
        x = self.apply("arith.addf", "%a", "%b") if rng.random() < 0.5 else "%a"
        for _ in range(rng.integers(1, 4)):
            x = self.add_stage(x)
        if not self.results or rng.random() < 0.7:
            self.results.append((x, self.whole, self.rank))

    def define(self, op):
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"

    def apply(self, op, *operands):
        return self.define(f"{op} {', '.join(operands)} : {self.whole}")

    def add_stage(self, x):
        rng, whole, kept = self.rng, self.whole, self.kept
        kind = pick(rng, ["sum", "max", "mean", "var", "l2", "logsumexp"])
        found = self.define(f"red.reduce {kind} {x} axis = {self.axes} : {whole} -> {kept}")
        if rng.random() < 0.4:
            self.results.append((found, kept, self.rank - len(self.axes)))
        spread = self.define(
            f"linalg.broadcast ins({found} : {kept}) outs(%a : {whole}) dimensions = {self.axes}"
        )
        x = self.apply(pick(rng, ["arith.subf", "arith.mulf"]), x, spread)
        if rng.random() < 0.5:
            x = self.apply("math.tanh", x)
        if rng.random() < 0.3:
            x = self.apply("arith.mulf", x, "%b")
        if rng.random() < 0.2:
            self.results.append((x, whole, self.rank))
        return x

    def function(self, name):
        names, types, _ = zip(*self.results, strict=True)
        return (
            f"func.func @{name}(%a: {self.whole}, %b: {self.whole}) -> ({', '.join(types)})\n"
            "attributes {llvm.emit_c_interface} {\n" + "\n".join(self.lines) + "\n"
            f"return {', '.join(names)} : {', '.join(types)}\n}}\n"
        )


SPACES = [
    ((300, 5), [1]),
    ((33, 27), [1]),
    ((7, 3, 500), [2]),
    ((2, 40_000), [1]),
    ((4, 19, 70), [1]),
    ((3000, 3), [0]),
    ((600, 100), [0]),
    ((5, 6, 30), [0, 2]),
]


@pytest.mark.parametrize("passes", STAGED)
def test_staging_changes_no_bit(compiler, rng, share, passes):
    is_dynamic = rng.permutation(len(SPACES)) == 0
    chains = [
        (Chain(rng, shape, axes, hide(rng, shape, hidden)), shape)
        for (shape, axes), hidden in zip(SPACES, is_dynamic, strict=True)
    ]
    chains = share(chains)
    source = "".join(chain.function(f"f{i}") for i, (chain, _) in enumerate(chains))
    libraries = [compiler.module(source, each) for each in (passes, UNFUSED)]
    for i, (chain, shape) in enumerate(chains):
        inputs = [guarded(rng.standard_normal(shape, np.float32)) for _ in "ab"]
        results = [("f32", rank) for *_, rank in chain.results]
        found = [each.with_results(f"f{i}", results).call(*inputs) for each in libraries]
        for pair in zip(*found, strict=True):
            np.testing.assert_array_equal(*pair, chain.function("f"))


GROUP_NORM = """
func.func @NAME(%x: WHOLE, %w: CHANNELS) -> WHOLE attributes {llvm.emit_c_interface} {
  %flat = tensor.collapse_shape %x [[0, 1, 2, 3]] : WHOLE into FLAT
  %groups = tensor.expand_shape %flat [[0, 1, 2, 3]] output_shape SHAPE : FLAT into GROUPED
  %normal = red.normalize standard %groups axis = [2, 3] : GROUPED -> GROUPED
  %joined = tensor.collapse_shape %normal [[0, 1, 2, 3]] : GROUPED into FLAT
  %back = tensor.expand_shape %joined [[0, 1, 2, 3]] output_shape IMAGE : FLAT into WHOLE
  %spread = linalg.broadcast ins(%w : CHANNELS) outs(%x : WHOLE) dimensions = [0, 2, 3]
  %y = arith.mulf %back, %spread : WHOLE
  return %y : WHOLE
}
"""
# A batch, groups, the channels of a group, a height and a width.
GROUPS = [
    (3, 4, 5, 7, 9),
    (1, 2, 3, 100, 130),
    (1, 1, 70, 20, 15),
    (5, 3, 4, 1, 1),
    (2, 8, 2, 2, 2),
]


def write_group_norm(name, batch, groups, channels, height, width):
    image = [batch, groups * channels, height, width]
    grouped = [batch, groups, channels, height * width]
    source = GROUP_NORM.replace("NAME", name).replace("SHAPE", str(grouped))
    for word, shape in [
        ("WHOLE", image),
        ("GROUPED", grouped),
        ("CHANNELS", image[1:2]),
        ("FLAT", [np.prod(image)]),
    ]:
        source = source.replace(word, tensor(shape, "f32"))
    return source.replace("IMAGE", str(image))


@pytest.mark.parametrize("passes", STAGED)
def test_a_group_norm_is_one_kernel_with_the_bits_of_two(compiler, rng, share, passes):
    shapes = share(GROUPS)
    source = "".join(write_group_norm(f"f{i}", *each) for i, each in enumerate(shapes))
    fusion = ["--red-fuse", "--red-fuse-maps", "--red-fuse-stages"]
    assert Toolchain.find().optimize(source, fusion).count("red.generic") == len(shapes)
    libraries = [compiler.module(source, each) for each in (passes, UNFUSED)]
    for i, (batch, groups, channels, *pixels) in enumerate(shapes):
        x = guarded(rng.standard_normal((batch, groups * channels, *pixels), np.float32))
        w = guarded(rng.standard_normal(groups * channels, np.float32))
        fused, apart = (each.function(f"f{i}", "f32", 4)(x, w) for each in libraries)
        np.testing.assert_array_equal(fused, apart)
        slices = x.reshape(batch, groups, -1).astype(float)
        normal = (slices - slices.mean(2)[..., None]) / np.sqrt(slices.var(2)[..., None] + 1e-5)
        np.testing.assert_allclose(fused, normal.reshape(x.shape) * w[:, None, None], 1e-4, 1e-5)


FOLDING = """
func.func @f(%x: WHOLE) -> (WHOLE, WHOLE, KEPT, KEPT) attributes {llvm.emit_c_interface} {
  %same = arith.maxsi %x, %x : WHOLE
  %zeros = arith.subi %same, %x : WHOLE
  %none = red.reduce sum %zeros axis = AXIS : WHOLE -> KEPT
  %top = red.reduce max %x axis = AXIS : WHOLE -> KEPT
  %spread = linalg.broadcast ins(%top : KEPT) outs(%x : WHOLE) dimensions = [AXIS]
  %gap = arith.subi %spread, %x : WHOLE
  %tops = arith.addi %gap, %x : WHOLE
  %total = red.reduce sum %tops axis = AXIS : WHOLE -> KEPT
  return %zeros, %tops, %none, %total : WHOLE, WHOLE, KEPT, KEPT
}
"""


@pytest.mark.sampled
@pytest.mark.parametrize("passes", STAGED)
@pytest.mark.parametrize(
    ("shape", "axis", "stated"),
    [((9, 37), 1, (9, None)), ((9, 0), 1, (9, None)), ((70, 5), 0, (70, 5))],
)
def test_an_output_is_written_whole_when_its_elements_fold(compiler, passes, shape, axis, stated):
    source = FOLDING.replace("WHOLE", tensor(stated, "i32")).replace("AXIS", str(axis))
    source = source.replace("KEPT", tensor([stated[1 - axis]], "i32"))
    kernel = compiler.module(source, passes).with_results("f", [("i32", n) for n in (2, 2, 1, 1)])
    x = np.random.default_rng(0).integers(-99, 99, shape, np.int32)
    tops = np.broadcast_to(x.max(axis, keepdims=True, initial=-99), shape)
    expected = 0 * x, tops, 0 * x.sum(axis), tops.sum(axis)
    for pair in zip(kernel.call(guarded(x)), expected, strict=True):
        np.testing.assert_array_equal(*pair)
