"""The reductions, with NumPy's names and arguments.

`x` is any array, list or scalar, and the result is of its kind. `target` is by default where
`x` is: "cpu", "cuda" or "opencl". With "emulator", the GPU kernels run on the CPU.

With `scale`, `sum`, `mean`, `min` and `max` take quantized integers, and give a quantized result
unless `dtype` is a float.
"""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from red._arrays import read_number
from red._dispatch import dispatch
from red._quantized import quantize
from red._reduction import define_reduction

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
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
    "ptp",
    "std",
    "sum",
    "sum_sq",
    "var",
]

Axis = SupportsIndex | Sequence[SupportsIndex] | None
Target = Literal["cpu", "cuda", "opencl", "emulator"] | None
Tie = Literal["first", "last"]

_OPS = {name: define_reduction(name) for name in __all__}


def choose_correction(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof != 0:
        raise ValueError("expected `ddof` or `correction`, found both")
    chosen = ddof if correction is None else correction
    return chosen if type(chosen) in (int, float) else read_number(chosen)


def sum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    scale: float | None = None,
    zero_point: int | None = None,
    out_scale: float | None = None,
    out_zero_point: int | None = None,
    target: Target = None,
) -> Any:
    """The sum. Integers add in 64 bits, unless `dtype` says otherwise."""
    if not (scale is zero_point is out_scale is out_zero_point is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["sum"], (x, where, initial), (dtype, axis, keepdims), out, target)


def prod(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    target: Target = None,
) -> Any:
    """The product. Integers multiply in 64 bits, unless `dtype` says otherwise."""
    return dispatch(_OPS["prod"], (x, where, initial), (dtype, axis, keepdims), out, target)


def min(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    dtype: Any = None,
    scale: float | None = None,
    zero_point: int | None = None,
    out_scale: float | None = None,
    out_zero_point: int | None = None,
    target: Target = None,
) -> Any:
    """The minimum. -0 is below +0, and one NaN makes it NaN."""
    if not (scale is zero_point is out_scale is out_zero_point is dtype is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["min"], (x, where, initial), (dtype, axis, keepdims), out, target)


def max(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    dtype: Any = None,
    scale: float | None = None,
    zero_point: int | None = None,
    out_scale: float | None = None,
    out_zero_point: int | None = None,
    target: Target = None,
) -> Any:
    """The maximum. +0 is above -0, and one NaN makes it NaN."""
    if not (scale is zero_point is out_scale is out_zero_point is dtype is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["max"], (x, where, initial), (dtype, axis, keepdims), out, target)


amin, amax = min, max


def ptp(
    x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None, target: Target = None
) -> Any:
    """The maximum less the minimum, from one pass and in the type of x, in which it may wrap."""
    return dispatch(_OPS["ptp"], (x, True, None), (None, axis, keepdims), out, target)


def mean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    scale: float | None = None,
    zero_point: int | None = None,
    out_scale: float | None = None,
    out_zero_point: int | None = None,
    target: Target = None,
) -> Any:
    """The arithmetic mean. NaN for an empty slice."""
    if not (scale is zero_point is out_scale is out_zero_point is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["mean"], (x, where, None), (dtype, axis, keepdims), out, target)


def var(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    ddof: float = 0,
    correction: float | None = None,
    target: Target = None,
) -> Any:
    """The variance, with the divisor n - `ddof`. NaN where that is not positive."""
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["var"], (x, where, None), (variant, axis, keepdims), out, target)


def std(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    ddof: float = 0,
    correction: float | None = None,
    target: Target = None,
) -> Any:
    """The square root of `var`."""
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["std"], (x, where, None), (variant, axis, keepdims), out, target)


def any(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """Whether some element is nonzero."""
    return dispatch(_OPS["any"], (x, where, None), (None, axis, keepdims), out, target)


def all(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """Whether every element is nonzero."""
    return dispatch(_OPS["all"], (x, where, None), (None, axis, keepdims), out, target)


def count_nonzero(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """How many elements are nonzero, as `int64`. A NaN is nonzero, and -0 is not."""
    return dispatch(_OPS["count_nonzero"], (x, where, None), (None, axis, keepdims), out, target)


def argmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    tie: Tie = "first",
    target: Target = None,
) -> Any:
    """The position of the minimum, or of a NaN. With several axes it is row-major in them."""
    return dispatch(_OPS["argmin"], (x, where, None), (tie, axis, keepdims), out, target)


def argmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    tie: Tie = "first",
    target: Target = None,
) -> Any:
    """The position of the maximum, or of a NaN. With several axes it is row-major in them."""
    return dispatch(_OPS["argmax"], (x, where, None), (tie, axis, keepdims), out, target)


def nansum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    target: Target = None,
) -> Any:
    """`sum` without the NaNs."""
    return dispatch(_OPS["nansum"], (x, where, initial), (dtype, axis, keepdims), out, target)


def nanprod(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    target: Target = None,
) -> Any:
    """`prod` without the NaNs."""
    return dispatch(_OPS["nanprod"], (x, where, initial), (dtype, axis, keepdims), out, target)


def nanmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    target: Target = None,
) -> Any:
    """`min` without the NaNs. NaN for a slice that has nothing else."""
    return dispatch(_OPS["nanmin"], (x, where, initial), (None, axis, keepdims), out, target)


def nanmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    initial: Any = None,
    target: Target = None,
) -> Any:
    """`max` without the NaNs. NaN for a slice that has nothing else."""
    return dispatch(_OPS["nanmax"], (x, where, initial), (None, axis, keepdims), out, target)


def nanmean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """`mean` without the NaNs."""
    return dispatch(_OPS["nanmean"], (x, where, None), (dtype, axis, keepdims), out, target)


def nanvar(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    ddof: float = 0,
    correction: float | None = None,
    target: Target = None,
) -> Any:
    """`var` without the NaNs."""
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["nanvar"], (x, where, None), (variant, axis, keepdims), out, target)


def nanstd(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    ddof: float = 0,
    correction: float | None = None,
    target: Target = None,
) -> Any:
    """`std` without the NaNs."""
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["nanstd"], (x, where, None), (variant, axis, keepdims), out, target)


def nanargmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    tie: Tie = "first",
    target: Target = None,
) -> Any:
    """`argmin` without the NaNs. A slice that has nothing else is a ValueError."""
    return dispatch(_OPS["nanargmin"], (x, where, None), (tie, axis, keepdims), out, target)


def nanargmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    tie: Tie = "first",
    target: Target = None,
) -> Any:
    """`argmax` without the NaNs. A slice that has nothing else is a ValueError."""
    return dispatch(_OPS["nanargmax"], (x, where, None), (tie, axis, keepdims), out, target)


def sum_sq(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """The sum of the squares, with the result types of `sum`."""
    return dispatch(_OPS["sum_sq"], (x, where, None), (dtype, axis, keepdims), out, target)


def l1(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """The sum of the magnitudes, with the result types of `sum`."""
    return dispatch(_OPS["l1"], (x, where, None), (dtype, axis, keepdims), out, target)


def l2(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """The square root of the sum of the squares, with the result types of `mean`."""
    return dispatch(_OPS["l2"], (x, where, None), (dtype, axis, keepdims), out, target)


def log_sum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """The logarithm of the sum, with the result types of `mean`."""
    return dispatch(_OPS["log_sum"], (x, where, None), (dtype, axis, keepdims), out, target)


def logsumexp(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """The logarithm of the sum of the exponentials, which does not overflow."""
    return dispatch(_OPS["logsumexp"], (x, where, None), (dtype, axis, keepdims), out, target)
