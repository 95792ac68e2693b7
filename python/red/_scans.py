"""The running reductions, such as `cumsum`."""

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from red import _scan_writers
from red._dask_scans import Resume
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import FLOAT64, DType, is_float, to_supported
from red._flow import along
from red._graph_writer import write_call
from red._jit import Program
from red._op import Op
from red._scan_writers import choose_scan_type
from red._traced import Traced
from red._typing import Target, gives_array

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "logcumsumexp", "nancumprod", "nancumsum"]

_REDUCTIONS = {
    "cumsum": "sum",
    "cumprod": "prod",
    "cummax": "max",
    "cummin": "min",
    "logcumsumexp": "logsumexp",
    "nancumsum": "nansum",
    "nancumprod": "nanprod",
}


def _write(name: str, x: Traced, *options: Any) -> Traced:
    return _scan_writers.scan(x, _REDUCTIONS[name], *options)


def _prepare(
    name: str, views: Sequence[Any], out: DType | None, *options: Any
) -> tuple[Program, list[Any]]:
    """As for a reduction, an `out` of finer floats makes the arithmetic finer."""
    dtype = choose_scan_type(_REDUCTIONS[name], views[0].dtype, options[-1], out)
    return write_call(_OPS[name].bind((*options[:-1], dtype.name)), views)


def _add_chunk(carry: Any, sums: Any, at: Resume) -> tuple[Any, Any]:
    """Adds `carry` to the running `sums` of a chunk, as a kernel does to those of a leaf.

    The carry is a total, and what that has lost to rounding.
    """
    total, lost = carry or (0, 0)
    with np.errstate(all="ignore"):
        due = lost + sums
        results = total + due
        after, due = at.take_last(results), at.take_last(due)
        error = (total - (after - (after - total))) + (due - (after - total))
        return results, (after, np.where(np.isfinite(error), error, 0))


def _resume(
    name: str, at: Resume, blocks: Sequence[Any], _axis: Any, _reverse: Any, exclusive: Any, _: Any
) -> tuple[list[Any], Any]:
    """Scans one chunk of a Dask array. Floats that round are carried on as `float64`."""
    (x,), (dtype,), kind = blocks, at.dtypes, _REDUCTIONS[name]
    wide = FLOAT64 if is_float(dtype) and kind not in ("min", "max") else dtype

    def scan(y: Any, is_exclusive: bool = False) -> Any:
        return _scan(name, y, at.axis, wide, None, at.reverse, is_exclusive, at.target)

    if is_float(wide) and kind.endswith("sum"):
        results, carry = _add_chunk(at.carry, scan(x), at)
    else:
        # The scan of slices of one element converts them as that of longer ones would.
        own = _scan(name, x[..., None], -1, wide, None, False, False, at.target)[..., 0]
        results = at.drop_first(scan(at.prepend(at.carry[0], own))) if at.carry else scan(own)
        carry = (at.take_last(results),)
    if exclusive and x.size:
        before = at.carry[0] if at.carry else scan(at.take_last(x), is_exclusive=True)
        results = at.drop_last(at.prepend(before, results))
    with np.errstate(all="ignore"):
        return [results.astype(dtype, copy=False)], carry


_OPS = {
    name: Op(
        name,
        functools.partial(_write, name),
        axis_place=0,
        flows=along(0),
        prepare_alone=functools.partial(_prepare, name),
        resume=functools.partial(_resume, name),
    )
    for name in _REDUCTIONS
}


def _scan(
    name: str, x: Any, axis: Any, dtype: Any, out: Any, reverse: Any, exclusive: Any, target: Any
) -> Any:
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    chosen = None if dtype is None else to_supported(dtype).name
    return dispatch(_OPS[name], (x,), (axis, reverse, exclusive, chosen), out, target)


_described = describe_parameters(
    PARAMETERS
    | {
        "axis": "The axis along which to scan. None flattens x first.",
        "reverse": "Whether each result covers the elements from its own to the last.",
        "exclusive": "Whether each result leaves its own element out. The first is then that of "
        "no elements, such as 0 for a sum.",
    }
)


@gives_array
@_described
def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """The sum of the elements up to each one.

    It is as accurate as `sum` at every length. If no element is negative it never falls, and it
    does not move at a zero.

    Example:
        >>> red.cumsum([3, 1, 4])
        array([3, 4, 8])
        >>> red.cumsum([3, 1, 4], exclusive=True)
        array([0, 3, 4])
    """
    return _scan("cumsum", x, axis, dtype, out, reverse, exclusive, target)


@gives_array
@_described
def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """The product of the elements up to each one. An overflow on the way never shows.

    Example:
        >>> red.cumprod([3, 2, 4], reverse=True)
        array([24,  8,  4])
    """
    return _scan("cumprod", x, axis, dtype, out, reverse, exclusive, target)


@gives_array
@_described
def cummax(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """The largest of the elements up to each one. From a NaN on, it is NaN.

    Example:
        >>> red.cummax([2, 7, 1, 9])
        array([2, 7, 7, 9])
    """
    return _scan("cummax", x, axis, dtype, out, reverse, exclusive, target)


@gives_array
@_described
def cummin(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """The smallest of the elements up to each one. From a NaN on, it is NaN.

    Example:
        >>> red.cummin([7, 2, 9, 1])
        array([7, 2, 2, 1])
    """
    return _scan("cummin", x, axis, dtype, out, reverse, exclusive, target)


@gives_array
@_described
def logcumsumexp(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """`logsumexp` of the elements up to each one.

    Example:
        >>> red.logcumsumexp([-np.inf, 0.0, 0.0]).round(3)
        array([ -inf, 0.   , 0.693])
    """
    return _scan("logcumsumexp", x, axis, dtype, out, reverse, exclusive, target)


@gives_array
@_described
def nancumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """`cumsum`, in which a NaN counts as 0.

    Example:
        >>> red.nancumsum([1.0, np.nan, 2.0])
        array([1., 1., 3.])
    """
    return _scan("nancumsum", x, axis, dtype, out, reverse, exclusive, target)


@gives_array
@_described
def nancumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    reverse: bool = False,
    exclusive: bool = False,
    target: Target = None,
) -> Any:
    """`cumprod`, in which a NaN counts as 1.

    Example:
        >>> red.nancumprod([3.0, np.nan, 2.0])
        array([3., 3., 6.])
    """
    return _scan("nancumprod", x, axis, dtype, out, reverse, exclusive, target)
