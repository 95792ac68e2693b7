"""Compiles modules for AArch64, and runs them with `red`'s runtime under qemu-user."""

import functools
import io
import itertools
import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from guarded import span
from red_harness import DTYPES, Toolchain

ROOT = Path(__file__).parents[2]
CXX, QEMU = "aarch64-linux-gnu-g++", "qemu-aarch64"
SYSROOT = "/usr/aarch64-linux-gnu"
IS_INSTALLED = bool(shutil.which(CXX) and shutil.which(QEMU))


def _words(*numbers):
    return np.array(numbers, np.int64).tobytes()


def _pack(array):
    strides = [stride // array.itemsize for stride in array.strides]
    lowest = array[(..., *(slice(None, None, -1 if stride < 0 else 1) for stride in strides))]
    raw = lowest.view(f"u{array.itemsize}")
    buffer = np.lib.stride_tricks.as_strided(raw, [span(array.shape, strides)], [array.itemsize])
    offset = (array.ctypes.data - lowest.ctypes.data) // array.itemsize
    return _words(array.ndim, buffer.nbytes, offset, *array.shape, *strides) + buffer.tobytes()


class Machine:
    def __init__(self, folder):
        self.paths = (folder / f"lib{number}.so" for number in itertools.count())
        self.host = folder / "host"
        sources = sorted((ROOT / "lib/Runtime").rglob("*.cpp"))
        flags = ["-std=c++17", "-pthread", "-rdynamic", f"-I{ROOT}/include", f"-I{ROOT}/lib"]
        main = ["-xc", Path(__file__).with_name("aarch64_host.c"), "-w"]
        subprocess.run([CXX, *flags, *sources, *main, "-o", self.host], check=True)

    def load(self, source, results):
        """The functions f0, f1 and so on. `results` has the types and ranks of each one's."""
        library = next(self.paths)
        passes = ["--red-tile-cpu=cpu=neoverse-n1 grain=4096", "--red-to-cpu=threads=3"]
        library.with_suffix(".o").write_bytes(Toolchain.find().compile(source, passes))
        subprocess.run([CXX, "-shared", library.with_suffix(".o"), "-o", library], check=True)
        return [functools.partial(self._call, library, *each) for each in enumerate(results)]

    def _call(self, library, number, results, *arrays):
        request = _words(len(arrays)) + b"".join(map(_pack, arrays)) + _words(len(results))
        request += b"".join(_words(rank, DTYPES[dtype].itemsize) for dtype, rank in results)
        command = [QEMU, self.host, library, f"_mlir_ciface_f{number}"]
        environment = {**os.environ, "QEMU_LD_PREFIX": SYSROOT, "LD_PRELOAD": ""}
        reply = io.BytesIO(subprocess.check_output(command, input=request, env=environment))

        def read(dtype, shape):
            return np.frombuffer(reply.read(math.prod(shape) * dtype.itemsize), dtype).reshape(
                shape
            )

        return [read(DTYPES[dtype], read(DTYPES["i64"], [rank])) for dtype, rank in results]
