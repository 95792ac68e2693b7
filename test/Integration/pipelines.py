"""The ways to compile a reduction that the tests cover."""

import platform
from pathlib import Path

import pytest


def tiled(options, threads=0):
    return (f"--red-tile-cpu={options}", f"--red-to-cpu=threads={threads}")


def _needs(*flags):
    cpu = Path("/proc/cpuinfo")
    has_all = cpu.exists() and set(flags) <= set(cpu.read_text().split())
    return pytest.mark.skipif(
        platform.machine() != "x86_64" or not has_all, reason=f"needs {', '.join(flags)}"
    )


CPU = ("--red-to-cpu",)
LOOPS = ("--red-to-loops",)
# Tasks of one byte, so that small inputs are cut up as large ones would be.
SPLIT = tiled("grain=1", threads=3)

SSE2 = pytest.param(("--red-to-cpu=cpu=x86-64 threads=1",), id="sse2", marks=_needs("sse2"))
AVX2 = pytest.param(("--red-to-cpu=cpu=x86-64-v3",), id="avx2", marks=_needs("avx2", "fma"))

GPU = ("--red-to-nvvm=emulate",)
# Small blocks and grids, and 64-bit indices: what only huge inputs would get.
GPU_FORCED = ("--red-tile-gpu=max-warps=2 max-blocks=3 wide-indices", *GPU)

OPENCL = ("--red-to-opencl",)

CPUS = [pytest.param(CPU, id="cpu"), pytest.param(LOOPS, id="loops")]
DEVICES = [*CPUS, pytest.param(GPU, id="gpu")]
BASIC = [*DEVICES, pytest.param(SPLIT, id="split")]
ALL = [
    *BASIC,
    SSE2,
    AVX2,
    # Any CPU runs the schedule of a wider one, since LLVM splits the vectors.
    pytest.param(tiled("vector-bits=512 grain=4096"), id="512-bit"),
    pytest.param(GPU_FORCED, id="gpu-forced"),
]
