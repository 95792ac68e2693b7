"""The functions that write the programs of medians and quantiles."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from red._axes import reduce_shape, resolve_axes
from red._dtypes import FLOAT64, DType, from_name, is_float, to_supported, widen_float8
from red._traced import Traced
from red._window_geometry import Windows
from red._window_writers import emit_windows
from red._writer import UNIT_AXIS, Tensor, Writer

# These methods give an element as it is. The others interpolate.
ELEMENT_METHODS = "lower", "higher", "nearest", "inverted_cdf", "closest_observation"
METHODS = (
    "linear",
    "midpoint",
    *ELEMENT_METHODS,
    "averaged_inverted_cdf",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
)


class Quantiles(NamedTuple):
    """How quantiles follow from the elements of a slice. The defaults give a median."""

    ignores_nan: bool
    method: str = "midpoint"
    # The type of q as the caller gave it, or None for a number of Python's.
    q_type: str | None = None
    # Whether q is known to lie from 0 to 1. If not, the kernel checks that.
    is_checked: bool = True

    def find_result_type(self, dtype: DType) -> DType:
        """NumPy's, for elements of the type `dtype`."""
        if self.method in ELEMENT_METHODS:
            return dtype
        if self.q_type is None:
            return dtype if is_float(dtype) else FLOAT64
        if not is_float(q_type := from_name(self.q_type)):
            return FLOAT64
        # NumPy has no common type for `bfloat16` and `float16`.
        is_mixed = is_float(dtype) and dtype != q_type and max(dtype.itemsize, q_type.itemsize) < 4
        return to_supported(np.float32 if is_mixed else np.result_type(widen_float8(dtype), q_type))

    def spell_clauses(self, dtype: DType) -> str:
        flags = " nan = ignore" * self.ignores_nan + " clamp" * self.is_checked
        return f"method = {self.method}{flags}{' unsigned' * (dtype.kind == 'u')}"


def _get_fractions(x: Traced, q: Traced | None) -> Traced:
    """Without a q, the constant of a median."""
    return x.graph.add_constant(0.5, FLOAT64) if q is None else q.astype(FLOAT64)


def resolve_slice_axes(axis: Any, rank: int) -> tuple[int, ...]:
    # Unlike a sum, a median refuses an axis for a number, as a mean does.
    return resolve_axes(axis, rank, "mean")


def require_elements(x: Tensor, axes: Sequence[int], result: DType) -> None:
    if not is_float(result) and not math.prod(x.shape[axis] for axis in axes):
        raise ValueError(
            f"expected slices that are not empty for a quantile of {result}, which has no NaN"
        )


def find_quantiles(
    x: Traced, q: Traced | None, axis: Any, keepdims: bool, wanted: Quantiles
) -> Traced:
    """`q` has at most one axis."""
    axes, result = sorted(resolve_slice_axes(axis, x.ndim)), wanted.find_result_type(x.dtype)
    clauses = f"axis = {axes}{' keepdim' * keepdims} {wanted.spell_clauses(x.dtype)}"
    q = _get_fractions(x, q)

    def write(text: Writer, whole: Tensor, fractions: Tensor) -> Tensor:
        require_elements(whole, axes, result)
        shape = fractions.axes + reduce_shape(whole.axes, axes, keepdims, UNIT_AXIS)
        return text.emit_op("quantile", [whole, fractions], clauses, (result, shape))[0]

    return x.graph.add(write, [x, q], result, q.ndim + x.ndim - (not keepdims) * len(axes))


def find_window_quantiles(
    x: Traced, q: Traced | None, windows: Windows, wanted: Quantiles
) -> Traced:
    """The result is a float, since a window may have too few elements."""
    windows, result = windows.resolve(x.ndim), x.dtype if is_float(x.dtype) else FLOAT64
    clauses = wanted.spell_clauses(x.dtype)

    def write(text: Writer, *inputs: Tensor) -> Tensor:
        return emit_windows(text, windows, "window_quantile", inputs, clauses, [result])[0]

    return x.graph.add(write, [x, _get_fractions(x, q)], result, x.ndim)
