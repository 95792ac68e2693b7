"""Overflow and underflow on the way never show, from the least subnormal to the greatest float.

Each test draws a few layouts, or with --exhaustive takes all. The CPU's results are compared with
exact arithmetic, and those of other schedules and of the GPU with the CPU's bits.
"""

import decimal

import numpy as np
import pytest

import exact
import oracle
import pipelines
from case import tensor
from red_harness import DTYPES

# (outer, reduced, inner): short rows, long rows, columns and narrow columns.
SMALL = [(150, 2, 1), (130, 7, 1), (60, 45, 1), (1, 3, 140), (2, 21, 35)]
LARGE = [(14, 2100, 1), (1, 70, 260), (5, 600, 3)]
DEVICES = [pipelines.SPLIT, pipelines.GPU]


@pytest.fixture(autouse=True)
def _exact_context():
    with decimal.localcontext(exact.CONTEXT), np.errstate(all="ignore"):
        yield


@pytest.fixture
def choose(request, rng):
    """Gives one of some options, or with --exhaustive all of them."""
    takes_all = request.config.getoption("exhaustive")
    return lambda options: options if takes_all else [options[rng.integers(len(options))]]


def draw_exponents(rng, dtype, count):
    """A third lie near the ends of the range, and a third near where squares leave it."""
    info = np.finfo(DTYPES[dtype])
    low, high = info.minexp - info.nmant, info.maxexp - 1
    near = rng.choice([low, info.minexp, high, low // 2, info.minexp // 2, high // 2], count)
    anywhere = rng.integers(low, high, count)
    chosen = np.where(rng.random(count) < 2 / 3, near + rng.integers(-6, 7, count), anywhere)
    return np.clip(chosen, low, high)


def draw_slice(rng, dtype, length, pattern):
    fractions = rng.uniform(1, 1.999, length)
    signs = rng.choice([-1.0, 1.0], length)
    exponents = np.repeat(draw_exponents(rng, dtype, 1), length)
    match pattern:
        case 0:  # One sign.
            signs[:] = signs[0]
        case 1:  # Neighbours cancel, so each lane's total grows while the sum does not.
            fractions[:], signs = fractions[0], (-1.0) ** np.arange(length)
        case 2:  # One outlier.
            exponents[rng.choice([0, rng.integers(length)])] = draw_exponents(rng, dtype, 1)[0]
        case 3:  # Every magnitude at once.
            exponents = draw_exponents(rng, dtype, length)
        case 4:  # A mean far above the spread.
            fractions, signs = 1 + fractions / 1024, 1
        case 5:  # Mostly zeros.
            fractions[rng.random(length) < 0.8] = 0
    return np.ldexp(fractions * signs, exponents)


def draw_factors(rng, dtype, length, pattern):
    """Their product is in range, but that of every other one is far out of it."""
    high = np.finfo(DTYPES[dtype]).maxexp - 2
    swings = rng.integers(0, [2, 30, high][pattern % 3], length // 2)
    exponents = np.resize(np.stack([swings, -swings], axis=1), length)
    exponents[-1] = draw_exponents(rng, dtype, 1)[0] + (length + 1) % 2 * exponents[-1]
    exponents = np.clip(exponents, -high, high)
    if pattern > 3:
        exponents = np.sort(exponents)
    return np.ldexp(2 ** rng.uniform(-0.1, 0.1, length) * rng.choice([-1, 1], length), exponents)


def draw_logits(rng, dtype, length, pattern):
    """Half have a maximum of 0 or nearly, and a sum of the other terms of any magnitude."""
    if pattern % 2:
        return draw_slice(rng, dtype, length, rng.integers(7))
    x = -abs(draw_exponents(rng, dtype, 1)) * np.log(2) - rng.uniform(0, 9, length)
    x[rng.integers(length)] = pattern * 1e-30
    return x


def draw(rng, kind, dtype, shape):
    """A matrix whose rows are the slices of `shape`."""
    outer, length, inner = shape
    make = {"prod": draw_factors, "logsumexp": draw_logits}.get(kind, draw_slice)
    x = np.array([make(rng, dtype, length, i % 7) for i in range(outer * inner)], DTYPES[dtype])
    return abs(x) if kind == "log_sum" else x


def draw_gradients(rng, dtype, shape):
    """Most are ordinary, as where a loss is scaled. The others have any magnitude."""
    rows = shape[0]
    exponents = np.where(rng.random(rows) < 0.7, 0, draw_exponents(rng, dtype, rows))
    values = rng.uniform(1, 1.999, shape) * rng.choice([-1, 1], shape)
    return np.ldexp(values, exponents[:, None]).astype(DTYPES[dtype])


def get_units(kind, shape):
    """Each factor of a product rounds once. Other errors do not grow with the length.

    A variance may need the whole bound of the manual, if several outliers make one its pivot.
    """
    return {"prod": max(32, shape[1]), "var": 128, "std": 128}.get(kind, 32)


class Program:
    """A function of matrices of slices, which it lays out as `shape`. `body` defines `%y`."""

    def __init__(self, dtype, shape, body, operands, result):
        self.dtype, self.shape, self.operands, self.result = dtype, shape, operands, result
        outer, _, inner = shape
        self.types = {"X": tensor(shape, dtype), "S": tensor((outer, 1, inner), dtype)}
        self.body = body.format(N=tensor((outer, 1, inner), "i64"), **self.types)

    def function(self, name):
        parameters = ", ".join(f"%{n}: {self.types[t]}" for n, t in self.operands.items())
        result = self.types[self.result]
        return (
            f"func.func @{name}({parameters}) -> {result} attributes {{llvm.emit_c_interface}} "
            f"{{\n{self.body}\nreturn %y : {result}\n}}\n"
        )

    def run(self, library, name, matrices):
        outer, _, inner = self.shape
        arrays = [x.reshape(outer, inner, -1).transpose(0, 2, 1).copy() for x in matrices]
        found = library.function(name, self.dtype, 3)(*arrays)
        return found.transpose(0, 2, 1).reshape(outer * inner, -1)


def run(compiler, programs, inputs, passes):
    """`inputs` has the matrices of each program."""
    source = "".join(each.function(f"f{i}") for i, each in enumerate(programs))
    library = compiler.module(source, passes)
    return [each.run(library, f"f{i}", inputs[i]) for i, each in enumerate(programs)]


def run_on_devices(compiler, programs, inputs, devices):
    """The results of the CPU, whose bits those of the `devices` must have."""
    results = run(compiler, programs, inputs, pipelines.CPU)
    for passes in devices:
        others = run(compiler, programs, inputs, passes)
        for program, here, there in zip(programs, results, others, strict=True):
            assert oracle.same(here, there).all(), (passes, program.body)
    return results


def reduction(kind, dtype, shape, clauses=""):
    body = f"%y = red.reduce {kind} %x axis = 1 keepdim {clauses} : {{X}} -> {{S}}"
    return Program(dtype, shape, body, {"x": "X"}, "S")


@pytest.mark.parametrize("kind", exact.REDUCTIONS)
def test_reductions(compiler, rng, choose, kind):
    layouts = zip(rng.permutation(["f32", "f64"]), (SMALL, LARGE), strict=True)
    cases = [(str(dtype), shape) for dtype, shapes in layouts for shape in choose(shapes)]
    programs = [reduction(kind, *case) for case in cases]
    inputs = [[draw(rng, kind, *case)] for case in cases]
    results = run_on_devices(compiler, programs, inputs, DEVICES)
    references = run(compiler, programs, inputs, pipelines.LOOPS)
    for (_, shape), (x,), *both in zip(cases, inputs, results, references, strict=True):
        expected = exact.REDUCTIONS[kind](exact.of(x))
        for found in both:
            exact.assert_within(found, expected, get_units(kind, shape), x)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "std", "logsumexp"])
def test_reductions_that_ignore_nans(compiler, rng, choose, kind):
    for dtype in choose(["f32", "f64"]):
        for outer, length, inner in choose(SMALL):
            x = draw(rng, kind, dtype, (outer, length, inner))
            padded = np.insert(x, rng.integers(0, length, 3), np.nan, axis=1)
            program = reduction(kind, dtype, (outer, length + 3, inner), "nan = ignore")
            (found,) = run_on_devices(compiler, [program], [[padded]], choose(DEVICES))
            exact.assert_within(found, exact.REDUCTIONS[kind](exact.of(x)), 64, x)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("kind", exact.REDUCTIONS)
def test_partial_states(compiler, rng, choose, kind):
    floats = {"logsumexp": 3, "var": 3, "std": 3}.get(kind, 1)
    fields = ", ".join(["{N}", *["{S}"] * floats, *["{N}"] * (kind != "logsumexp")])
    count = fields.count(",") + 1

    def name(state):
        return ", ".join(f"%{state}#{i}" for i in range(count))

    body = f"""
        %s:{count} = red.partial {kind} %a axis = 1 keepdim : {{X}} -> {fields}
        %t:{count} = red.partial {kind} %b axis = 1 keepdim : {{X}} -> {fields}
        %u:{count} = red.merge {kind} {name("s")}, {name("t")} : {fields}, {fields} -> {fields}
        %y = red.finish {kind} {name("u")} : {fields} -> {{S}}"""
    for dtype in choose(["f32", "f64"]):
        for outer, length, inner in choose(SMALL):
            x = draw(rng, kind, dtype, (outer, 2 * length, inner))
            program = Program(dtype, (outer, length, inner), body, {"a": "X", "b": "X"}, "S")
            (found,) = run_on_devices(compiler, [program], [np.hsplit(x, 2)], [pipelines.GPU])
            exact.assert_within(found, exact.REDUCTIONS[kind](exact.of(x)), 90, x)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("kind", exact.GRADIENTS)
def test_gradients(compiler, rng, choose, kind):
    body = f"%y = red.reduce_grad {kind} %x, %dy axis = 1 keepdim : {{X}}, {{S}} -> {{X}}"
    for dtype in choose(["f32", "f64"]):
        for shape in choose(SMALL):
            x = draw(rng, kind, dtype, shape)
            dy = draw_gradients(rng, dtype, (len(x), 1))
            program = Program(dtype, shape, body, {"x": "X", "dy": "S"}, "X")
            (found,) = run_on_devices(compiler, [program], [[x, dy]], choose(DEVICES))
            value, size = exact.GRADIENTS[kind](exact.of(x))
            if kind == "logsumexp":
                # The factor is a probability, which is rounded before dy multiplies it.
                size = np.maximum(size, exact.of(np.finfo(x.dtype).tiny))
            expected = value * exact.of(dy), size * abs(exact.of(dy))
            exact.assert_within(found, expected, get_units(kind, shape), np.hstack([dy, x]))


@pytest.mark.sampled
@pytest.mark.parametrize("eps", [0.0, 1e-5])
@pytest.mark.parametrize("norm", ["standard", "rms"])
def test_norms_and_their_gradients(compiler, rng, choose, norm, eps):
    clauses = f"axis = 1 eps = {eps:e}"
    forward = f"%y = red.normalize {norm} %x {clauses} : {{X}} -> {{X}}"
    backward = f"%y = red.normalize_grad {norm} %x, %dy {clauses} : {{X}}, {{X}} -> {{X}}"
    for dtype in choose(["f32", "f64"]):
        for shape in choose(SMALL):
            x = draw(rng, norm, dtype, shape)
            dy = draw_gradients(rng, dtype, x.shape)
            programs = [
                Program(dtype, shape, forward, {"x": "X"}, "X"),
                Program(dtype, shape, backward, {"x": "X", "dy": "X"}, "X"),
            ]
            y, dx = run_on_devices(compiler, programs, [[x], [x, dy]], choose(DEVICES))
            options = eps, norm == "standard"
            exact.assert_within(y, exact.normalize(exact.of(x), *options)[:2], 32, x)
            expected = exact.normalize_grad(
                exact.of(x), exact.of(dy), *options, np.finfo(x.dtype).tiny
            )
            exact.assert_within(dx, expected, 32, np.stack([x, dy], axis=1))
