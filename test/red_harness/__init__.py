"""Compiles reductions with the tools in a build folder, and calls them on NumPy arrays."""

from bench.support.reduction import DTYPES, Reduction
from bench.support.toolchain import Toolchain
from red_harness.library import Function, Library

__all__ = ["DTYPES", "Function", "Library", "Reduction", "Toolchain"]
