"""`memory=device`: alignment, streams, leftover ops and offsets beyond 32 bits."""

import re
from dataclasses import replace

import numpy as np
import pytest

import oracle
from generate import dense_strides
from red_harness import DTYPES, Reduction, Toolchain
from red_harness.device import Device, describe

PIPELINE = "--red-to-nvvm=emulate memory=device"
# (outer, reduced, inner) for each kind of kernel, and for each stage of merging.
LAYOUTS = [
    *[(37, reduced, 1) for reduced in (3, 4, 16, 49, 256, 1000)],
    *[(3, 3000, 1), (2, 20001, 1), (1, 300_000, 1)],
    *[(5, 3, 64), (2, 21, 101), (2, 300, 132), (1, 9001, 3), (3, 1024, 4)],
]


def build(path, source, tiling=None):
    Toolchain.find().build(
        source, path, [*([f"--red-tile-gpu={tiling}"] if tiling else []), PIPELINE]
    )
    return Device(path)


def run(device, name, x, rank=2, dtype="f32", gap=0):
    result = device.run_on_copy(
        name,
        rank,
        DTYPES[dtype].itemsize,
        x.tobytes(),
        0,
        x.shape,
        dense_strides(x.shape),
        gap * x.itemsize,
    )
    return np.frombuffer(result, DTYPES[dtype])


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("kind", "dtype"), [("sum", "f32"), ("var", "f16"), ("logsumexp", "f64")])
def test_bits_depend_on_the_slice_alone(tmp_path, monkeypatch, kind, dtype):
    result = "f64" if dtype == "f64" else "f32"
    general = Reduction(kind, dtype, (None,) * 3, (1,), result)
    statics = "".join(replace(general, shape=s).function(f"f{i}") for i, s in enumerate(LAYOUTS))
    device = build(tmp_path / "default.so", general.function("f") + statics)
    forced = build(
        tmp_path / "forced.so", statics, "max-warps=1 max-blocks=2 max-load-width=2 wide-indices"
    )
    for i, shape in enumerate(LAYOUTS):
        x = np.random.default_rng(i).normal(size=shape).astype(DTYPES[dtype])
        whole = run(device, "f", x, dtype=result)
        oracle.check(general, x, whole.reshape(shape[::2]))
        monkeypatch.setenv("RED_EMULATOR_SEED", str(i + 1))
        for where, name, gap in [
            (device, "f", 1),
            (device, f"f{i}", 0),
            (device, f"f{i}", 3),
            (forced, f"f{i}", 0),
        ]:
            assert run(where, name, x, dtype=result, gap=gap).tobytes() == whole.tobytes(), (
                shape,
                name,
                gap,
            )
        assert run(device, "f", x[-1:], dtype=result).tobytes() == whole[-shape[2] :].tobytes()


def test_wide_loads_are_used_only_where_aligned(tmp_path, monkeypatch, capfd):
    device = build(tmp_path / "f.so", Reduction("sum", "f32", (64, 256), (1,)).function("f"))
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    for gap, kernel in [(0, "rows_x4"), (1, "rows_x1"), (4, "rows_x4")]:
        assert (run(device, "f", np.ones((64, 256), np.float32), 1, gap=gap) == 256).all()
        assert kernel in capfd.readouterr().err


def test_all_work_is_on_the_callers_stream_and_nothing_waits(tmp_path, monkeypatch, capfd):
    device = build(tmp_path / "f.so", Reduction("sum", "f32", (20_000,)).function("f"))
    address = device.allocate(80_000)
    call = device.bind("f", 0, describe(address, [20_000], [1]))
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    for stream in (11, 22):
        device.set_stream(stream)
        # The first call on a stream also sets up its counters.
        call()
        device.wait()
        capfd.readouterr()
        call()
        # The result and the workspace; a stream-ordered pool makes their reuse safe.
        calls = ["cuMemAllocFromPoolAsync"] * 2 + ["cuLaunchKernel"] + ["cuMemFreeAsync"] * 2
        assert re.findall(r"call (\w+) stream=(\d+)", capfd.readouterr().err) == [
            (c, str(stream)) for c in calls
        ]
        device.wait()
    device.set_stream(0)
    device.free(address)


def test_elementwise_ops_fills_and_copies_become_kernels(tmp_path):
    source = """
    !x = tensor<?x5xf32>
    func.func @f(%x: !x) -> tensor<7xf32> attributes {llvm.emit_c_interface} {
      %exp = math.exp %x : !x
      %sums = red.reduce sum %exp axis = 0 : !x -> tensor<5xf32>
      %weights = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<5xf32>
      %scaled = arith.mulf %sums, %weights : tensor<5xf32>
      %nine = arith.constant 9.0 : f32
      %empty = tensor.empty() : tensor<7xf32>
      %nines = linalg.fill ins(%nine : f32) outs(%empty : tensor<7xf32>) -> tensor<7xf32>
      %y = tensor.insert_slice %scaled into %nines[1] [5] [1] : tensor<5xf32> into tensor<7xf32>
      return %y : tensor<7xf32>
    }"""
    x = np.random.default_rng(0).random((300, 5), np.float32)
    expected = [9, *(np.exp(x.astype(float)).sum(axis=0) * [1, 2, 3, 4, 5]), 9]
    np.testing.assert_allclose(run(build(tmp_path / "f.so", source), "f", x, 1), expected, 1e-6)


def test_offsets_beyond_32_bits(tmp_path):
    stride = 2**30 + 16
    cases = [
        Reduction("argmax", "i8", (3, 64), axes, strides=(stride, 1)) for axes in [(0,), (1,), None]
    ]
    device = build(tmp_path / "f.so", "".join(c.function(f"f{i}") for i, c in enumerate(cases)))
    x = np.random.default_rng(0).integers(-100, 100, (3, 64), np.int8)
    x[2, 5] = 101
    address = device.allocate(2 * stride + 64)
    for number, row in enumerate(x):
        device.write(address + number * stride, row.tobytes())
    for i, case in enumerate(cases):
        shape = case.result_shape(x.shape)
        result = device.run(f"f{i}", len(shape), 8, describe(address, x.shape, [stride, 1]))
        oracle.check(case, x, np.frombuffer(result, np.int64).reshape(shape))
    device.free(address)
