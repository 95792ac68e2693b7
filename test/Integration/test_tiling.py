"""Upstream's transform ops tile the public ops, and the results stay right."""

import re
from dataclasses import replace

import numpy as np
import pytest

import generate
import oracle
import pipelines
import red
from generate import pick
from red_harness import Reduction

HANDLE = "!transform.any_op"


def handles(count):
    return f"({HANDLE}) -> ({', '.join([HANDLE] * count)})"


def script(*steps):
    """Each step is the name of an op, and what to do with its handle `%op`."""
    lines = [
        f'%op{i} = transform.structured.match ops{{["{name}"]}} in %root : {handles(1)}\n'
        + action.replace("%op", f"%op{i}")
        for i, (name, action) in enumerate(steps)
    ]
    return (
        "module attributes {transform.with_named_sequence} {\n"
        f"transform.named_sequence @__transform_main(%root: {HANDLE} {{transform.readonly}}) {{\n"
        + "\n".join(lines)
        + "\ntransform.yield\n}}"
    )


def with_for(sizes):
    count = 1 + np.count_nonzero(sizes)
    op = f"transform.structured.tile_using_for %op tile_sizes {sizes}"
    return f"%t:{count} = {op} : {handles(count)}"


def with_forall(sizes, clause="tile_sizes"):
    return f"%t:2 = transform.structured.tile_using_forall %op {clause} {sizes} : {handles(2)}"


def split(loop, sizes, clause="tile_sizes"):
    dims = [axis for axis, size in enumerate(sizes) if size]
    return (
        f"%t:4 = transform.structured.tile_reduction_using_{loop} %op reduction_dims = {dims}"
        f" by {clause} = {sizes} : {handles(4)}"
    )


def transform(compiler, source, *steps):
    return compiler.toolchain.optimize(source + script(*steps), ["--transform-interpreter"])


def name_op(reduction):
    return "red.argreduce" if reduction.finds_position else "red.reduce"


def check_reduction(compiler, rng, reduction, shape, action, passes=pipelines.CPU):
    tiled = transform(compiler, reduction.function("f"), (name_op(reduction), action))
    assert "scf.for" in tiled
    function = compiler.module(tiled, passes).reduction("f", reduction)
    for _ in range(3):
        x = generate.random_input(rng, reduction, shape)
        oracle.check(reduction, x, function(x))
    return tiled


def draw(rng, kind, shape, axes):
    known = tuple(None if rng.random() < 0.15 else extent for extent in shape)
    return replace(generate.random_operation(rng, kind), shape=known, axes=axes)


@pytest.mark.sampled
@pytest.mark.parametrize("tile", [with_for, with_forall])
@pytest.mark.parametrize("kind", ["var", "argmax"])
def test_tiles_of_kept_axes(compiler, rng, tile, kind):
    check_reduction(compiler, rng, draw(rng, kind, (7, 20, 6), (1,)), (7, 20, 6), tile([3, 0, 2]))


@pytest.mark.sampled(6)
@pytest.mark.parametrize("kind", generate.KINDS)
def test_split_slices(compiler, rng, kind):
    shape, axes = pick(rng, [((5, 50), (1,)), ((48, 3), (0,)), ((21, 2, 4), (0, 2))])
    sizes = [pick(rng, [4, 8, 16]) * (axis == axes[0]) for axis in range(len(shape))]
    ways = [("for", sizes), ("forall", sizes), ("forall", sizes, "num_threads")]
    action = split(*ways[generate.KINDS.index(kind) % 3])
    tiled = check_reduction(compiler, rng, draw(rng, kind, shape, axes), shape, action)
    assert "red.partial" in tiled


@pytest.mark.sampled
@pytest.mark.parametrize("loop", ["for", "forall"])
@pytest.mark.parametrize("passes", pipelines.DEVICES)
@pytest.mark.parametrize("kind", ["var", "argmax"])
def test_split_slices_on_each_device(compiler, rng, kind, passes, loop):
    reduction = Reduction(kind, "f32", (3, 40), (1,), correction=1 if kind == "var" else None)
    check_reduction(compiler, rng, reduction, (3, 40), split(loop, [0, 16]), passes)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("loop", ["for", "forall"])
def test_split_slices_that_are_empty(compiler, rng, loop):
    reduction = Reduction("prod", "f32", (2, None), (1,))
    check_reduction(compiler, rng, reduction, (2, 0), split(loop, [0, 4]))


@pytest.mark.parametrize("length", [0, None])
def test_plain_tiles_along_an_empty_slice_still_give_its_result(compiler, rng, length):
    reduction = Reduction("prod", "f32", (2, length), (1,))
    check_reduction(compiler, rng, reduction, (2, 0), with_for([1, 4]), pipelines.LOOPS)


def test_a_loop_may_split_several_axes(compiler, rng):
    reduction = Reduction("std", "f64", (9, 10), (0, 1))
    check_reduction(compiler, rng, reduction, (9, 10), split("for", [4, 3]))


def test_plain_tiles_along_a_slice_stay_right(compiler, rng):
    check_reduction(compiler, rng, Reduction("sum", "f32", (6, 9), (1,)), (6, 9), with_for([2, 4]))


X, ROW = "tensor<6x10xf32>", "tensor<6xf32>"
LABELS = "%l = arith.constant dense<[0, 9, 3, 1, 1, 7]> : tensor<6xi64>\n"
LOSSES = f"%d = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : {ROW}\n"
# Each op, with what comes before it, and the type of %y.
OTHERS = {
    "softmax": (f"%y = red.softmax %x : {X} -> {X}", X),
    "softmax_grad": (f"%y = red.softmax_grad %x, %x log : {X}, {X} -> {X}", X),
    "normalize": (f"%y = red.normalize standard %x : {X} -> {X}", X),
    "normalize_grad": (f"%y = red.normalize_grad rms %x, %x : {X}, {X} -> {X}", X),
    "reduce_grad": (f"{LOSSES}%y = red.reduce_grad std %x, %d axis = 1 : {X}, {ROW} -> {X}", X),
    "cross_entropy": (f"{LABELS}%y = red.cross_entropy %x, %l : {X}, tensor<6xi64> -> {ROW}", ROW),
    "cross_entropy_grad": (
        f"{LABELS}{LOSSES}%y = red.cross_entropy_grad %x, %l, %d "
        f": {X}, tensor<6xi64>, {ROW} -> {X}",
        X,
    ),
    "argsort": (
        f"%p = red.argsort %x : {X} -> tensor<6x10xi32>\n"
        f"%y = arith.sitofp %p : tensor<6x10xi32> to {X}",
        X,
    ),
    "topk": (
        f"%y, %p = red.topk max %x k = 3 : {X} -> tensor<6x3xf32>, tensor<6x3xi64>",
        "tensor<6x3xf32>",
    ),
}


def assert_same_results(compiler, rng, body, result, *steps):
    source = (
        f"func.func @f(%x: {X}) -> {result} attributes {{llvm.emit_c_interface}} {{\n"
        f"{body}\nreturn %y : {result}\n}}\n"
    )
    tiled, x = transform(compiler, source, *steps), rng.standard_normal((6, 10), np.float32)
    found, expected = (
        compiler.module(each).function("f", "f32", result.count("x"))(x) for each in (tiled, source)
    )
    np.testing.assert_allclose(found, expected, 1e-6)
    return tiled


@pytest.mark.parametrize("name", OTHERS)
def test_the_other_ops(compiler, rng, name):
    tiled = assert_same_results(compiler, rng, *OTHERS[name], (f"red.{name}", with_for([4, 0])))
    assert tiled.index("scf.for") < tiled.index(f"red.{name} ")


def test_producers_fuse_into_the_loops_of_a_reduction(compiler, rng):
    body = f"""
        %e = linalg.exp ins(%x : {X}) outs(%x : {X}) -> {X}
        %s = red.softmax %e : {X} -> {X}
        %y = red.reduce var %s axis = 1 : {X} -> {ROW}"""
    fuse = f"%t:2 = transform.structured.fuse %op tile_sizes [4] : {handles(2)}"
    tiled = assert_same_results(compiler, rng, body, ROW, ("red.reduce", fuse))
    assert tiled.index("scf.for") < tiled.rindex("linalg.exp") < tiled.rindex("red.softmax")


@pytest.mark.parametrize("name", ["softmax", "topk"])
def test_a_consumer_takes_parts_of_slices(compiler, rng, name):
    own, result = OTHERS[name]
    body = f"""{own.replace("%y", "%s")}
        %e = tensor.empty() : {result}
        %y = linalg.negf ins(%s : {result}) outs(%e : {result}) -> {result}"""
    fuse = (
        "%f:2 = transform.structured.fuse_into_containing_op %op into %t#1"
        f" : ({HANDLE}, {HANDLE}) -> ({HANDLE}, {HANDLE})"
    )
    steps = ("linalg.negf", with_forall([3, 2])), (f"red.{name}", fuse)
    tiled = assert_same_results(compiler, rng, body, result, *steps)
    assert tiled.index("scf.forall") < tiled.rindex(f"red.{name}")


@pytest.mark.parametrize(
    ("kind", "action", "message"),
    [
        ("argmax", split("for", [2, 2]), "only its first reduced axis"),
        ("sum", split("forall", [2, 2]), "one axis in `reduction_dims`"),
    ],
    ids=["positions", "forall"],
)
def test_splits_that_would_be_wrong_are_refused(compiler, kind, action, message):
    reduction = Reduction(kind, "f32", (4, 4))
    with pytest.raises(RuntimeError, match=message):
        transform(compiler, reduction.function("f"), (name_op(reduction), action))


M, V = "tensor<?x?xf32>", "tensor<?xf32>"
ARGMAX = f"%y = red.argreduce max %x axis = 1 : {M} -> Y", "tensor<?xi8>"
FUSED = f"%t:2 = transform.structured.fuse %op tile_sizes [2] : {handles(2)}"
# The ops and the type of %y; how the last op is tiled; shapes of %x and %d that it refuses.
CHECKED = {
    "split": (*ARGMAX, split("for", [0, 4]), [[(2, 0), 0], [(2, 129), 0], [(0, 0), 0]]),
    "parallel split": (*ARGMAX, split("forall", [0, 4]), [[(2, 0), 0], [(2, 129), 0]]),
    "no tiles": (*ARGMAX, with_for([2, 0]), [[(0, 0), 0], [(0, 129), 0], [(2, 0), 0]]),
    "too few": (
        f"%y, %p = red.topk max %x k = 3 : {M} -> Y, tensor<?x3xi64>",
        "tensor<?x3xf32>", with_forall([2, 0]), [[(0, 2), 0]],
    ),
    "longer operand": (
        f"%y = red.reduce_grad sum %x, %d axis = 1 : Y, {V} -> Y",
        M, with_for([2, 0]), [[(4, 3), 5], [(4, 3), 3], [(0, 3), 1]],
    ),
    "fused producer": (
        f"%g = red.reduce_grad sum %x, %d axis = 1 : {M}, {V} -> {M}\n"
        f"%y = red.reduce max %g axis = 1 : {M} -> Y",
        V, FUSED, [[(4, 3), 5]],
    ),
}  # fmt: skip


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.exhaustive] * (name == "parallel split"))
        for name in CHECKED
    ],
)
def test_tiles_fail_as_the_whole_op_does(compiler, name):
    ops, result, action, refused = CHECKED[name]
    source = f"func.func @f(%x: {M}, %d: {V}) -> Y {{\n{ops}\nreturn %y : Y\n}}\n"
    source = source.replace("Y", result)
    tiled = transform(compiler, source, (re.findall(r"red\.\w+", ops)[-1], action))
    # Otherwise a whole producer stays, to be asked for its extents.
    clean_up = ["--resolve-ranked-shaped-type-result-dims", "--cse"]
    tiled = compiler.toolchain.optimize(tiled, clean_up)
    assert re.findall(r"red\.\w+ ", ops)[0] not in tiled[: tiled.index("scf.for")]
    assert "red.check " not in tiled
    whole, tiled = (red.compile(each).f for each in (source, tiled))
    x = np.random.default_rng(0).standard_normal((5, 128), np.float32)
    np.testing.assert_array_equal(tiled(x, x[:, 0]), whole(x, x[:, 0]))
    for shapes in refused:
        messages = []
        for function in (whole, tiled):
            with pytest.raises(ValueError, match=r"expected|argreduce|topk") as error:
                function(*(np.zeros(shape, np.float32) for shape in shapes))
            messages.append(re.sub(r"line \d+", "", str(error.value)))
        assert messages[0] == messages[1]
