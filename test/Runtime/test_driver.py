import platform
import subprocess
from pathlib import Path

import pytest

from bench.support.toolchain import find_cuda
from red_harness import Toolchain

HERE = Path(__file__).parent
HEADER = find_cuda("include/cuda.h", f"targets/{platform.machine()}-linux/include/cuda.h")


def check_declarations(source, *flags):
    folders = [f"-I{HERE.parents[1] / name}" for name in ("lib", "include")]
    command = [Toolchain.find().c_compiler, "-std=c++17", "-fsyntax-only", *folders, *flags]
    done = subprocess.run(
        [*command, "-xc++", HERE / source], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not HEADER, reason="needs cuda.h")
def test_declarations_agree_with_the_toolkit():
    check_declarations("driver_header.cpp.in", f"-I{HEADER.parent}")


@pytest.mark.skipif(not Path("/usr/include/CL/cl.h").exists(), reason="needs CL/cl.h")
def test_declarations_agree_with_opencl():
    check_declarations("opencl_header.cpp.in")


def test_declarations_agree_with_xla():
    import jax.ffi

    folders = jax.ffi.include_dir(), HERE.parents[1] / "python/native"
    check_declarations("xla_header.cpp.in", *(f"-I{each}" for each in folders), "-fpermissive")


def test_the_runtime_links_neither_llvm_nor_a_driver():
    linked = subprocess.check_output(["ldd", Toolchain.find().runtime], text=True)
    assert "libc.so" in linked
    assert not any(name in linked for name in ("libLLVM", "libMLIR", "libomp", "libcuda", "OpenCL"))
