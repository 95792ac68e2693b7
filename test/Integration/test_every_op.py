"""Each `arith` and `math` op that MLIR has, in each place in a kernel, against upstream's loops.

By default an op is tried on one of its signatures in one fused place, by the seed, on the CPU or
the GPU or both. With `--exhaustive` it is tried on all, in all.
"""

import functools
import subprocess
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

import pipelines
import upstream
from bench.support.packing import Packing
from generate import pick
from guarded import guarded
from red_harness import DTYPES, Toolchain
from red_harness.opencl import needs_pocl

# Neither extent fills its last vector, nor the second its last tile.
ROWS, LENGTH = 43, 19
PACKING = Packing((1,), (8,))
PLACES = ("producer", "body", "consumer", "packed")
PREDICATES = {"arith.cmpf": 16, "arith.cmpi": 10}
SIGNED_DIVISIONS = ("arith.divsi", "arith.remsi", "arith.ceildivsi", "arith.floordivsi")
DIVISIONS = (*SIGNED_DIVISIONS, "arith.divui", "arith.remui", "arith.ceildivui")
# What a device's own library computes, and the largest error that OpenCL allows any of it.
FROM_LIBRARY = {
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cosh",
    "erfc",
    "exp2",
    "log10",
    "log2",
    "powf",
    "sinh",
    "tan",
}
OPENCL_UNITS = 16
# The functions that do not call libm, and by how many units they may differ from it.
INLINE_UNITS = {"exp": 2, "log": 2, "rsqrt": 1, "expm1": 2, "log1p": 4, "tanh": 4, "erf": 6}
INLINE_UNITS |= dict.fromkeys(["sin", "cos", "sincos"], 2)
# Upstream cannot lower the first two, swaps the bounds of the third, and takes exp(x) - 1. In a
# maximum or a minimum it does not put -0 below +0.
BY_NUMPY = {
    "math.isinf": np.isinf,
    "math.isnormal": lambda x: np.isfinite(x) & (abs(x) >= ml_dtypes.finfo(x.dtype).tiny),
    "math.clampf": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "math.expm1": lambda x: np.expm1(x.astype(np.float64)).astype(x.dtype),
    "arith.maximumf": lambda x, y: np.where((x == y) & np.signbit(y) | (x > y) | np.isnan(x), x, y),
    "arith.minimumf": lambda x, y: np.where((x == y) & np.signbit(x) | (x < y) | np.isnan(x), x, y),
}


@dataclass(frozen=True)
class Op:
    name: str
    operands: tuple
    results: tuple
    predicate: int | None = None

    def spell(self, operands, shape=None):
        """On scalars, or on tensors of `shape`. Its results are %y#0 and so on."""
        types = (
            ", ".join(each if shape is None else tensor(shape, each) for each in group)
            for group in (self.operands, self.results)
        )
        clause = "" if self.predicate is None else f"<{{predicate = {self.predicate} : i64}}>"
        return '%y:{} = "{}"({}) {} : ({}) -> ({})'.format(
            len(self.results), self.name, ", ".join(operands), clause, *types
        )


@functools.cache
def list_ops():
    """From each name to its signatures."""
    lister = Toolchain.find().red_opt.parents[1] / "test/bin/red-list-ops"
    ops = {}
    for line in subprocess.check_output(lister, text=True).splitlines():
        if not line.startswith(" "):
            name = line
            ops[name] = []
            continue
        operands, results = (tuple(side.split()) for side in line.split("->"))
        predicates = range(PREDICATES[name]) if name in PREDICATES else [None]
        ops[name] += [Op(name, operands, results, each) for each in predicates]
    return ops


def stored(dtype):
    return dtype.replace("index", "i64")


def tensor(shape, dtype):
    return f"tensor<{''.join(f'{extent}x' for extent in shape)}{dtype}>"


def is_float(dtype):
    return "f" in dtype


def bits(dtype):
    return int(stored(dtype).lstrip("bfi"))


def draw(rng, dtype, shape):
    """Corners of the type, small numbers, and any bits."""
    numpy_type = DTYPES[stored(dtype)]
    if dtype == "i1":
        return rng.random(shape) < 0.5
    anything = rng.integers(0, 256, (*shape, numpy_type.itemsize), np.uint8).view(numpy_type)[
        ..., 0
    ]
    if is_float(dtype):
        limits = ml_dtypes.finfo(numpy_type)
        corners = [0, 0.5, 1, 2.5, np.inf, np.nan, limits.max, limits.smallest_subnormal]
        corners = rng.choice(np.float64(corners), shape) * rng.choice([-1, 1], shape)
        small = rng.normal(0, 2, shape)
    else:
        limits = np.iinfo(numpy_type)
        corners = rng.choice([0, 1, -1, limits.min, limits.max], shape)
        small = rng.integers(-7, 8, shape)
    choice = rng.random(shape)
    tame = np.where(choice < 0.3, corners.astype(numpy_type), small.astype(numpy_type))
    return np.where(choice < 0.8, tame, anything)


def is_defined(op, x, y=None, z=None):
    """Where the op has a meaning."""
    width = bits(op.operands[0])
    if op.name in DIVISIONS:
        lowest = True if width == 1 else np.iinfo(x.dtype).min
        overflows = (x == lowest) & (y == (True if width == 1 else -1))
        return (y != 0) & ~(overflows & (op.name in SIGNED_DIVISIONS))
    if op.name.startswith("arith.sh"):
        return (y >= 0) & (y < width)
    if op.name.startswith("arith.fpto"):
        end = 2.0 ** (bits(op.results[0]) - (op.name == "arith.fptosi"))
        wide = x.astype(np.float64)
        return (wide < end) & (wide >= (-end if op.name == "arith.fptosi" else 0))
    if op.name == "math.ipowi":
        return (x != 0) | (y == 0 if width == 1 else y >= 0)
    if op.name == "math.fpowi":
        # Upstream takes the lowest exponent for the highest, and the error grows with either.
        return (y > -100) & (y < 100) & (y == 0 if y.dtype == bool else True)
    if op.name == "math.clampf":
        return y < z
    if op.name.startswith("arith.scaling"):
        return (y >= 2.0**-8) & (y <= 2.0**8)
    return np.ones(x.shape, bool)


def draw_operands(rng, op):
    """Most rows repeat one element, which a reduction then shows."""
    arrays = [draw(rng, dtype, (ROWS, LENGTH)) for dtype in op.operands]
    defined = is_defined(op, *arrays)
    for array in arrays:
        array[~defined] = array[defined][0]
        array[8:] = array[8:, :1]
    return arrays


def keep_largest(dtype):
    return "arith.maximumf" if is_float(dtype) else "arith.maxui"


def lowest(dtype):
    infinities = {"f16": 0xFC00, "bf16": 0xFF80, "f32": 0xFF8 << 20, "f64": 0xFFF << 52}
    return hex(infinities[dtype]) if is_float(dtype) else "0"


def start(name, dtype):
    value = "false" if dtype == "i1" else lowest(dtype)
    return f"{name} = arith.constant dense<{value}> : {tensor([ROWS], dtype)}"


def reduce_rows(name, value, dtype):
    return [
        start(f"{name}_start", dtype),
        f"{name} = linalg.reduce {{ {keep_largest(dtype)} }}"
        f" ins({value} : {tensor([ROWS, LENGTH], dtype)})"
        f" outs({name}_start : {tensor([ROWS], dtype)}) dimensions = [1]",
    ]


def in_body(op, arguments):
    count = len(op.results)
    maps = ["affine_map<(i, j) -> (i, j)>"] * len(arguments) + ["affine_map<(i, j) -> (i)>"] * count
    inputs = ", ".join(tensor([ROWS, LENGTH], each) for each in op.operands)
    outputs = ", ".join(tensor([ROWS], each) for each in op.results)
    elements = [f"%e{i}" for i in range(len(arguments))]
    names = [*elements, *(f"%a{i}" for i in range(count))]
    typed = zip(names, op.operands + op.results, strict=True)
    return [
        *(start(f"%s{i}", dtype) for i, dtype in enumerate(op.results)),
        f"{listed('%r', count)} = linalg.generic {{indexing_maps = [{', '.join(maps)}],"
        ' iterator_types = ["parallel", "reduction"]}'
        f" ins({', '.join(arguments)} : {inputs}) outs({listed('%s', count)} : {outputs}) {{",
        f"^bb0({', '.join(f'{name}: {dtype}' for name, dtype in typed)}):",
        op.spell(elements),
        *(f"%n{i} = {keep_largest(t)} %a{i}, %y#{i} : {t}" for i, t in enumerate(op.results)),
        f"linalg.yield {listed('%n', count)} : {', '.join(op.results)}",
        f"}} -> ({outputs})",
    ]


def listed(prefix, count):
    return ", ".join(f"{prefix}{i}" for i in range(count))


def function(name, op, place):
    whole = (ROWS, LENGTH)
    given = PACKING.shape(whole) if place == "packed" else whole
    operands = [f"%x{i}" for i in range(len(op.operands))]
    arguments = [f"%x{i}: {tensor(given, dtype)}" for i, dtype in enumerate(op.operands)]
    lines, returned, shape = [], "%r", [ROWS]
    for i, dtype in enumerate(op.operands):
        if place == "packed":
            plain = tensor(whole, dtype)
            lines += [
                f"%room{i} = tensor.empty() : {plain}",
                f"%u{i} = linalg.unpack %x{i} {PACKING} into %room{i}"
                f" : {tensor(given, dtype)} -> {plain}",
            ]
        elif place == "consumer":
            lines += reduce_rows(f"%u{i}", f"%x{i}", dtype)
        operands[i] = f"%u{i}" if lines else operands[i]
    if place == "body":
        lines = in_body(op, operands)
    elif place in ("alone", "consumer"):
        returned, shape = "%y#", whole if place == "alone" else shape
        lines.append(op.spell(operands, shape))
    else:
        lines.append(op.spell(operands, whole))
        for i, dtype in enumerate(op.results):
            lines += reduce_rows(f"%r{i}", f"%y#{i}", dtype)
    types = ", ".join(tensor(shape, each) for each in op.results)
    return "\n".join(
        [
            f"func.func @{name}({', '.join(arguments)}) -> ({types})"
            " attributes {llvm.emit_c_interface} {",
            *lines,
            f"return {listed(returned, len(op.results))} : {types}\n}}\n",
        ]
    )


def largest_of_rows(y):
    """As `keep_largest` orders them."""
    if y.dtype.kind in "ib":
        return y.view(f"u{y.itemsize}").max(1).view(y.dtype)
    largest = y.max(1)
    has_positive_zero = ((y == 0) & ~np.signbit(y)).any(1)
    return np.where((largest == 0) & has_positive_zero, abs(largest), largest)


def assert_same(op, found, expected, message, library_units=0):
    if expected.dtype.kind in "ib":
        return np.testing.assert_array_equal(found, expected, message, strict=True)
    limits = ml_dtypes.finfo(expected.dtype)
    name = op.name.removeprefix("math.")
    units = INLINE_UNITS.get(name, library_units if name in FROM_LIBRARY else 0)
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    tolerances = (units * float(limits.eps), units * float(limits.smallest_subnormal))
    np.testing.assert_allclose(found, expected, *tolerances, err_msg=message)
    if not op.name.endswith("numf"):
        is_zero = expected == 0
        assert (np.signbit(found) == np.signbit(expected))[is_zero].all(), message


def cast(arrays, dtypes):
    return [x.astype(DTYPES[stored(dtype)]) for x, dtype in zip(arrays, dtypes, strict=True)]


def call(library, name, op, arrays, rank):
    return library.with_results(name, [(stored(each), rank) for each in op.results]).call(*arrays)


def get_model(op):
    """The op for upstream to run. It would round a power of a half at each step, and cannot
    lower these three ops on all their types."""
    if op.name == "math.fpowi":
        base = "f32" if bits(op.results[0]) == 16 else op.results[0]
        return Op(op.name, (base, "i32"), (base,))
    if op.name in ("math.ipowi", "arith.addui_extended"):
        return Op(op.name, tuple(map(stored, op.operands)), tuple(map(stored, op.results)))
    return op


def check(compiler, rng, passes, cases):
    ops = list(dict.fromkeys(op for op, _ in cases))
    source = "".join(
        function(f"f{i}", get_model(op), "alone")
        for i, op in enumerate(ops)
        if op.name not in BY_NUMPY
    )
    reference = upstream.build(compiler.toolchain, source, next(compiler.paths))
    source = "".join(function(f"f{i}", *case) for i, case in enumerate(cases))
    library = compiler.module(source, passes)
    for number, (op, place) in enumerate(cases):
        arrays = draw_operands(rng, op)
        if place == "consumer":
            arrays = [np.repeat(each[:, :1], LENGTH, 1) for each in arrays]
        if op.name in BY_NUMPY:
            expected = [BY_NUMPY[op.name](*arrays)]
        else:
            model = get_model(op)
            expected = call(reference, f"f{ops.index(op)}", model, cast(arrays, model.operands), 2)
            expected = cast(expected, op.results)
        if place == "packed":
            arrays = [PACKING.pack(each, 0) for each in arrays]
        found = call(library, f"f{number}", op, map(guarded, arrays), 2 if place == "alone" else 1)
        for result, y in zip(found, expected, strict=True):
            wanted = y if place == "alone" else largest_of_rows(y)
            units = OPENCL_UNITS if passes == pipelines.OPENCL else 0
            assert_same(op, result, wanted, f"{op} {place}", units)


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
def test_ops_on_index_that_upstream_cannot_lower(compiler, rng, passes):
    ops = [op for name in ("math.ipowi", "arith.addui_extended") for op in list_ops()[name]]
    check(compiler, rng, passes, [(op, "alone") for op in ops if "index" in op.operands])


@pytest.mark.parametrize("name", ["arith.minnumf", "arith.maxnumf"])
def test_the_emulator_skips_a_signalling_nan(compiler, name):
    op = Op(name, ("f32", "f32"), ("f32",))
    library = compiler.module(function("f", op, "alone"), pipelines.GPU)
    ones = np.ones((ROWS, LENGTH), np.float32)
    nans = np.full(ones.shape, 0x7F800001, np.uint32).view(np.float32)
    for arrays in ([ones, nans], [nans, ones]):
        np.testing.assert_array_equal(call(library, "f", op, arrays, 2)[0], ones)


def test_every_op_has_a_signature():
    ops = list_ops()
    assert len(ops) > 90
    # It has no operands, and the other tests are full of it.
    assert [name for name, signatures in ops.items() if not signatures] == ["arith.constant"]


@pytest.mark.sampled(6)
@pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")
@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("quarter", range(4))
def test_ops_match_upstream(compiler, rng, pytestconfig, passes, quarter):
    groups = [each for each in list(list_ops().values())[quarter::4] if each]
    if not pytestconfig.getoption("exhaustive"):
        ops = [pick(rng, each) for each in groups]
        cases = [(op, place) for op in ops for place in ("alone", pick(rng, PLACES))]
        return check(compiler, rng, passes, cases)
    for ops in groups:
        check(compiler, rng, passes, [(op, place) for op in ops for place in ("alone", *PLACES)])


@pytest.mark.sampled(2)
@needs_pocl
@pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")
@pytest.mark.parametrize("quarter", range(4))
def test_ops_match_upstream_on_opencl(compiler, rng, pytestconfig, quarter):
    """Only alone, since the other places print the same expressions."""
    groups = [each for each in list(list_ops().values())[quarter::4] if each]
    chosen = [pick(rng, each) for each in groups[rng.integers(2) :: 2]]
    if pytestconfig.getoption("exhaustive"):
        chosen = [op for each in groups for op in each]
    check(compiler, rng, pipelines.OPENCL, [(op, "alone") for op in chosen])
