"""What can be shown of the benchmark's speed without a GPU."""

import math
import re
import subprocess

import numpy as np
import pytest

import generate
import pipelines
from bench.cases import read_cases
from bench.support.toolchain import find_cuda
from red_harness import DTYPES, Reduction, Toolchain

SECTOR_BYTES = 32
H100_MULTIPROCESSORS = 132
CASES = read_cases()
# Their rows start at any multiple of 4 bytes, so neighbouring loads of a warp share sectors.
UNALIGNED = ("vocab-logsumexp", "pool-nchw")


def source_of(reductions):
    return "".join(each.function(f"f{i}") for i, each in enumerate(reductions))


def extract_ptx(lowered):
    def unescape(text):
        return re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), text).rstrip("\0")

    return [unescape(text) for text in re.findall(r'\.ptx\("(.*?)"\)', lowered)]


def test_sectors_are_used_and_the_input_is_read_once(compiler, monkeypatch, capfd, share):
    cases = [case.scaled_down(600_000) for case in share(CASES, one_in=4)]
    kernels = compiler.reductions([case.reduction() for case in cases], pipelines.GPU)
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    for case, kernel in zip(cases, kernels, strict=True):
        x = case.data()
        assert case.agrees(kernel(x).astype(case.reference().dtype), case.reference()), case.name
        launches = re.findall(r"launch kernel=\S+ (.*)", capfd.readouterr().err)
        counts = [dict(re.findall(r"(\w+)=(\d+)", launch)) for launch in launches]

        def total(key, counts=counts):
            return sum(int(each[key]) for each in counts)

        # A warp finds a sector that it has just loaded in L1. All that is fetched counts
        # against the input here: partial states, and whatever two warps both load.
        assert x.nbytes <= total("warp_bytes")
        assert x.nbytes >= 0.9 * total("warp_sectors") * SECTOR_BYTES, case.name
        # And with no cache at all:
        share = int(counts[0]["load_bytes"]) / (int(counts[0]["load_sectors"]) * SECTOR_BYTES)
        assert share >= (0.6 if case.name in UNALIGNED else 0.9), case.name


@pytest.mark.sampled(8)
@pytest.mark.parametrize("case", [case for case in CASES if case.is_large], ids=lambda c: c.name)
def test_a_large_case_fills_the_device(case):
    tools, source = Toolchain.find(), case.reduction().function("f")
    launches = tools.optimize(source, ["--convert-red-to-gpu"])
    grids = re.findall(r"gpu.launch_func +\S+_x\d+ blocks in \(%c(\d+)", launches)
    assert grids
    assert all(int(blocks) >= 2 * H100_MULTIPROCESSORS for blocks in grids)

    # The loads of the kernel for an aligned input that stand in one basic block.
    (ptx,) = extract_ptx(tools.optimize(source, ["--red-to-nvvm=chip=sm_90"]))
    kernel = ptx.split(".entry")[1]
    in_flight = [
        sum(
            int(lanes or 1) * int(bits) // 8
            for lanes, bits in re.findall(r"ld\.global(?:\.nc)?(?:\.v(\d))?\.\w(\d+)", block)
        )
        for block in re.split(r"\$L__BB\w+:|\bbra\b", kernel)
    ]
    assert max(in_flight) >= 32
    per_slice = math.prod(case.shape[axis] for axis in case.axes) * DTYPES[case.dtype].itemsize
    if per_slice % 16 == 0:
        assert re.search(r"ld\.global(\.nc)?\.(v4\.b32|v2\.b64)", kernel)


@pytest.mark.skipif(not find_cuda("bin/ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    "chip",
    ["sm_90", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("sm_80", "sm_100"))],
)
def test_kernels_spill_at_most_a_few_bytes(tmp_path, share, chip):
    # The dynamic ones have the largest states, and a kernel for every bucket.
    dynamic = [
        Reduction("var", "i8", (None,) * 3, (1,), "f16", acc="f64", ignore_nan=True),
        Reduction("logsumexp", "f64", (None,) * 3, (0, 2)),
        Reduction("argmin", "u8", (None,) * 3, (1,)),
    ]
    rng = np.random.default_rng(int(chip[3:]))
    others = [generate.random_static(rng, kind) for kind in generate.KINDS * 2]
    others.append(Reduction("l1", "i8", (9, 31)))
    cases, dynamic = share(CASES, one_in=6), share(dynamic, one_in=3)
    source = source_of([case.reduction() for case in cases] + dynamic + share(others, one_in=4))
    modules = extract_ptx(Toolchain.find().optimize(source, [f"--red-to-nvvm=chip={chip}"]))
    assert len(modules) >= len(cases) + len(dynamic)
    for ptx in modules:
        assert not re.search(r"\.local|approx|\.ftz|atom\.(?!global\.add\.u32)|\bcall\b", ptx)
        (tmp_path / "k.ptx").write_text(ptx)
        command = [find_cuda("bin/ptxas"), "-v", f"-arch={chip}", "k.ptx"]
        log = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
        usage = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", log)
        assert usage
        assert max(map(int, usage)) <= 32, log


@pytest.mark.skipif(not find_cuda("bin/ptxas"), reason="needs ptxas")
def test_cubins_are_repeatable_and_libdevice_is_linked():
    source = """func.func @f(%x: tensor<100xf32>) -> tensor<f32> {
      %exp = math.exp %x : tensor<100xf32>
      %0 = red.reduce l2 %exp : tensor<100xf32> -> tensor<f32>
      return %0 : tensor<f32>
    }"""
    tools, passes = Toolchain.find(), ["--red-to-nvvm=format=cubin chip=sm_90 memory=device"]
    lowered = tools.optimize(source, passes)
    assert r'.cubin("\7FELF' in lowered
    assert lowered == tools.optimize(source, passes)
    ptx = "".join(extract_ptx(tools.optimize(source, ["--red-to-nvvm=memory=device"])))
    assert "sqrt.rn.f32" in ptx
    assert ".extern" not in ptx
