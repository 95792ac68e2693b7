"""The scans that have a merge region: `scan_with` and `linear_recurrence`."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from red import _scan_writers
from red._arrays import is_number
from red._axes import resolve_one_axis
from red._dask import has_dask_array
from red._dask_scans import Resume
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import BOOL, FLOAT64, INT64, DType, is_float, to_supported, widen_float8
from red._flow import Lies, along
from red._fusion.stand_in import find_recording
from red._members import MERGE_PARAMETERS, read_members, restore_order
from red._merges import Constants, Merge, read_bits, restore_constants, trace_scan
from red._op import Op
from red._traced import WEAK_TYPES, Traced
from red._typing import Target

_SCAN_PARAMETERS = {
    "axis": "The axis along which to scan.",
    "reverse": "Whether to scan from the last element to the first.",
}


def _write_scan(*given: Any) -> tuple[Traced, ...]:
    *operands, axis, reverse, merge, constants, first = given
    members = restore_constants(merge, restore_order(operands, first), constants)
    number = resolve_one_axis(axis, max(each.ndim for each in members))
    return trace_scan(merge, members, number, bool(reverse))


def _resume_scan(
    at: Resume,
    blocks: Sequence[Any],
    _axis: Any,
    _reverse: Any,
    merge: Merge,
    constants: Constants,
    first: int,
) -> tuple[list[Any], Any]:
    """Scans one chunk of a Dask array, with the last state of the chunk before in front."""
    given = zip(restore_order(blocks, first), constants, merge.dtypes, strict=True)
    members = [
        np.broadcast_to(read_bits(bits, dtype) if bits else x, blocks[0].shape).astype(dtype)
        for x, bits, dtype in given
    ]
    if at.carry:
        members = [at.prepend(*pair) for pair in zip(at.carry, members, strict=True)]
    options = at.axis, at.reverse, merge, (None,) * len(members), 0
    results = dispatch(_SCAN_WITH, tuple(members), options, None, at.target)
    results = [at.drop_first(each) if at.carry else each for each in results]
    return results, [at.take_last(each) for each in results]


_SCAN_WITH = Op("scan_with", _write_scan, pack=tuple, resume=_resume_scan, flows=along(0))


@describe_parameters(MERGE_PARAMETERS | _SCAN_PARAMETERS)
def scan_with(
    merge: Callable[[Any, Any], Any],
    x: Any,
    axis: SupportsIndex = -1,
    *,
    reverse: bool = False,
    target: Target = None,
) -> Any:
    """Merges the elements up to each one, with a merge that you write.

    The merge need not be commutative. Its first argument is the state of the elements that the scan
    has met first, so with `reverse` that of the higher indices.

    Example:
        >>> def fill_forward(earlier, later):
        ...     return np.where(np.isnan(later), earlier, later)
        >>> red.scan_with(fill_forward, np.array([1.0, np.nan, np.nan, 4.0, np.nan]))
        array([1., 1., 1., 4., 4.])
    """
    call = read_members(merge, x, target)
    options = _require_axis(axis), reverse, *call.options
    return call.pack(dispatch(_SCAN_WITH, call.operands, options, None, target))


def _require_axis(axis: Any) -> Any:
    if axis is None:
        raise TypeError("expected an integer for an axis, found None")
    return axis


def _promote(dtypes: Sequence[DType], are_weak: Sequence[bool]) -> DType:
    """The type of a * h + b. A number of Python's takes the type of the arrays, if it can."""
    strong = [widen_float8(each) for each, weak in zip(dtypes, are_weak, strict=True) if not weak]
    dtype = strong[0] if strong else INT64
    for other in strong:
        dtype = to_supported(np.multiply.resolve_dtypes((dtype, other, None))[2])
    if not is_float(dtype) and any(map(is_float, dtypes)):
        return FLOAT64
    return INT64 if dtype == BOOL else dtype


def _write_recurrence(
    first: Traced,
    second: Traced,
    initial: Traced | None,
    axis: Any,
    reverse: Any,
    starts_with_a: bool,
    are_weak: tuple[bool, ...],
    dtype: DType | None,
) -> Any:
    given = [each.dtype for each in (first, second, initial) if each is not None]
    a, b = (first, second) if starts_with_a else (second, first)
    dtype = _promote(given, are_weak) if dtype is None else dtype
    return _scan_writers.linear_recurrence(a, b, initial, axis, reverse, dtype)


def _resume_recurrence(
    at: Resume, blocks: Sequence[Any], _axis: Any, _reverse: Any, starts_with_a: bool, *_: Any
) -> tuple[list[Any], Any]:
    """Runs one chunk of a Dask array, from the last state of the chunk before."""
    (first, second, initial), (dtype,) = blocks, at.dtypes
    if at.carry:
        (initial,) = at.carry
    elif not first.size:
        initial = None
    elif initial is not None and not is_number(initial):
        initial = at.take_last(initial)
    # Halves are not rounded between chunks.
    wide = np.promote_types(dtype, np.float32) if is_float(dtype) else dtype
    options = at.axis, at.reverse, starts_with_a, (), wide
    h = dispatch(_RECURRENCE, (first, second, initial), options, None, at.target)
    return [h.astype(dtype, copy=False)], [at.take_last(h)]


_RECURRENCE = Op(
    "linear_recurrence",
    _write_recurrence,
    resume=_resume_recurrence,
    flows=along(0, Lies.BROADCAST, Lies.ACROSS_SLICES),
)


def _add_axis(initial: Any, axis: Any, rank: int) -> Any:
    """Gives `initial` the axis of the scan, so that Dask can cut it as it does the others."""
    initial = initial if hasattr(initial, "ndim") else np.asarray(initial)
    number = resolve_one_axis(axis, rank)
    if initial.ndim < rank:
        initial = initial[(None,) * (rank - 1 - initial.ndim)][(slice(None),) * number + (None,)]
    if initial.ndim > rank or initial.shape[number] != 1:
        raise ValueError(f"expected one `initial` for each slice, found the shape {initial.shape}")
    return initial


@describe_parameters(
    PARAMETERS
    | _SCAN_PARAMETERS
    | {
        "a": "The factor of each step: an array that broadcasts against b, or a number.",
        "b": "What each step adds. The result is in the library of this array.",
        "initial": "The state before the first step: a number, or an array that broadcasts to the "
        "result without its `axis`.",
    }
)
def linear_recurrence(
    a: Any,
    b: Any,
    axis: SupportsIndex = -1,
    *,
    initial: Any = 0,
    reverse: bool = False,
    target: Target = None,
) -> Any:
    """h[t] = a[t] * h[t - 1] + b[t], as in a linear RNN or a moving average.

    With `reverse` it is h[t] = a[t] * h[t + 1] + b[t], as for discounted returns. The type is that
    of `a * initial + b`. Halves are computed as `float32`, and integers wrap.

    Example:
        >>> red.linear_recurrence([1, 2, 0.5, 3], [1, 1, 4, -2])
        array([ 1. ,  3. ,  5.5, 14.5])
        >>> red.linear_recurrence(0.5, [0.0, 0.0, 8.0], reverse=True)
        array([2., 4., 8.])
    """
    if a is None or b is None:
        raise TypeError("expected arrays or numbers for a and b, found None")
    # A call works where its first operand is, so that should be an array.
    starts_with_a = is_number(b)
    given = [a, b] if starts_with_a else [b, a]
    if initial is not None and not (type(initial) is int and initial == 0):
        recording = find_recording(a, b, initial)
        is_lazy = not is_number(initial) and has_dask_array(
            [a, b, initial, *(recording.inputs if recording else ())]
        )
        given.append(_add_axis(initial, axis, max(np.ndim(a), np.ndim(b))) if is_lazy else initial)
    are_weak = tuple(type(each) in WEAK_TYPES for each in given)
    typed = [
        np.asarray(x)[()] if is_weak else x for x, is_weak in zip(given, are_weak, strict=True)
    ]
    options = _require_axis(axis), reverse, starts_with_a, are_weak, None
    return dispatch(_RECURRENCE, (*typed, None)[:3], options, None, target)
