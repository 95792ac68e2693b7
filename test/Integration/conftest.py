import ctypes
import itertools
import zlib
from pathlib import Path

import numpy as np
import pytest

from red_harness import Library, Toolchain

TRACKING = [
    Path(__file__).with_name("tracked_malloc.c"),
    "-Wl,--wrap=malloc,--wrap=calloc,--wrap=free",
]


class TrackedLibrary(Library):
    def __init__(self, path):
        super().__init__(path, free="__wrap_free")

    def counter(self, name):
        return ctypes.c_int64.in_dll(self.handle, name)


class Compiler:
    """Builds batches of kernels, and at the end checks how they treated the heap."""

    def __init__(self, folder):
        self.toolchain = Toolchain.find()
        self.paths = (folder / f"lib{number}.so" for number in itertools.count())
        self.libraries = []

    def module(self, source, passes=("--red-to-cpu",)):
        path = next(self.paths)
        self.toolchain.build(source, path, passes, TRACKING)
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


@pytest.fixture
def compiler(tmp_path):
    compiler = Compiler(tmp_path)
    yield compiler
    compiler.check_heaps()


@pytest.fixture
def rng(request, seed):
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])
