"""`bincount` and `histogram`: sums by label, with NumPy's arguments and counts."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from red import _functions, _native
from red._arrays import find_library
from red._dask import has_dask_array, run_alone, to_dask
from red._dask_arrays import from_graph_array, to_graph_array
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    is_float,
    is_from_ml_dtypes,
    to_supported,
)
from red._fusion.stand_in import StandIn
from red._gathering import search_edges
from red._group_writers import MOST_GROUPS, check_keys, make_size, reduce_groups
from red._groups import find_extremes, read_keys, to_host
from red._jit import MOST_CACHED, Call
from red._lazy import refuse_lazy
from red._named_kinds import read_integer
from red._op import Op, Options
from red._traced import Traced, trace_reduction
from red._typing import Target
from red._writer import Tensor, Writer

_INT32 = np.dtype(np.int32)


def _add_up(labels: Traced, weights: Traced | None, size: Traced, dtype: DType) -> Traced:
    """The number of each label, or the sum of its weights in `dtype`."""

    def write_terms(text: Writer, own: Tensor, given: Tensor | None = None) -> Tensor:
        if given and given.shape != own.shape:
            raise ValueError(f"expected the shape {own.shape} for weights, found {given.shape}")
        terms = given or text.fill(1, _INT32, own.axes)
        return terms if len(terms.axes) == 1 else text.flatten(terms)

    operands = [labels] if weights is None else [labels, weights]
    terms = labels.graph.add(write_terms, operands, _INT32 if weights is None else weights.dtype, 1)
    if labels.ndim != 1:
        labels = labels.graph.add(Writer.flatten, [labels], labels.dtype, 1)
    return reduce_groups(terms, labels, size, None, "sum", dtype.name, 0)


def _write_bincount(x: Traced, weights: Traced | None, size: Traced) -> Traced:
    check_keys("labels", x.dtype, x.ndim)
    return _add_up(x, weights, size, INT64 if weights is None else FLOAT64)


def _find_even_bins(x: Any, first: Any, last: Any, scale: Any, top: Any, *line: Any) -> Any:
    """The bin of each element as a float, or -1. It takes NumPy's arrays as well as traced ones.

    Edge j is `j * step + start`, for the two numbers of `line`. Computing the nearest edge and
    comparing with it is far quicker than looking it up.
    """
    start, step = line
    nearest = np.rint((x - first) * scale)
    edge = (nearest.astype(step.dtype) * step + start).astype(x.dtype)
    found = np.where(x < edge, nearest - 1, nearest)
    return np.where((x >= first) & (x <= last), np.where(found < top, found, top), -1)


def _truncate(text: Writer, x: Tensor) -> Tensor:
    """`Writer.convert` would go through `int64`, for which AVX2 has no instruction."""
    return text.emit(f"arith.fptosi {x.name} : {x.type} to", _INT32, x.axes)


def _sum_weights(labels: Traced, weights: Traced | None, size: Traced) -> Traced:
    is_wide = weights is not None and is_float(weights.dtype)
    return _add_up(labels, weights, size, FLOAT64 if is_wide else INT64)


def _write_even(a: Traced, weights: Traced | None, size: Traced, *numbers: Traced) -> Traced:
    bins = _find_even_bins(a.astype(numbers[0].dtype), *numbers)
    return _sum_weights(a.graph.add(_truncate, [bins], _INT32, a.ndim), weights, size)


def _write_uneven(
    a: Traced,
    weights: Traced | None,
    size: Traced,
    lower: Traced,
    first: Any,
    last: Any,
    depth: int,
) -> Traced:
    """`lower` has the lower edge of each bin."""
    x: Any = a.astype(lower.dtype)
    found: Any = search_edges(x, lower, depth)
    labels: Any = np.where((x >= first) & (x <= last), found, -1)
    return _sum_weights(labels, weights, size)


def _write_density(counts: Any, widths: Traced) -> Any:
    return counts / widths / trace_reduction("sum", counts, (0,), False)


_BINCOUNT = Op("bincount", _write_bincount)
_EVEN = Op("even_histogram", _write_even)
_UNEVEN = Op("uneven_histogram", _write_uneven)
_CONVERT = Op("convert", Traced.astype)
_DENSITY = Op("density", _write_density)


def _flatten(a: Any, weights: Any) -> tuple[Any, Any]:
    """Views of one axis, where the library has them. Without weights, any order will do."""
    if type(a) is np.ndarray and weights is None:
        return a.ravel("K"), None
    arrays = [each for each in (a, weights) if each is not None]
    if any(type(x) is StandIn or not hasattr(x, "reshape") or x.shape != a.shape for x in arrays):
        return a, weights
    return a.reshape(-1), None if weights is None else weights.reshape(-1)


def _count_block(
    op: Op, rest: Sequence[Any], options: Options, target: Target, a: Any, weights: Any = None
) -> Any:
    found = run_alone(dispatch, op, (*_flatten(a, weights), *rest), options, None, target)
    return found.reshape((1,) * a.ndim + found.shape)


def _count(
    op: Op, a: Any, weights: Any, rest: Sequence[Any], options: Options, target: Target
) -> Any:
    """Runs `op`. On Dask, each chunk has its own counts, which are then added."""
    if not has_dask_array([a, weights]):
        return dispatch(op, (a, weights, *rest), options, None, target)
    from dask.array import core

    arrays = [to_dask(each) for each in (a, weights) if each is not None]
    pairs = itertools.zip_longest(arrays[0].shape, arrays[-1].shape, fillvalue=-1)
    # Dask's NaN for an unknown extent fits any.
    if any(abs(own - other) > 0 for own, other in pairs):
        raise ValueError(f"expected the shape {arrays[0].shape} for weights, found {weights.shape}")
    task = functools.partial(_count_block, op, rest, options, target)
    axes = tuple(range(arrays[0].ndim))
    dtype = task(*(np.empty(0, each.dtype) for each in arrays)).dtype
    counts = core.blockwise(
        task,
        (*axes, len(axes)),
        *(item for each in arrays for item in (each, axes)),
        new_axes={len(axes): len(rest[0])},
        adjust_chunks=dict.fromkeys(axes, 1),
        token=f"red-{op.name}",
        meta=np.empty((0,) * (len(axes) + 1), dtype),
    )
    return _functions.sum(from_graph_array(counts), axes, target=target)


def _find_range(a: Any, target: Target) -> Any:
    """The least and the largest element of `a`, or no element if it has none. Dask reads it now."""
    if has_dask_array([a]):
        from dask.base import compute

        a = to_dask(a)
        if a.size == 0:
            return np.empty(0, a.dtype)
        lazy = (to_graph_array(each(a, target=target)) for each in (_functions.min, _functions.max))
        return np.array(compute(*lazy))
    least, largest = ends = find_extremes(a, target)
    return np.array(ends)[: 0 if least > largest else 2]


_described = describe_parameters(
    PARAMETERS
    | {
        "x": "Integers along one axis, none of them negative.",
        "a": "An array of any library, or a list. All its elements count.",
        "weights": "An array of the same shape. If given, each element counts with its weight.",
        "minlength": "The least number of counts.",
        "bins": "The number of even bins, their ascending edges, or one of NumPy's rules for "
        'their width, such as "auto".',
        "range": "The first and the last edge of even bins. By default, those of the elements.",
        "density": "Whether to scale the counts so that their integral is 1.",
    }
)


@_described
def bincount(
    x: Any, /, weights: Any = None, minlength: SupportsIndex = 0, *, target: Target = None
) -> Any:
    """`np.bincount`: how often each number from 0 up occurs.

    Example:
        >>> red.bincount([0, 3, 3, 1])
        array([1, 1, 0, 2])
    """
    least = read_integer("minlength", minlength, 0, MOST_GROUPS)
    ends = _find_range(x := read_keys(x), target)
    check_keys("labels", ends.dtype, getattr(x, "ndim", 0))
    if len(ends) and not 0 <= int(ends[0]) <= int(ends[1]) < MOST_GROUPS:
        wrong = ends[0] if ends[0] < 0 else ends[1]
        raise ValueError(f"expected numbers from 0 to {MOST_GROUPS - 1} in x, found {wrong}")
    size = max(int(ends[1]) + 1 if len(ends) else 0, least)
    return _count(_BINCOUNT, x, weights, [make_size(size)], (), target)


def _find_type(x: Any, target: Target) -> DType:
    if type(x) is StandIn:
        return x.node.form.dtype
    return to_supported(x.dtype) if has_dask_array([x]) else Call(x, target).x.dtype


def _widen(dtype: DType) -> DType:
    """The type as which NumPy's histograms can take elements of `dtype`."""
    return np.dtype(np.uint8) if dtype == BOOL else FLOAT32 if is_from_ml_dtypes(dtype) else dtype


def _find_edges(
    a: Any, dtype: DType, bins: Any, ends: Any, has_weights: bool, target: Target
) -> Any:
    """NumPy decides the edges, and refuses wrong arguments, from as few elements as it needs."""
    sample = np.empty(0, dtype)
    if isinstance(bins, str):
        refuse_lazy(f"bins={bins!r}", a)
        sample = to_host(a, target)
    elif type(bins) is StandIn or np.ndim(bins):
        refuse_lazy("bins", bins)
        bins = to_host(bins, target)
    elif read_integer("bins", bins, 1, MOST_GROUPS) and ends is None:
        sample = _find_range(a, target)
    weights = np.zeros(sample.shape) if has_weights else None
    return np.histogram_bin_edges(sample.astype(_widen(dtype), copy=False), bins, ends, weights)


@functools.lru_cache(MOST_CACHED)
def _fit_line(packed: bytes, dtype: DType, ends: tuple[float, ...]) -> tuple[Any, ...] | None:
    """The numbers with which `_find_even_bins` gives the bins of these edges, if any do.

    That function never falls as an element grows. So it is right everywhere if it is right on both
    sides of each edge. NumPy spaces the edges in their own type or in `float64`, so both are tried.
    """
    edges = np.frombuffer(packed, dtype)
    bins = len(edges) - 1
    probes = np.concatenate([edges[:-1], np.nextafter(edges[1:], edges[0]), edges[-1:]])
    wanted = np.concatenate([np.arange(bins), np.arange(bins), [bins - 1]])
    with np.errstate(all="ignore"), _native.DefaultFloatMode():
        for working in (dtype, FLOAT64):
            start, stop = np.array(ends, working)
            own = np.array([edges[0], edges[-1], bins / (stop - start), bins - 1], dtype)
            numbers = *own, start, (stop - start) / bins
            if np.array_equal(_find_even_bins(probes, *numbers), wanted):
                return numbers
    return None


def _count_between(a: Any, weights: Any, edges: Any, ends: Any, target: Target) -> Any:
    """`edges` have the type in which to compare. `ends` are the first and last before rounding."""
    size, numbers = make_size(len(edges) - 1), None
    if edges.dtype in (FLOAT32, FLOAT64) and len(edges) > 1:
        numbers = _fit_line(edges.tobytes(), edges.dtype, tuple(map(float, ends)))
    if numbers:
        return _count(_EVEN, a, weights, [size, *numbers], (), target)
    # With one edge there is no bin, and no element lies from 1 to 0.
    first, last = edges[[0, -1]] if len(edges) > 1 else np.array([1, 0], edges.dtype)
    lower = edges[: max(len(edges) - 1, 1)]
    depth = max(len(lower) - 1, 1).bit_length()
    return _count(_UNEVEN, a, weights, [size, lower, first, last], (depth,), target)


@_described
def histogram(
    a: Any,
    bins: Any = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: Any = None,
    *,
    target: Target = None,
) -> tuple[Any, Any]:
    """`np.histogram`: the count of each bin, and the edges of the bins, which are in host memory.

    Example:
        >>> red.histogram([0.5, 1.0, 1.5, 4.0], bins=2, range=(0, 4))
        (array([3, 1]), array([0., 2., 4.]))
    """
    dtype = _find_type(a, target)
    is_lazy = has_dask_array([a, weights])
    if not is_lazy:
        a, weights = _flatten(a, weights)
    edges = _find_edges(a, dtype, bins, range, weights is not None, target)
    if not len(edges):
        raise ValueError("expected at least one edge in bins, found none")
    compared = edges.astype(np.result_type(edges.dtype, _widen(dtype)))
    is_ranged = range is not None and np.ndim(bins) == 0 and operator.lt(*range)
    counts = _count_between(a, weights, compared, range if is_ranged else edges[[0, -1]], target)
    if weights is not None:
        own = _find_type(weights, target)
        counts = (
            counts.astype(own)
            if is_lazy
            else dispatch(_CONVERT, (counts,), (own.name,), None, target)
        )
    if density:
        widths = np.diff(edges).astype(FLOAT64)
        if is_lazy:
            counts = counts / widths / _functions.sum(counts, target=target)
        else:
            counts = dispatch(_DENSITY, (counts, widths), (), None, target)
    if is_lazy or type(counts) is StandIn:
        return counts, edges
    return counts, find_library(a).get_importer()(edges)
