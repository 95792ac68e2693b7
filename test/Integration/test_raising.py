"""Raised linalg against upstream's loops, on NaNs, signed zeros, ties and empty slices."""

import itertools

import numpy as np
import pytest

import pipelines
import red
from case import tensor
from generate import pick
from guarded import guarded
from idioms import PLAIN, POSITIONS, POSITIVE, SPELLINGS, Idiom, binary, selecting
from red_harness import DTYPES

# Reductions stay linalg ops, for upstream's convert-linalg-to-loops.
UPSTREAM = ("--red-to-cpu=raise=false",)
RAISING = [pytest.param(pipelines.CPU, id="cpu"), pytest.param(pipelines.GPU, id="gpu")]
# The plainest back end, which is quick to compile, after raising.
RAISED_LOOPS = ("--convert-linalg-to-red", *pipelines.LOOPS)
SPECIAL = [np.nan, -np.inf, -1.0, -0.0, 0.0, 1.0, np.inf]


def draw(rng, dtype, shape, pool=None):
    """Few distinct values, which give ties, and sums that are exact in any order."""
    if "f" in dtype:
        return rng.choice(pool or SPECIAL, shape).astype(DTYPES[dtype])
    if dtype == "i1":
        return rng.random(shape) < rng.choice([0.02, 0.5, 0.98])
    limits = np.iinfo(DTYPES[dtype])
    return rng.choice([limits.min, -1, 0, 1, 3, limits.max], shape).astype(DTYPES[dtype])


def inputs(idiom, rng):
    dtype = idiom.input or idiom.dtype
    if "f" in dtype:
        for length in (1, 3):
            yield np.array([*itertools.product(SPECIAL, repeat=length)] * 5, DTYPES[dtype])
    for rows, length in [(3, 0), (0, 3), (40, 2), (33, 19), (9, 150), (2, 9001)]:
        for pool in ([-0.0, 0.0], [-1.0, 1.0], [-1.0, -0.0, 0.0, 1.0] * 40 + [np.nan], [np.nan]):
            yield draw(rng, dtype, (rows, length), pool)


def assert_same(found, expected, ignores_zero_sign):
    if "float" not in found.dtype.name:
        return np.testing.assert_array_equal(found, expected)
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(found, expected)
    if not ignores_zero_sign:
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))


def compare(compiler, passes, cases):
    """Each case is a name, an idiom, an axis and the outputs in use."""
    source = "".join(idiom.function(f"f{n}", *rest) for n, (_, idiom, *rest) in enumerate(cases))
    raised = compiler.toolchain.optimize(source, ["--convert-linalg-to-red"])
    assert '"reduction"' not in raised
    libraries = [compiler.module(source, each) for each in (passes, UPSTREAM)]
    rng = np.random.default_rng(0)
    for n, (name, idiom, axis, used) in enumerate(cases):
        results = [(idiom.outputs[each], 1) for each in used]
        ours, theirs = (library.with_results(f"f{n}", results) for library in libraries)
        for x in inputs(idiom, rng):
            starts = [draw(rng, idiom.dtype, len(x))]
            if idiom.position:
                starts.append(rng.integers(-1, 4, len(x)).astype(DTYPES[idiom.position]))
            arrays = [guarded(each) for each in (x if axis else x.T.copy(), *starts)]
            for found, expected in zip(ours.call(*arrays), theirs.call(*arrays), strict=True):
                try:
                    # arith leaves the sign of these zeros open.
                    assert_same(found, expected, "numf" in name)
                except AssertionError as error:
                    raise AssertionError(f"{name}, axis {axis}, shape {x.shape}") from error


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
def test_plain_idioms(compiler, share, passes):
    shift = passes == pipelines.GPU
    cases = [(name, each, (n + shift) % 2, [0]) for n, (name, each) in enumerate(PLAIN.items())]
    compare(compiler, passes, share(cases, one_in=4))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
def test_position_idioms(compiler, share, passes):
    shift = passes == pipelines.GPU
    cases = [
        (name, each, (n + shift) % 2, [0, 1]) for n, (name, each) in enumerate(POSITIONS.items())
    ]
    cases += [
        (name, POSITIONS[name], 1, [used])
        for name in ("torch-argmax", "stablehlo-argmax")
        for used in (0, 1)
    ]
    compare(compiler, passes, share(cases, one_in=4))


@pytest.mark.parametrize(
    ("passes", "chosen"),
    [
        pytest.param(RAISED_LOOPS, SPELLINGS, id="loops"),
        pytest.param(pipelines.CPU, ("fma", "masked-addf"), id="some-on-cpu"),
        pytest.param(pipelines.CPU, SPELLINGS, id="cpu", marks=pytest.mark.exhaustive),
        pytest.param(pipelines.GPU, SPELLINGS, id="gpu", marks=pytest.mark.exhaustive),
    ],
)
def test_other_spellings(compiler, passes, chosen):
    cases = [
        (name, each, n % 2, range(len(each.outputs)))
        for n, (name, each) in enumerate(SPELLINGS.items())
        if name in chosen
    ]
    compare(compiler, passes, cases)


def draw_update(rng, dtype):
    """A random body. Its ops are mostly of one family, so that many such bodies can be raised."""
    compare_op, families = {
        "f32": ("cmpf", ["addf subf fma", "mulf", "maximumf", "minimumf", "maximumf minimumf"]),
        "i8": ("cmpi", ["addi subi", "muli", "andi", "xori", "maxsi", "minui", "addi muli"]),
        "i1": ("cmpi", ["andi ori xori", "addi subi muli", "maxsi minui"]),
    }[dtype]
    predicates = ["ogt", "ule", "oeq", "uno"] if dtype == "f32" else ["sgt", "ule", "eq", "ne"]
    ops = [*pick(rng, families).split(), "select"]
    lines = [f"%k = arith.constant {'-1.0' if dtype == 'f32' else -1} : T"]
    totals = ["%a"]

    def operand(odds_of_total):
        return pick(rng, totals[-2:] if rng.random() < odds_of_total else ["%x", "%x", "%k"])

    for step in range(count := rng.integers(1, 5)):
        op, name = pick(rng, ops), "%a2" if step == count - 1 else f"%t{step}"
        pair = [totals[-1], operand(0.8 if op == "select" else 0.1)][:: pick(rng, [1, 1, 1, -1])]
        if op == "select":
            test = f"{pick(rng, predicates)}, %x, {operand(0.3)}"
            lines.append(f"%c{step} = arith.{compare_op} {test} : T")
            pair.insert(0, f"%c{step}")
        if op == "fma":
            lines.append(f"{name} = math.fma %x, {pair[1]}, {pair[0]} : T")
        else:
            lines.append(f"{name} = arith.{op} {', '.join(pair)} : T")
        totals.append(name)
    return Idiom("\n".join(lines), dtype)


def test_raising_a_random_body_keeps_its_meaning(compiler, rng):
    idioms = [draw_update(rng, dtype) for dtype in ("f32", "i8", "i1") for _ in range(14)]
    source = "".join(idiom.function(f"f{n}", 1) for n, idiom in enumerate(idioms))
    raised = compiler.toolchain.optimize(source, ["--convert-linalg-to-red"])
    assert 10 <= raised.count("red.generic") < len(idioms)
    ours, theirs = (compiler.module(source, each) for each in (RAISED_LOOPS, pipelines.LOOPS))
    for n, idiom in enumerate(idioms):
        for length in (0, 1, 2, 5):
            arrays = draw(rng, idiom.dtype, (300, length)), draw(rng, idiom.dtype, 300)
            found, expected = (
                each.function(f"f{n}", idiom.dtype, 1)(*arrays) for each in (ours, theirs)
            )
            try:
                assert_same(found, expected, ignores_zero_sign=False)
            except AssertionError as error:
                raise AssertionError(idiom.body) from error


def test_torch_argmax_stops_at_the_first_nan(compiler):
    library = compiler.module(POSITIONS["torch-argmax"].function("f", 1, [1]))
    x = np.array([[4, np.nan, 9, np.nan], [4, 5, np.nan, 9], [4, 5, 9, 9]], np.float32)
    starts = np.full(3, -np.inf, np.float32), np.zeros(3, np.int64)
    assert library.function("f", "i64", 1)(x, *starts).tolist() == [0, 1, 2]


def test_a_half_accumulator_stays_one(compiler):
    """A short column is added from the top, and in f16 the 1 is lost."""
    library = compiler.module(binary("addf", "f16").function("f", 0))
    x = np.array([[2048, 2048], [1, 1], [-2048, -2048]], np.float16)
    assert library.function("f", "f16", 1)(x, np.zeros(2, np.float16)).tolist() == [0, 0]


ORDER_MATTERS = {
    "restarts-after-nan": selecting("%c = arith.cmpf ugt, %x, %a : T"),
    "mixed-signedness": Idiom(
        """%a2 = arith.maxsi %x, %a : T
        %c = arith.cmpi ugt, %x, %a : T
        %p2 = arith.select %c, %i, %p : P""",
        "i32",
        "i32",
    ),
    "opposite-directions": Idiom(
        """%a2 = arith.maximumf %x, %a : T
        %c = arith.cmpf olt, %x, %a : T
        %p2 = arith.select %c, %i, %p : P""",
        position="i32",
    ),
    "subtracts-the-total": binary("subf", "f32"),
    "doubles-the-total": Idiom("%t = arith.addf %a, %a : T\n%a2 = arith.addf %t, %x : T"),
    "multiplies-the-total": Idiom("%a2 = math.fma %a, %x, %x : T"),
    "restarts-at-a-mask": Idiom(
        f"{POSITIVE}%t = arith.addf %a, %x : T\n%a2 = arith.select %m, %t, %x : T"
    ),
    "stops-at-a-total": Idiom(
        "%m = arith.cmpf olt, %a, %x : T\n%t = arith.addf %a, %x : T\n"
        "%a2 = arith.select %m, %t, %a : T"
    ),
    "wraps-a-maximum": Idiom(
        "%w = arith.extsi %a : T to i32\n%t = arith.maxsi %w, %x : i32\n"
        "%a2 = arith.trunci %t : i32 to T",
        "i8",
        input="i32",
    ),
    "rounds-the-total": Idiom(
        "%h = arith.truncf %a : T to f16\n%w = arith.extf %h : f16 to T\n"
        "%a2 = arith.addf %w, %x : T"
    ),
    "guards-a-division": Idiom(
        """%m = arith.trunci %x : T to i1
        %a2 = scf.if %m -> T {
          %q = arith.divui %x, %x : T
          %t = arith.addi %a, %q : T
          scf.yield %t : T
        } else {
          scf.yield %a : T
        }""",
        "i32",
    ),
    "last-element": Idiom("%a2 = arith.select %true, %x, %a : T"),
    "wrapping-position": selecting("%c = arith.cmpf ogt, %x, %a : T", position="i8"),
}


@pytest.mark.parametrize("name", ORDER_MATTERS)
def test_what_depends_on_the_order_stays(compiler, name):
    source = ORDER_MATTERS[name].function("f", 1)
    source = source.replace("  %r:", "  %true = arith.constant true\n  %r:")
    optimize = compiler.toolchain.optimize
    assert optimize(source, ["--convert-linalg-to-red"]) == optimize(source, [])


def test_positions_that_would_wrap_are_never_compared_wrongly(compiler):
    source = POSITIONS["stablehlo-argmax"].function("f", 1, [1])
    # No element is read, since there are no rows.
    x, starts = np.empty((0, 2**31 + 1), np.float32), np.empty(0, np.float32)
    function = red.compile(source).f
    assert function(x[:, 1:].copy(), starts, starts.astype(np.int32)).shape == (0,)
    with pytest.raises(ValueError, match="too narrow for the last position"):
        function(x, starts, starts.astype(np.int32))
    static = source.replace("?x?x", f"?x{2**31 + 1}x").replace("(%d0, %d1)", "(%d0)")
    assert "red.generic" not in compiler.toolchain.optimize(static, ["--convert-linalg-to-red"])


TOSA = """
func.func @f(%x: tensor<?x37xf32>) -> (tensor<?xi32>, tensor<?xi32>, tensor<?x1xf32>,
    tensor<?x1xf32>, tensor<1x37xf32>, tensor<?x1xi1>) attributes {llvm.emit_c_interface} {
  %0 = tosa.argmax %x {axis = 1 : i32} : (tensor<?x37xf32>) -> tensor<?xi32>
  %1 = tosa.argmax %x {axis = 1 : i32, nan_mode = IGNORE} : (tensor<?x37xf32>) -> tensor<?xi32>
  %2 = tosa.reduce_max %x {axis = 1 : i32, nan_mode = IGNORE}
      : (tensor<?x37xf32>) -> tensor<?x1xf32>
  %3 = tosa.reduce_min %x {axis = 1 : i32} : (tensor<?x37xf32>) -> tensor<?x1xf32>
  %4 = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?x37xf32>) -> tensor<1x37xf32>
  %b = tosa.equal %x, %x : (tensor<?x37xf32>, tensor<?x37xf32>) -> tensor<?x37xi1>
  %5 = tosa.reduce_all %b {axis = 1 : i32} : (tensor<?x37xi1>) -> tensor<?x1xi1>
  return %0, %1, %2, %3, %4, %5 : tensor<?xi32>, tensor<?xi32>, tensor<?x1xf32>,
      tensor<?x1xf32>, tensor<1x37xf32>, tensor<?x1xi1>
}
"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
def test_what_tosa_to_linalg_writes(compiler, passes):
    optimize = compiler.toolchain.optimize
    source = optimize(TOSA, ["--pass-pipeline=builtin.module(func.func(tosa-to-linalg))"])
    raised = optimize(source, ["--convert-linalg-to-red"])
    assert raised.count("red.generic") == 6
    results = [("i32", 1), ("i32", 1), ("f32", 2), ("f32", 2), ("f32", 2), ("i1", 2)]
    ours, theirs = (
        compiler.module(source, each).with_results("f", results) for each in (passes, UPSTREAM)
    )
    rng = np.random.default_rng(0)
    for pool in (SPECIAL, [-np.inf], [np.nan], [-0.0, 0.0, -1.0]):
        x = guarded(draw(rng, "f32", (21, 37), pool))
        for found, expected in zip(ours.call(x), theirs.call(x), strict=True):
            assert_same(found, expected, ignores_zero_sign=False)


def write_tosa_chain(op, element, shape, axes):
    types, lines = [tensor(shape, element)], []
    for step, axis in enumerate(axes):
        shape = [1 if number == axis else extent for number, extent in enumerate(shape)]
        types.append(tensor(shape, element))
        lines.append(
            f"%v{step + 1} = tosa.{op} %v{step} {{axis = {axis} : i32}}"
            f" : ({types[-2]}) -> {types[-1]}\n"
        )
    return (
        f"func.func @f(%v0: {types[0]}) -> {types[-1]} attributes {{llvm.emit_c_interface}} {{\n"
        f"{''.join(lines)} return %v{len(axes)} : {types[-1]}\n}}"
    )


@pytest.mark.sampled
@pytest.mark.parametrize("passes", RAISING)
@pytest.mark.parametrize(
    ("op", "element", "stated", "axes"),
    [
        ("reduce_sum", "f32", (3, 4, 5, 6), (0, 2, 3)),
        ("reduce_sum", "i32", (None, 4, None, 6), (3, 0)),
        ("reduce_max", "f32", (3, None, 5, 6), (2, 1, 0, 3)),
        ("reduce_any", "i1", (3, 4, 5, 6), (1, 1, 2)),
    ],
)
def test_a_chain_of_reductions_is_one(compiler, passes, op, element, stated, axes):
    optimize = compiler.toolchain.optimize
    source = optimize(
        write_tosa_chain(op, element, stated, axes),
        ["--pass-pipeline=builtin.module(func.func(tosa-to-linalg))"],
    )
    assert optimize(source, ["--convert-linalg-to-red"]).count("red.generic") == 1
    ours, theirs = (
        compiler.module(source, each).function("f", element, 4) for each in (passes, UPSTREAM)
    )
    rng = np.random.default_rng(0)
    for pool, unknown in (([-2.0, 1.0, 3.0], 7), ([-0.0], 1), ([-np.inf], 2), (SPECIAL, 0)):
        x = guarded(draw(rng, element, [unknown if n is None else n for n in stated], pool))
        assert_same(ours(x), theirs(x), ignores_zero_sign=False)


IN_MEMORY = """
func.func @f(%x: memref<?x?x?xi32>, %sums: memref<?xi32>, %image: tensor<2x3x4x5xf32>)
    -> tensor<2x3x1x1xf32> attributes {llvm.emit_c_interface} {
  linalg.reduce { arith.addi } ins(%x : memref<?x?x?xi32>) outs(%sums : memref<?xi32>)
      dimensions = [0, 2]
  %start = arith.constant dense<0.5> : tensor<2x3x1x1xf32>
  %window = tensor.empty() : tensor<4x5xf32>
  %pooled = linalg.pooling_nchw_sum {strides = dense<2> : vector<2xi64>}
      ins(%image, %window : tensor<2x3x4x5xf32>, tensor<4x5xf32>)
      outs(%start : tensor<2x3x1x1xf32>) -> tensor<2x3x1x1xf32>
  return %pooled : tensor<2x3x1x1xf32>
}
"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", RAISING)
def test_memrefs_and_global_pooling(compiler, passes):
    assert "linalg." not in compiler.toolchain.optimize(IN_MEMORY, ["--convert-linalg-to-red"])
    x, sums = np.arange(5 * 70 * 3, dtype=np.int32).reshape(5, 70, 3), np.arange(70, dtype=np.int32)
    image = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
    pooled = compiler.module(IN_MEMORY, passes).function("f", "f32", 4)(guarded(x), sums, image)
    np.testing.assert_array_equal(sums, np.arange(70) + x.sum((0, 2)))
    np.testing.assert_array_equal(pooled, image.sum((2, 3), keepdims=True) + 0.5)
