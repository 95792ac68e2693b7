"""A staged kernel reads its input once, alone or in a crew of blocks, to the CPU's bits."""

import re

import ml_dtypes
import numpy as np
import pytest

import pipelines
import red
from bench.gpu.reads import count_reads_of, report_loads

BF16 = ml_dtypes.bfloat16


def draw(shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def layer_norm(x, **where):
    weight = draw((x.shape[1], *[1] * (x.ndim - 2)), x.dtype)
    return red.layer_norm(x, weight, weight + 1, axis=1, **where)


def softmax(x, **where):
    return red.softmax(x, axis=1, **where)


def cross_entropy(x, **where):
    return red.cross_entropy(x, np.arange(len(x)) * 997 % x.shape[1], **where)


def group_norm(x, **where):
    return red.layer_norm(x, draw((x.shape[1], 1)), axis=(1, 2), **where)


def emulate(function, x):
    """Checks the bits, and gives the names of the kernels and how often they have read `x`."""
    found = []
    report = report_loads(lambda: found.append(function(x, target="emulator")))
    assert found[0].tobytes() == function(x).tobytes()
    return re.findall(r"launch kernel=(\S+)", report), count_reads_of(x.nbytes, report)


@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (softmax, (70, 5), np.float32),
        (softmax, (3, 16384), np.float32),
        (softmax, (3, 4099), BF16),
        (softmax, (5, 1058), np.float64),
        (softmax, (2, 21, 70), np.float32),
        (softmax, (1, 200, 260), np.float16),
        (layer_norm, (9, 768), np.float32),
        (layer_norm, (3, 5120), BF16),
        (group_norm, (3, 6, 100), np.float32),
        (cross_entropy, (5, 1000), np.float32),
    ],
)
def test_a_block_reads_its_slices_once(function, shape, dtype):
    (kernel,), reads = emulate(function, draw(shape, dtype))
    assert not kernel.endswith("crews")
    assert reads == 1


@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (softmax, (2, 128_256), np.float32),
        (softmax, (1, 600, 260), np.float32),
        (layer_norm, (2, 16_385), np.float64),
        (cross_entropy, (3, 32_000), BF16),
    ],
)
def test_a_crew_reads_long_slices_once(function, shape, dtype):
    (kernel,), reads = emulate(function, draw(shape, dtype))
    assert kernel.endswith("crews")
    assert reads == 1


@red.fuse
def total_and_terms(x):
    terms = x * x + 1
    return red.sum(terms, axis=1), terms


def total_beside_terms(x, **where):
    """No later step needs the total, so only an empty reply keeps a block from running ahead."""
    return np.column_stack(total_and_terms(x, **where))


@pytest.mark.parametrize("function", [softmax, cross_entropy, total_beside_terms])
def test_one_crew_takes_row_after_row_in_any_order(function, monkeypatch):
    monkeypatch.setenv("RED_EMULATOR_MULTIPROCESSORS", "2")
    x = draw((4, 33_000))
    # Equal rows put equal messages into the same mailboxes.
    x[1] = x[0]
    for seed in range(3):
        monkeypatch.setenv("RED_EMULATOR_SEED", str(seed))
        assert emulate(function, x)[1] == 1


@pytest.mark.parametrize(
    ("variable", "value"),
    [("RED_EMULATOR_MULTIPROCESSORS", "1"), ("RED_EMULATOR_FAIL", "cuLaunchCooperativeKernel:720")],
)
def test_without_room_for_a_crew_each_step_is_a_launch(variable, value, monkeypatch):
    monkeypatch.setenv(variable, value)
    kernels, reads = emulate(softmax, draw((2, 40_960)))
    assert len(kernels) == 3
    assert reads == pytest.approx(3, rel=0.2)


def test_another_failure_of_a_crew_s_launch_is_an_error(monkeypatch):
    monkeypatch.setenv("RED_EMULATOR_FAIL", "cuLaunchCooperativeKernel:719")
    with pytest.raises(RuntimeError, match="cuLaunchCooperativeKernel failed"):
        softmax(draw((2, 40_960)), target="emulator")


def test_a_crew_rescues_a_row_whose_squares_overflow():
    x = draw((2, 20_000))
    x[1] *= 1e30
    emulate(layer_norm, x)
    assert np.isfinite(layer_norm(x)).all()


@pytest.mark.parametrize("dtype", [BF16, np.float32])
def test_a_gradient_reads_both_of_its_large_inputs_once(dtype):
    """In `bf16` a thread keeps only the inputs, since what it makes of them is twice as wide."""
    x, dy, weight = draw((3, 4096), dtype), draw((4096, 3), dtype).T.copy(), draw(4096, dtype)

    @red.fuse
    def pull_back(x, dy, weight):
        unit, g = x.astype(np.float32) * 0.5, dy.astype(np.float32) * weight
        return (g - unit * red.mean(g * unit, axis=1, keepdims=True)).astype(dtype)

    assert emulate(lambda x, **where: pull_back(x, dy, weight, **where), x)[1] == 2


def test_spare_threads_divide_by_no_zero():
    quotients = red.fuse(lambda x, y: (x - red.min(x, axis=1, keepdims=True)) // y)
    x = np.arange(3 * 70, dtype=np.int32).reshape(3, 70)
    found = quotients(x, x % 7 + 1, target="emulator")
    np.testing.assert_array_equal(found, (x - x[:, :1]) // (x % 7 + 1))


def test_overlapping_windows_are_written_in_their_places():
    """The reductions walk the last two axes as one, inside the first. The weights part them."""
    x = np.lib.stride_tricks.as_strided(draw((900,)), (2, 3, 4, 10), (1600, 80, 40, 4))
    w = draw((4, 1))
    found, expected = (red.layer_norm(x, w, axis=(1, 2, 3), target=t) for t in ("emulator", "cpu"))
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("passes", [pipelines.GPU, pipelines.GPU_FORCED])
def test_one_module_takes_any_length(compiler, passes):
    source = """func.func @f(%x: tensor<2x?xf32>) -> tensor<2x?xf32>
        attributes {llvm.emit_c_interface} {
      %y = red.softmax %x axis = 1 : tensor<2x?xf32> -> tensor<2x?xf32>
      return %y : tensor<2x?xf32>
    }"""
    kernel = compiler.module(source, passes).function("f", "f32", 2)
    for length in (1, 60, 4096, 9001, 20_000):
        x = draw((2, length))
        assert kernel(x).tobytes() == softmax(x).tobytes()
