"""The meaning of a module: stock mlir-opt's scalar loops, with no canonicalization."""

import ctypes
from dataclasses import replace

from red_harness import Library

# Each write goes to a copy, so that no analysis can be wrong. Nothing is ever freed.
PASSES = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries copy-before-write"
    " function-boundary-type-conversion=identity-layout-map",
    "--convert-linalg-to-loops",
    "--convert-vector-to-scf",
    "--arith-expand=include-f8e8m0",
    "--convert-math-to-funcs",
    "--convert-math-to-llvm=approximate-log1p=false",
    "--convert-math-to-libm",
    "--memref-expand",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    # The first leaves some constants of its own making.
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def runner_library(toolchain):
    """It has `memrefCopy`, which upstream calls for a strided copy."""
    folder = toolchain.llvm_tools.parent / "lib"
    return [folder / "libmlir_c_runner_utils.so", f"-Wl,-rpath,{folder}"]


class LeakingLibrary(Library):
    """For code whose results may be arguments, constants or one another."""

    def __init__(self, path):
        self.handle = ctypes.CDLL(str(path))
        self._free = lambda address: None


def build(toolchain, source, path):
    mlir_opt = toolchain.llvm_tools / "mlir-opt"
    stock = replace(toolchain, red_opt=mlir_opt, optimization="-O0", llvm_passes="")
    stock.build(source, path, PASSES, runner_library(toolchain))
    return LeakingLibrary(path)
