import platform
import subprocess
from pathlib import Path

import pytest

from bench.support.toolchain import find_cuda
from red_harness import Toolchain

HERE = Path(__file__).parent
HEADER = find_cuda("include/cuda.h", f"targets/{platform.machine()}-linux/include/cuda.h")


@pytest.mark.skipif(not HEADER, reason="needs cuda.h")
def test_declarations_agree_with_the_toolkit():
    flags = ["-std=c++17", "-fsyntax-only", f"-I{HEADER.parent}", f"-I{HERE.parents[1] / 'lib'}"]
    command = [Toolchain.find().c_compiler, *flags, "-xc++", HERE / "driver_header.cpp.in"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_runtime_links_neither_llvm_nor_cuda():
    linked = subprocess.check_output(["ldd", Toolchain.find().runtime], text=True)
    assert "libc.so" in linked
    assert not any(name in linked for name in ("libLLVM", "libMLIR", "libomp", "libcuda"))
