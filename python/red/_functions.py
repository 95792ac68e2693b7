"""The reductions, with NumPy's names and arguments.

A *slice* is all the elements that give one result: for `axis=1` of a matrix, a row.
"""

from typing import Any, Literal

from red._arrays import read_number
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._quantized import quantize
from red._reduction import define_reduction
from red._typing import Axis, Target, gives_array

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

Tie = Literal["first", "last"]

_OPS = {name: define_reduction(name) for name in __all__}
_described = describe_parameters(PARAMETERS)
_described_extreme = describe_parameters(
    PARAMETERS
    | {
        "where": PARAMETERS["where"] + " It needs `initial`.",
        "dtype": "The element type of the result, for quantized input only.",
    }
)


def choose_correction(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof != 0:
        raise ValueError("expected `ddof` or `correction`, found both")
    chosen = ddof if correction is None else correction
    return chosen if type(chosen) in (int, float) else read_number(chosen)


@gives_array
@_described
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
    """The sum of each slice. Integers add in 64 bits, unless `dtype` says otherwise.

    Example:
        >>> red.sum([[1.0, 2.0], [3.0, 4.0]], axis=1)
        array([3., 7.])
    """
    if not (scale is zero_point is out_scale is out_zero_point is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["sum"], (x, where, initial), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The product of each slice. Integers multiply in 64 bits, unless `dtype` says otherwise.

    Example:
        >>> red.prod([[1.0, 2.0], [3.0, 4.0]], axis=1)
        array([ 2., 12.])
    """
    return dispatch(_OPS["prod"], (x, where, initial), (dtype, axis, keepdims), out, target)


@gives_array
@_described_extreme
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
    """The minimum of each slice. -0 is below +0, and one NaN makes the result NaN.

    Example:
        >>> red.min([[1.0, 2.0], [3.0, 4.0]], axis=1)
        array([1., 3.])
    """
    if not (scale is zero_point is out_scale is out_zero_point is dtype is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["min"], (x, where, initial), (dtype, axis, keepdims), out, target)


@gives_array
@_described_extreme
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
    """The maximum of each slice. +0 is above -0, and one NaN makes the result NaN.

    Example:
        >>> x = np.array([[1.0, 2.0], [3.0, 4.0]])
        >>> red.max(x, axis=1, where=x < 3, initial=0)
        array([2., 0.])
    """
    if not (scale is zero_point is out_scale is out_zero_point is dtype is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["max"], (x, where, initial), (dtype, axis, keepdims), out, target)


amin, amax = min, max


@gives_array
@_described
def ptp(
    x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None, target: Target = None
) -> Any:
    """The maximum of each slice less its minimum. It has the type of x, so integers may wrap.

    Example:
        >>> red.ptp([[1, 5], [3, 4]], axis=1)
        array([4, 1])
    """
    return dispatch(_OPS["ptp"], (x, True, None), (None, axis, keepdims), out, target)


@gives_array
@_described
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
    """The arithmetic mean of each slice, or NaN for an empty one.

    Example:
        >>> red.mean([[1.0, 2.0], [3.0, 4.0]], axis=0, keepdims=True)
        array([[2., 3.]])
    """
    if not (scale is zero_point is out_scale is out_zero_point is None):
        dtype = quantize(dtype, scale, zero_point, out_scale, out_zero_point)
    return dispatch(_OPS["mean"], (x, where, None), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The variance of each slice, with the divisor n - `ddof`. NaN if that is not positive.

    Example:
        >>> red.var([1.0, 3.0, 5.0], ddof=1)
        np.float64(4.0)
    """
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["var"], (x, where, None), (variant, axis, keepdims), out, target)


@gives_array
@_described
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
    """The standard deviation of each slice, which is the square root of `var`.

    Example:
        >>> red.std([1.0, 3.0, 5.0], ddof=1)
        np.float64(2.0)
    """
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["std"], (x, where, None), (variant, axis, keepdims), out, target)


@gives_array
@_described
def any(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """Whether each slice has an element that is not zero.

    Example:
        >>> red.any([[0, 1], [0, 0]], axis=1)
        array([ True, False])
    """
    return dispatch(_OPS["any"], (x, where, None), (None, axis, keepdims), out, target)


@gives_array
@_described
def all(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """Whether each slice has no element that is zero.

    Example:
        >>> red.all([[0, 1], [2, 3]], axis=1)
        array([False,  True])
    """
    return dispatch(_OPS["all"], (x, where, None), (None, axis, keepdims), out, target)


@gives_array
@_described
def count_nonzero(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    where: Any = True,
    target: Target = None,
) -> Any:
    """How many elements of each slice are not zero, as `int64`. A NaN counts, and -0 does not.

    Example:
        >>> red.count_nonzero([0.0, 2.0, np.nan])
        np.int64(2)
    """
    return dispatch(_OPS["count_nonzero"], (x, where, None), (None, axis, keepdims), out, target)


@gives_array
@_described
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
    """The position of each slice's minimum, or of a NaN if it has one.

    With several axes, the position counts through them in row-major order.

    Example:
        >>> red.argmin([[4, 1, 1], [0, 2, 3]], axis=1)
        array([1, 0])
    """
    return dispatch(_OPS["argmin"], (x, where, None), (tie, axis, keepdims), out, target)


@gives_array
@_described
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
    """The position of each slice's maximum, or of a NaN if it has one.

    With several axes, the position counts through them in row-major order.

    Example:
        >>> red.argmax([1, 5, 5], tie="last")
        np.int64(2)
    """
    return dispatch(_OPS["argmax"], (x, where, None), (tie, axis, keepdims), out, target)


@gives_array
@_described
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
    """The sum of each slice, leaving out NaNs.

    Example:
        >>> red.nansum([1.0, np.nan, 3.0])
        np.float64(4.0)
    """
    return dispatch(_OPS["nansum"], (x, where, initial), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The product of each slice, leaving out NaNs.

    Example:
        >>> red.nanprod([1.0, np.nan, 3.0])
        np.float64(3.0)
    """
    return dispatch(_OPS["nanprod"], (x, where, initial), (dtype, axis, keepdims), out, target)


@gives_array
@_described_extreme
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
    """The minimum of each slice, leaving out NaNs. A slice of only NaNs gives NaN.

    Example:
        >>> red.nanmin([1.0, np.nan, 3.0])
        np.float64(1.0)
    """
    return dispatch(_OPS["nanmin"], (x, where, initial), (None, axis, keepdims), out, target)


@gives_array
@_described_extreme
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
    """The maximum of each slice, leaving out NaNs. A slice of only NaNs gives NaN.

    Example:
        >>> red.nanmax([1.0, np.nan, 3.0])
        np.float64(3.0)
    """
    return dispatch(_OPS["nanmax"], (x, where, initial), (None, axis, keepdims), out, target)


@gives_array
@_described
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
    """The mean of each slice, leaving out NaNs.

    Example:
        >>> red.nanmean([1.0, np.nan, 3.0])
        np.float64(2.0)
    """
    return dispatch(_OPS["nanmean"], (x, where, None), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The variance of each slice, leaving out NaNs.

    Example:
        >>> red.nanvar([1.0, np.nan, 3.0])
        np.float64(1.0)
    """
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["nanvar"], (x, where, None), (variant, axis, keepdims), out, target)


@gives_array
@_described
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
    """The standard deviation of each slice, leaving out NaNs.

    Example:
        >>> red.nanstd([1.0, np.nan, 3.0])
        np.float64(1.0)
    """
    variant = dtype, choose_correction(ddof, correction)
    return dispatch(_OPS["nanstd"], (x, where, None), (variant, axis, keepdims), out, target)


@gives_array
@_described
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
    """The position of each slice's minimum, leaving out NaNs. Only NaNs are a ValueError.

    Example:
        >>> red.nanargmin([1.0, np.nan, 3.0])
        np.int64(0)
    """
    return dispatch(_OPS["nanargmin"], (x, where, None), (tie, axis, keepdims), out, target)


@gives_array
@_described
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
    """The position of each slice's maximum, leaving out NaNs. Only NaNs are a ValueError.

    Example:
        >>> red.nanargmax([1.0, np.nan, 3.0])
        np.int64(2)
    """
    return dispatch(_OPS["nanargmax"], (x, where, None), (tie, axis, keepdims), out, target)


@gives_array
@_described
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
    """The sum of the squares of each slice, in the type that `sum` gives.

    Example:
        >>> red.sum_sq([3, -4])
        np.int64(25)
    """
    return dispatch(_OPS["sum_sq"], (x, where, None), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The sum of the magnitudes of each slice, in the type that `sum` gives.

    Example:
        >>> red.l1([3, -4])
        np.int64(7)
    """
    return dispatch(_OPS["l1"], (x, where, None), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The Euclidean norm of each slice, in the type that `mean` gives.

    Example:
        >>> red.l2([3.0, -4.0])
        np.float64(5.0)
    """
    return dispatch(_OPS["l2"], (x, where, None), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The logarithm of the sum of each slice, in the type that `mean` gives.

    Example:
        >>> red.log_sum([0.25, 0.75])
        np.float64(0.0)
    """
    return dispatch(_OPS["log_sum"], (x, where, None), (dtype, axis, keepdims), out, target)


@gives_array
@_described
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
    """The logarithm of the sum of e^x over each slice. No exponential overflows on the way.

    Example:
        >>> red.logsumexp([1000.0, 1000.0]).round(4)
        np.float64(1000.6931)
    """
    return dispatch(_OPS["logsumexp"], (x, where, None), (dtype, axis, keepdims), out, target)
