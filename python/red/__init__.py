"""Tensor reductions that are right on every input and run at memory speed.

The examples in the docstrings assume `import numpy as np` and `import red`.
"""

import importlib
from types import ModuleType

from red import _functions, _layers, _native, _quantiles, _scans
from red._bins import bincount, histogram
from red._functions import *  # noqa: F403
from red._fuse import fuse
from red._gradient import reduce_grad
from red._groups import grouped, segmented
from red._layers import *  # noqa: F403
from red._matmul import matmul
from red._module import Function, Module, compile
from red._native import CompileError
from red._partial import partial
from red._quantiles import *  # noqa: F403
from red._ranks import allmerge
from red._reduce_with import reduce_with
from red._scan_with import linear_recurrence, scan_with
from red._scans import *  # noqa: F403
from red._settings import get_num_threads, set_num_threads
from red._sorting import argsort, sort, topk
from red._state import State, merge
from red._top_k import TopK
from red._tuning import set_tuning
from red._windows import moving, pool

__version__: str = _native.version

__all__ = [
    "CompileError",
    "Function",
    "Module",
    "State",
    "TopK",
    "allmerge",
    "argsort",
    "bincount",
    "compile",
    "fuse",
    "get_num_threads",
    "grouped",
    "histogram",
    "linear_recurrence",
    "matmul",
    "merge",
    "moving",
    "partial",
    "pool",
    "reduce_grad",
    "reduce_with",
    "scan_with",
    "segmented",
    "set_num_threads",
    "set_tuning",
    "sort",
    "topk",
]
__all__ += _functions.__all__
__all__ += _layers.__all__
__all__ += _quantiles.__all__
__all__ += _scans.__all__


def __getattr__(name: str) -> ModuleType:
    """These modules import their frameworks, so they wait until they are asked for."""
    if name in ("jax", "torch", "xarray"):
        return importlib.import_module(f"red.{name}")
    raise AttributeError(f"module 'red' has no attribute {name!r}")
