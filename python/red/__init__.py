"""Tensor reductions that are right on every input and run at memory speed."""

from red import _native
from red._functions import (
    all,
    any,
    argmax,
    argmin,
    l1,
    l2,
    log_sum,
    logsumexp,
    max,
    mean,
    min,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
    prod,
    std,
    sum,
    sum_sq,
    var,
)
from red._gradient import reduce_grad
from red._module import Function, Module, compile
from red._native import CompileError
from red._settings import get_num_threads, set_num_threads
from red._sorting import argsort, topk
from red._tuning import set_tuning

__version__: str = _native.version

__all__ = [
    "CompileError",
    "Function",
    "Module",
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "compile",
    "get_num_threads",
    "l1",
    "l2",
    "log_sum",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "reduce_grad",
    "set_num_threads",
    "set_tuning",
    "std",
    "sum",
    "sum_sq",
    "topk",
    "var",
]
