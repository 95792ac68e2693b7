"""Compiles reductions with the tools in a build folder and calls them on NumPy arrays.

The tests and the benchmark use this. It is not a public interface.
"""

from red_harness.library import Function, Library
from red_harness.reduction import DTYPES, Reduction
from red_harness.toolchain import Toolchain

__all__ = ["DTYPES", "Function", "Library", "Reduction", "Toolchain"]
