"""The C wrappers in the output of `red-opt` work in the default floating-point mode."""

import ctypes
import os
import re

import numpy as np
import pytest

from red_harness import Reduction, Toolchain

SUM = Reduction("sum", "f32", (None, None), (1,))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="has the constants of x86")
@pytest.mark.parametrize("rows", [2, 64])
def test_subnormals_survive_a_caller_that_flushes_them(compiler, rows):
    (kernel,) = compiler.reductions([SUM])
    tiny = np.full((rows, 8192), 3, np.uint32).view(np.float32)
    libm, mxcsr, flushing = ctypes.CDLL("libm.so.6"), 7, 0x1F80 | 0x8040
    default, mode = ((ctypes.c_uint32 * 8)() for _ in range(2))
    libm.fegetenv(default)
    libm.fegetenv(mode)
    mode[mxcsr] = flushing
    libm.fesetenv(mode)
    try:
        result = kernel(tiny)
        libm.fegetenv(mode)
    finally:
        libm.fesetenv(default)
    assert result.view(np.uint32).tolist() == [3 * 8192] * rows
    assert mode[mxcsr] >> 6 == flushing >> 6


def test_aarch64_switches_around_the_call():
    assembly = Toolchain.find().compile(SUM.function("f"), ["--red-to-cpu=cpu=neoverse-n1"], "asm")
    order = rb"_mlir_ciface_f:.*mrs\s+\w+, FPCR.*msr\s+FPCR.*bl\s+f\n.*msr\s+FPCR"
    assert re.search(order, assembly, re.S)
