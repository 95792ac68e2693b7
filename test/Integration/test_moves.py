"""Transposes, pads, concatenations and other ops that only move data, against NumPy."""

from functools import partial

import numpy as np
import pyopencl.array as cl_array
import pytest

import pipelines
import red
from moving_programs import Program, draw_program
from Python.cuda_arrays import CudaArray
from red_harness.opencl import create_queue, needs_pocl

CPUS = [
    pytest.param(pipelines.CPU, id="cpu"),
    pytest.param(pipelines.SPLIT, id="split"),
    pipelines.AVX2,
    pipelines.SSE2,
]
DEVICES = ["emulator", pytest.param("opencl", marks=needs_pocl)]
ELEMENTS = ["i8", "f16", "f32", "i64"]
DYNAMIC = pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])


def write_module(programs):
    return "".join(program.function(f"f{i}") for i, program in enumerate(programs))


def bind(library, name, program):
    results = [(x.element, x.values.ndim) for x in program.results]
    return library.with_results(name, results).call


def check_on_cpu(compiler, passes, programs):
    library = compiler.module(write_module(programs), passes)
    for i, program in enumerate(programs):
        program.check(bind(library, f"f{i}", program))


def check_on_device(target, programs):
    """With `memory=device`, which arrays on the device ask for."""
    module = red.compile(write_module(programs), target)
    if target == "opencl":
        upload, download = partial(cl_array.to_device, create_queue()), cl_array.Array.get
    else:
        upload, download = CudaArray.upload, CudaArray.download

    def call(function, *arrays):
        found = function(*map(upload, arrays))
        return map(download, found if isinstance(found, tuple) else [found])

    for i, program in enumerate(programs):
        program.check(partial(call, module[f"f{i}"]))


def transposing(rng, is_dynamic, element, shape, order):
    program = Program(rng, is_dynamic)
    program.results = [program.transpose(program.argument(shape, element), order)]
    return program


# Around the edges of squares and of tiles, narrow in either direction, and in batches.
TRANSPOSES = [
    ((1, 16, 16), (0, 2, 1)),
    ((3, 4, 17), (0, 2, 1)),
    ((2, 131, 66), (0, 2, 1)),
    ((1, 515, 259), (0, 2, 1)),
    ((1, 5, 4099), (0, 2, 1)),
    ((1, 4098, 6), (0, 2, 1)),
    ((1, 3, 300), (0, 2, 1)),
    ((2, 2, 9000), (0, 2, 1)),
    ((33, 1, 40), (2, 1, 0)),
    ((19, 5, 70), (2, 1, 0)),
    ((19, 5, 70), (1, 2, 0)),
    ((19, 5, 70), (2, 0, 1)),
]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("passes", CPUS)
@pytest.mark.parametrize("element", [*ELEMENTS, "i1", "bf16"])
def test_transposes(compiler, passes, element, rng, share):
    static = [transposing(rng, False, element, *each) for each in share(TRANSPOSES, one_in=3)]
    check_on_cpu(compiler, passes, static)
    orders = sorted({order for _, order in TRANSPOSES})
    models = [transposing(rng, True, element, (2, 2, 2), order) for order in orders]
    library = compiler.module(write_module(models), passes)
    for shape, order in TRANSPOSES:
        program = transposing(rng, True, element, shape, order)
        program.check(bind(library, f"f{orders.index(order)}", program))


def mixing(rng, is_dynamic, shape):
    """Inputs of four sizes, dense along three different axes."""
    program = Program(rng, is_dynamic)
    total = program.argument(shape)
    for element, order in [
        ("i8", (0, 2, 1)),
        ("f64", (0, 2, 1)),
        ("f16", (2, 1, 0)),
        ("i1", (0, 2, 1)),
    ]:
        x = program.argument([shape[axis] for axis in order], element)
        total = program.subtract(total, program.to_f32(program.transpose(x, order)))
    program.results = [total]
    return program


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", CPUS)
@DYNAMIC
def test_inputs_of_mixed_layouts(compiler, passes, is_dynamic, rng):
    shapes = [(5, 67, 131), (70, 3, 9), (2, 1030, 5)]
    check_on_cpu(compiler, passes, [mixing(rng, is_dynamic, shape) for shape in shapes])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
def test_transposed_views_in_the_jit(dtype, rng):
    subtract = red.fuse(lambda x, y: x - y)
    for shape in [(4, 16), (67, 259), (1025, 7)]:
        x, y = (rng.integers(-50, 50, each).astype(dtype) for each in (shape, shape[::-1]))
        for a, b in [(x, y.T), (y.T[:, ::-1], x), (y.T, y[::-1].T)]:
            np.testing.assert_array_equal(subtract(a, b), a - b)


def test_a_transpose_whose_result_is_streamed(rng):
    x = rng.integers(0, 2**62, (2051, 2049))
    np.testing.assert_array_equal(red.fuse(lambda x, y: x - y)(x.T, x[:, 0].copy()), x.T - x[:, 0])


def window(*bounds):
    return tuple(slice(start, stop, 1) for start, stop in bounds)


def write_idioms(rng, is_dynamic):
    """What models do, and the cases in which a kernel must not write in place."""
    programs = []

    def start(*shapes):
        programs.append(Program(rng, is_dynamic))
        return programs[-1], *map(programs[-1].argument, shapes)

    # A rotary embedding.
    p, x, y = start((5, 3, 64), (3, 5, 32))
    heads = p.transpose(x, (1, 0, 2))
    first, second = (p.slice(heads, window((0, 3), (0, 5), (n, n + 32))) for n in (0, 32))
    p.results = [p.concat([p.subtract(y, second), first], 2)]
    # Pads of short rows, of long rows, and of a contraction.
    p, x, y, z = start((9, 7, 7), (3, 30, 70), (70, 65))
    p.results = [
        p.pad(p.subtract(x, p.transpose(x, (0, 2, 1))), (0, 1, 1), (0, 1, 1)),
        p.pad(y, (1, 2, 3), (2, 0, 1)),
        p.pad(p.matmul(z, p.transpose(z, (1, 0))), (1, 3), (2, 0)),
    ]
    # The piece is made from the tensor into which it goes.
    p, x, y = start((40, 80), (40, 80))
    whole = p.subtract(x, y)
    top = p.slice(whole, window((0, 30), (0, 70)))
    piece = p.subtract(top, p.slice(y, window((0, 30), (0, 70))))
    p.results = [p.insert(piece, whole, window((1, 31), (2, 72)))]
    # The input of the first piece is overwritten before the pieces are joined.
    p, x, y, z = start((40, 80), (40, 80), (10, 80))
    source = p.concat([x, y], 0)
    piece = p.subtract(source, p.argument((80, 80)))
    p.results = [p.concat([piece, p.insert(z, source, window((5, 15), (0, 80)))], 1)]
    # A fill is read before a block of it is overwritten.
    p, x, y = start((30, 70), (40, 80))
    ones = p.fill((40, 80), "f32", 1)
    p.results = [p.concat([ones, y], 0), p.insert(x, ones, window((1, 31), (2, 72)))]
    return programs


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", CPUS)
@DYNAMIC
def test_idioms(compiler, passes, is_dynamic, rng):
    check_on_cpu(compiler, passes, write_idioms(rng, is_dynamic))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("target", DEVICES)
@DYNAMIC
def test_idioms_on_a_device(target, is_dynamic, rng):
    check_on_device(target, write_idioms(rng, is_dynamic))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [*CPUS, pytest.param(pipelines.GPU, id="gpu")])
@pytest.mark.parametrize("element", ELEMENTS)
@DYNAMIC
def test_random_programs(compiler, passes, element, is_dynamic, rng):
    count = 2 if is_dynamic else 8
    check_on_cpu(compiler, passes, [draw_program(rng, element, is_dynamic) for _ in range(count)])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("target", DEVICES)
@pytest.mark.parametrize("element", ELEMENTS)
@DYNAMIC
def test_random_programs_on_a_device(target, element, is_dynamic, rng):
    check_on_device(target, [draw_program(rng, element, is_dynamic) for _ in range(2)])
