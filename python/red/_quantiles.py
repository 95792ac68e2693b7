"""`median`, `quantile`, `percentile` and their twins that ignore NaNs."""

import functools
from typing import Any

import numpy as np

from red._arrays import find_library
from red._dask import has_dask_array, to_dask
from red._dask_quantiles import map_over_slices
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import to_supported
from red._flow import Lies, along
from red._fusion.stand_in import StandIn, find_recording
from red._groups import to_host
from red._jit import Call
from red._lazy import refuse_lazy
from red._op import Op
from red._quantile_writers import METHODS, Quantiles, find_quantiles, resolve_slice_axes
from red._settings import check_target
from red._typing import Axis, Target, gives_array
from red._weighted_quantiles import check_weights, find_weighted_quantiles

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

_FIND = Op("quantile", find_quantiles, flows=along(0, Lies.IN_FRONT))
_FIND_WEIGHTED = Op(
    "weighted_quantile", find_weighted_quantiles, flows=along(0, Lies.IN_FRONT, Lies.AS_WEIGHT)
)
_CHECK_WEIGHTS = Op("check_weights", check_weights)
MEDIAN, NAN_MEDIAN = Quantiles(ignores_nan=False), Quantiles(ignores_nan=True)


def read_quantiles(q: Any, method: Any, ignores_nan: bool, whole: int = 1) -> tuple[Any, Quantiles]:
    """q as fractions, and what to do with them. A q of `whole` stands for the largest element."""
    if method not in METHODS:
        raise ValueError(f"expected one of {', '.join(METHODS)} for method, found {method!r}")
    is_weak, is_traced = type(q) in (int, float), type(q) is StandIn
    if not is_traced:
        refuse_lazy("q", q)
        q = np.asarray(q if is_weak or isinstance(q, list | tuple) else to_host(q, None))
        to_supported(q.dtype)
        if not (is_inside := (q >= 0) & (q <= whole)).all():
            raise ValueError(f"expected q from 0 to {whole}, found {q[~is_inside][0]}")
    q = q if whole == 1 else q / whole
    dtype = q.node.form.dtype if is_traced else q.dtype
    # As in NumPy, the least and the largest element keep their type if q is an integer.
    method = "lower" if method == "linear" and dtype.kind in "iub" else method
    wanted = Quantiles(ignores_nan, method, None if is_weak else dtype.name, not is_traced)
    return q if is_traced else np.asarray(q, np.float64)[()], wanted


def _find_in_memory(
    q: Any,
    axis: Axis,
    keepdims: bool,
    wanted: Quantiles,
    target: Target,
    x: Any,
    weights: Any,
    out: Any = None,
) -> Any:
    """`q` has at most one axis."""
    options = axis, keepdims, wanted
    if weights is None:
        return dispatch(_FIND, (x, q), options, out, target)
    weights = np.asarray(weights) if type(weights) in (bool, int, float) else weights
    if not to_host(dispatch(_CHECK_WEIGHTS, (x, q, weights), options, None, target), target):
        raise ValueError(
            "expected a q from 0 to 1, and weights that are not negative, with a finite total "
            "above 0 in each slice; found others"
        )
    return dispatch(_FIND_WEIGHTED, (x, q, weights), options, out, target)


def _find_lazily(
    q: Any, axis: Axis, keepdims: bool, wanted: Quantiles, target: Target, x: Any, weights: Any
) -> Any:
    check_target(target)
    x = to_dask(x)
    axes, dtype = resolve_slice_axes(axis, x.ndim), wanted.find_result_type(to_supported(x.dtype))
    find = functools.partial(_find_in_memory, q, axes, keepdims, wanted, target)
    return map_over_slices(find, x, weights, axes, keepdims, np.shape(q), dtype)


def _find(
    x: Any,
    q: Any,
    wanted: Quantiles,
    axis: Axis,
    out: Any,
    keepdims: bool,
    weights: Any,
    target: Target,
) -> Any:
    """Without a q, the median."""
    if weights is not None and wanted.method != "inverted_cdf":
        raise ValueError(f"expected the method inverted_cdf with weights, found {wanted.method}")
    has_grid = q is not None and q.ndim > 1
    if has_grid and StandIn in (type(x), type(q)):
        find_recording(x, q).refuse("a q with several axes", "flatten q")  # type: ignore[union-attr]
    request = q.reshape(-1) if has_grid else q, axis, bool(keepdims), wanted, target
    is_lazy = has_dask_array([x, weights])
    # NumPy lets one number go into an `out` of any rank.
    is_lone = type(out) is np.ndarray and out.size == 1 and type(x) is not StandIn
    if not (is_lazy or has_grid or is_lone):
        return _find_in_memory(*request, x, weights, out)

    found = (_find_lazily if is_lazy else _find_in_memory)(*request, x, weights)
    if has_grid:
        found = found.reshape(*q.shape, *found.shape[1:])
    if out is None:
        return found
    refuse_lazy("`out`", out)
    shape = Call((), "cpu").view_output(out).shape
    values = np.asarray(found.compute() if is_lazy else to_host(found, target))
    if shape != values.shape and (values.ndim or not is_lone):
        raise ValueError(f"expected the shape {values.shape} for `out`, found {shape}")
    find_library(out).assign(values.reshape(shape))
    return out


_described = describe_parameters(
    PARAMETERS
    | {
        "q": "A number, or an array of them. Its axes come first in the result.",
        "overwrite_input": "Changes nothing: x is always left alone.",
        "method": "One of NumPy's thirteen ways to find a quantile between two elements.",
        "weights": 'For the method "inverted_cdf": how much each element counts. They have the '
        "shape of x, or its extents along `axis`.",
    }
)


@gives_array
@_described
def median(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    target: Target = None,
) -> Any:
    """The middle element of each slice, or the mean of the middle two. A NaN makes it NaN.

    Example:
        >>> red.median([[7, 1, 4], [2, 8, 3]], axis=1)
        array([4., 3.])
    """
    return _find(x, None, MEDIAN, axis, out, keepdims, None, target)


@gives_array
@_described
def nanmedian(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    target: Target = None,
) -> Any:
    """The median of the elements of each slice that are not NaN, or NaN if there is none.

    Example:
        >>> red.nanmedian([4.0, np.nan, 1.0])
        np.float64(2.5)
    """
    return _find(x, None, NAN_MEDIAN, axis, out, keepdims, None, target)


@gives_array
@_described
def quantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    target: Target = None,
) -> Any:
    """The value below which the fraction q of each slice lies. A NaN makes it NaN.

    Example:
        >>> red.quantile([1, 2, 3, 10], [0.25, 0.5])
        array([1.75, 2.5 ])
    """
    q, wanted = read_quantiles(q, method, ignores_nan=False)
    return _find(x, q, wanted, axis, out, keepdims, weights, target)


@gives_array
@_described
def nanquantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    target: Target = None,
) -> Any:
    """The quantiles of the elements of each slice that are not NaN, or NaN if there is none.

    Example:
        >>> red.nanquantile([1.0, np.nan, 3.0], 0.25)
        np.float64(1.5)
    """
    q, wanted = read_quantiles(q, method, ignores_nan=True)
    return _find(x, q, wanted, axis, out, keepdims, weights, target)


@gives_array
@_described
def percentile(
    x: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    target: Target = None,
) -> Any:
    """`quantile` for a q from 0 to 100.

    Example:
        >>> red.percentile([1, 2, 3, 10], 90, method="lower")
        np.int64(3)
    """
    q, wanted = read_quantiles(q, method, ignores_nan=False, whole=100)
    return _find(x, q, wanted, axis, out, keepdims, weights, target)


@gives_array
@_described
def nanpercentile(
    x: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    target: Target = None,
) -> Any:
    """`nanquantile` for a q from 0 to 100.

    Example:
        >>> red.nanpercentile([1.0, np.nan, 3.0], 25)
        np.float64(1.5)
    """
    q, wanted = read_quantiles(q, method, ignores_nan=True, whole=100)
    return _find(x, q, wanted, axis, out, keepdims, weights, target)
