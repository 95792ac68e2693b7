"""Writes the programs of quantiles with weights.

The weights are added up in the order of their elements. A quantile's rank is the number of those
sums that fall short of its share of the total.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from red._axes import reduce_shape
from red._broadcasting import stretch
from red._dtypes import FLOAT64, INT64, from_name, is_float
from red._quantile_writers import Quantiles, require_elements, resolve_slice_axes
from red._traced import Traced, trace_reduction
from red._writer import UNIT_AXIS, Tensor, Writer


def place_weights(weights: Sequence[Any], x: Sequence[Any], axes: Sequence[int]) -> Sequence[int]:
    """The axes of x along which those of the weights lie, given both shapes."""
    if tuple(weights) == tuple(x):
        return range(len(x))
    if tuple(weights) != tuple(x[axis] for axis in axes):
        raise ValueError(
            f"expected weights with the shape of x, {tuple(x)}, or with its extents along the "
            f"axes {tuple(axes)}; found {tuple(weights)}"
        )
    return axes


def _spread_weights(x: Traced, weights: Traced, axes: Sequence[int], ignores_nan: bool) -> Traced:
    """A weight for each element. That of a NaN that is ignored is 0."""

    def write(text: Writer, whole: Tensor, own: Tensor) -> Tensor:
        places = place_weights(own.shape, whole.shape, axes)
        own = text.transpose(own, sorted(range(len(places)), key=places.__getitem__))
        return stretch(text, own, whole, "weights", sorted(places))

    spread: Any = x.graph.add(write, [x, weights.astype(FLOAT64)], FLOAT64, x.ndim)
    return np.where(x == x, spread, 0.0) if ignores_nan else spread  # type: ignore[return-value]


def check_weights(
    x: Traced, q: Traced, weights: Traced, axis: Any, _keepdims: bool, wanted: Quantiles
) -> Traced:
    """Whether `find_weighted_quantiles` can take these arguments."""
    axes, ignores_nan = resolve_slice_axes(axis, x.ndim), wanted.ignores_nan
    own = tuple(sorted(axes))
    total: Any = trace_reduction("sum", _spread_weights(x, weights, axes, ignores_nan), own, False)
    is_empty = ~trace_reduction("any", (x == x) | (not ignores_nan), own, False)
    conditions = ((total > 0) & (total < np.inf)) | is_empty, weights >= 0, (q >= 0) & (q <= 1)
    holds = (trace_reduction("all", each, tuple(range(each.ndim)), False) for each in conditions)
    return functools.reduce(operator.and_, holds)


def _line_up(text: Writer, x: Tensor, axes: Sequence[int]) -> Tensor:
    """`x` with a last axis along which its slices lie."""
    kept = [axis for axis in range(len(x.axes)) if axis not in axes]
    return text.flatten(text.transpose(x, [*kept, *axes]), len(kept))


def _reorder(text: Writer, x: Tensor, order: Tensor) -> Tensor:
    """NumPy's `take_along_axis` for the last axis."""
    kept = range(len(x.axes) - 1)
    indices = ", ".join([*(f"%d{axis}" for axis in kept), "%place"])
    body = [
        *(f"%d{axis} = linalg.index {axis} : index" for axis in kept),
        "%place = arith.index_cast %in : i64 to index",
        f"%found = tensor.extract {x.name}[{indices}] : {x.type}",
    ]
    return text.emit_generic(order, range(len(x.axes)), x.dtype, x.axes, " ".join(body), "%found")


def find_weighted_quantiles(
    x: Traced, q: Traced, weights: Traced, axis: Any, keepdims: bool, wanted: Quantiles
) -> Traced:
    """`q` has at most one axis."""
    # The order of these is that of the weights' axes.
    axes = resolve_slice_axes(axis, x.ndim)
    own, sign = sorted(axes), " unsigned" * (x.dtype.kind == "u")
    # As in NumPy, the shares are rounded as q was.
    share_type = from_name(wanted.q_type or "float64")

    def write(text: Writer, whole: Tensor, fractions: Tensor, spread: Tensor) -> Tensor:
        require_elements(whole, own, x.dtype)
        lines = _line_up(text, whole, own)
        kept = lines.axes[:-1]
        order = text.emit_op("argsort", [lines], sign, (INT64, lines.axes))[0]
        ordered = _reorder(text, _line_up(text, spread, own), order)
        sums = text.emit_op("scan sum", [ordered], "axis = -1", (FLOAT64, lines.axes))[0]
        total = text.emit_op("reduce max", [sums], "axis = -1", (FLOAT64, kept))[0]
        shares = text.apply("divf", sums, text.broadcast(total, lines.axes, range(len(kept))))
        if is_float(share_type):
            shares = text.convert(text.convert(shares, share_type), FLOAT64)
        # Each slice has its own ranks, so the op gives a list of results even for one q.
        listed = fractions.axes or (UNIT_AXIS,)
        pairs = listed + lines.axes
        shares = text.broadcast(shares, pairs)
        is_short = text.apply("cmpf olt,", shares, text.broadcast(fractions, pairs, range(q.ndim)))
        # An element without weight is no quantile, not even that of 0.
        is_zero = text.apply("cmpf oeq,", shares, text.constant(0, shares))
        passed = text.convert(text.apply("ori", is_short, is_zero), INT64)
        ranks = text.emit_op("reduce sum", [passed], "axis = -1", (INT64, pairs[:-1]))[0]
        shape = listed + reduce_shape(whole.axes, own, keepdims, UNIT_AXIS)
        if keepdims:
            places = [0, *(1 + axis for axis in range(x.ndim) if axis not in own)]
            ranks = text.broadcast(ranks, shape, places)
        flags = f"{' keepdim' * keepdims}{' nan = ignore' * wanted.ignores_nan}{sign}"
        found = text.emit_op(
            "select", [whole, ranks], f"axis = {own} clamp{flags}", (x.dtype, shape)
        )[0]
        return found if q.ndim else text.broadcast(found, shape[1:], [0, *range(len(shape) - 1)])

    operands = [x, q.astype(FLOAT64), _spread_weights(x, weights, axes, wanted.ignores_nan)]
    return x.graph.add(write, operands, x.dtype, q.ndim + x.ndim - (not keepdims) * len(own))
