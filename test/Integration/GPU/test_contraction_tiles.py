"""How a GPU shares out a contraction. test_contractions.py compares it with the order's model."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from test_efficiency import H100_MULTIPROCESSORS, SECTOR_BYTES, extract_ptx

import pipelines
import red
from bench.support.toolchain import find_cuda
from contraction_cases import FORMULAS, LAYOUTS
from red_harness import Toolchain


def count_loads(compiler, monkeypatch, capfd, case, rng):
    """The bytes that the warps load, those of the sectors that they touch, and the operands'."""
    library, arrays = compiler.module(case.function("f"), pipelines.GPU), case.draw(rng)
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    case.check(library, "f", arrays)
    report = capfd.readouterr().err
    used, sectors = (
        sum(map(int, re.findall(rf"load_{key}=(\d+)", report))) for key in ("bytes", "sectors")
    )
    return used, sectors * SECTOR_BYTES, [each.nbytes for each in arrays]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("layout", ["matmul", "linear", "gram", "transposed-result"])
def test_an_element_is_loaded_once_for_each_tile(
    compiler, monkeypatch, capfd, rng, layout, is_dynamic
):
    case = replace(LAYOUTS[layout].but(m=128, n=128, k=64), is_dynamic=is_dynamic)
    used, fetched, (a, b, start) = count_loads(compiler, monkeypatch, capfd, case, rng)
    assert used == fetched == 2 * a + 2 * b + start


@pytest.mark.sampled(3)
@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("layout", ["matmul", "linear"])
@pytest.mark.parametrize(("m", "n"), [(1, 64), (64, 1), (4, 64)])
def test_a_matrix_beside_few_rows_is_read_once(
    compiler, monkeypatch, capfd, rng, layout, m, n, is_dynamic
):
    case = replace(LAYOUTS[layout].but(m=m, n=n, k=1024), is_dynamic=is_dynamic)
    _, fetched, (a, b, _) = count_loads(compiler, monkeypatch, capfd, case, rng)
    # Each tile of 32 columns also loads up to four rows.
    assert max(a, b) <= fetched <= 1.3 * max(a, b)


def test_a_depthwise_convolution_loads_whole_sectors(compiler, monkeypatch, capfd, rng):
    case = LAYOUTS["depthwise-nhwc"].but(f=32)
    # The channels are the slowest loop, but the fastest in memory.
    case = replace(case, extents={"f": 32} | case.extents)
    used, fetched, _ = count_loads(compiler, monkeypatch, capfd, case, rng)
    assert used == fetched > 0


@pytest.mark.parametrize("extents", [(1, 1, 10**6), (40, 40, 10**6), (1, 4096, 4096)])
def test_few_results_of_long_slices_fill_the_device(extents):
    case = LAYOUTS["linear"].but(**dict(zip("mnk", extents, strict=True)))
    passes = ["--convert-linalg-to-red=contractions", "--convert-red-to-gpu"]
    launches = Toolchain.find().optimize(case.function("f"), passes)
    (blocks,) = re.findall(r"gpu.launch_func +\S+_tiles\w+ blocks in \(%c(\d+)", launches)
    assert int(blocks) >= 2 * H100_MULTIPROCESSORS


@pytest.mark.sampled(1)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_parts_of_several_leaves(compiler, rng, is_dynamic):
    """The first has 301 parts, which merge in three launches. The second has only one."""
    cases = [
        LAYOUTS["linear"].but(m=1, n=1, k=600 * 1024 + 5),
        LAYOUTS["batch"].but(b=528, m=2, n=2, k=2049),
    ]
    # With dynamic extents these would have far more threads to emulate.
    cases = [replace(cases[0], is_dynamic=True).but(k=20_000)] if is_dynamic else cases
    source = "".join(case.function(f"f{i}") for i, case in enumerate(cases))
    libraries = [compiler.module(source, each) for each in (pipelines.GPU, pipelines.CPU)]
    for i, case in enumerate(cases):
        arrays = case.draw(rng)
        found, expected = (x.function(f"f{i}", "f32", arrays[2].ndim)(*arrays) for x in libraries)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("kind", ["argmin", "var", "logsumexp", "nanmean", "prod", "l2"])
def test_any_combiner_through_the_jit(monkeypatch, capfd, rng, kind):
    fused = red.fuse(lambda x, y: getattr(red, kind)(1 + (x - y) / 64, axis=-1))
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    for m, n, k in [(70, 20, 70), (3, 40, 1100), (40, 2, 200)]:
        x, y = (rng.standard_normal(shape, np.float32) for shape in [(m, 1, k), (1, n, k)])
        np.testing.assert_array_equal(fused(x, y, target="emulator"), fused(x, y))
        assert "_tiles_" in capfd.readouterr().err


def test_views_whose_strides_only_the_call_knows(rng):
    fused = red.fuse(lambda x, y: red.sum(x * y, axis=-1))
    whole = rng.standard_normal((1000, 1000), np.float32)
    for rows in (70, 3):
        for view in (whole[::5, ::-7], whole[::-6, ::5].T):
            x, y = view[:rows, None, :140], view[None, -40:, :140]
            np.testing.assert_array_equal(fused(x, y, target="emulator"), fused(x, y))


@pytest.mark.skipif(not find_cuda("bin/ptxas"), reason="needs ptxas")
def test_tiles_assemble_without_spills(tmp_path, share):
    linear = LAYOUTS["linear"].but(m=4096, n=4096, k=4096)
    cases = [
        linear,
        linear.but(m=1),
        replace(linear, formula=FORMULAS["f64"], is_dynamic=True),
        replace(LAYOUTS["nchw"].but(f=64, c=64, y=56, x=56), formula=FORMULAS["f16"]),
    ]
    source = "".join(case.function(f"f{i}") for i, case in enumerate(share(cases, one_in=2)))
    modules = extract_ptx(Toolchain.find().optimize(source, ["--red-to-nvvm=chip=sm_90"]))
    assert any("_tiles_" in ptx for ptx in modules)
    for ptx in modules:
        (tmp_path / "k.ptx").write_text(ptx)
        command = [find_cuda("bin/ptxas"), "-v", "-arch=sm_90", "k.ptx"]
        log = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
        assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log
        # With a larger stack than this, the driver would have to reserve more memory.
        assert max(map(int, re.findall(r"(\d+) bytes stack frame", log))) <= 1024, log
