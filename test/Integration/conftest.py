import ctypes
import itertools
import re
import subprocess
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from red_harness import Library, Toolchain

HERE = Path(__file__).parent


def read_kernel_passes():
    """The LLVM passes with which the JIT optimizes kernels. They take a third of -O3's time."""
    source = (HERE.parents[1] / "lib/Driver/CodeGen.cpp").read_text()
    return "".join(re.findall(r'"(.*)"', re.search(r"kKernelPasses =[^;]*", source)[0]))


class TrackedLibrary(Library):
    def __init__(self, path):
        super().__init__(path, free="__wrap_free")

    def counter(self, name):
        return ctypes.c_int64.in_dll(self.handle, name)


class Compiler:
    """Builds batches of kernels, and at the end checks how they treated the heap."""

    def __init__(self, folder, toolchain, heap_tracking):
        self.toolchain, self.heap_tracking = toolchain, heap_tracking
        self.paths = (folder / f"lib{number}.so" for number in itertools.count())
        self.libraries = []

    def module(self, source, passes=("--red-to-cpu",)):
        path = next(self.paths)
        self.toolchain.build(source, path, passes, self.heap_tracking)
        self.libraries.append(TrackedLibrary(path))
        return self.libraries[-1]

    def reductions(self, reductions, passes=("--red-to-cpu",)):
        source = "".join(each.function(f"f{i}") for i, each in enumerate(reductions))
        library = self.module(source, passes)
        library.counter("unusedTail").value = 64
        return [library.reduction(f"f{i}", each) for i, each in enumerate(reductions)]

    def check_heaps(self):
        for library in self.libraries:
            assert library.counter("overruns").value == 0
            assert library.counter("liveBytes").value == 0


@pytest.fixture(scope="session")
def heap_tracking(tmp_path_factory):
    """What a library is linked with, to have its allocations counted and checked."""
    code = tmp_path_factory.mktemp("tracking") / "tracked_malloc.o"
    flags = ["-c", "-fPIC", HERE / "tracked_malloc.c", "-o", code]
    subprocess.run([Toolchain.find().c_compiler, *flags], check=True)
    return [code, "-Wl,--wrap=malloc,--wrap=calloc,--wrap=free"]


@pytest.fixture(scope="session")
def toolchain(pytestconfig):
    """Users get the JIT's passes for a kernel, and -O3 for a module. Each run tries one of them."""
    passes = "" if pytestconfig.getoption("exhaustive") else read_kernel_passes()
    return replace(Toolchain.find(), llvm_passes=passes)


@pytest.fixture
def compiler(tmp_path, toolchain, heap_tracking):
    compiler = Compiler(tmp_path, toolchain, heap_tracking)
    yield compiler
    compiler.check_heaps()


@pytest.fixture
def rng(request, seed):
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])
