"""`grouped` and `segmented`: reductions by label and by segment."""

from collections.abc import Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np

from red import _native
from red._arrays import find_library, read_number
from red._axes import resolve_one_axis
from red._dask import has_dask_array
from red._dask_segments import reduce_segments_lazily
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import DType, to_supported
from red._flow import Lies, along
from red._fusion.stand_in import StandIn
from red._fusion.updating import evaluate
from red._group_writers import (
    MOST_GROUPS,
    check_keys,
    check_label_count,
    check_offsets,
    choose_group_slice,
    make_size,
    reduce_groups,
)
from red._jit import Call
from red._kinds import find_kind
from red._lazy import refuse_lazy
from red._named_kinds import find_name, list_names, read_integer, read_variant
from red._op import Op
from red._recipe import Recipe
from red._traced import Traced, trace_reduction
from red._typing import Target

_TAKE_INITIAL = ("sum", "prod", "min", "max")


def _split(
    operands: Sequence[Any], _out: DType | None, name: str, variant: Any, axis: int
) -> tuple[Recipe, list[Any]]:
    x, labels, size, initial = operands
    number = resolve_one_axis(axis, len(x.shape))
    check_keys("labels", labels.dtype, len(labels.shape))
    check_label_count(labels.shape[0], x.shape[number])
    wanted = choose_group_slice(name, variant, to_supported(x.dtype), initial is not None)
    with _native.DefaultFloatMode():
        first = None if initial is None else np.asarray(initial).astype(wanted.result).item()
    recipe = Recipe(
        name,
        wanted.input.name,
        len(x.shape),
        (number,),
        wanted.result.name,
        initial=first,
        ddof=wanted.correction,
        tie="last" if wanted.last_tie else "first",
        groups=size.shape[0],
    )
    return recipe, [x, labels]


def _write_extremes(x: Traced) -> tuple[Traced, ...]:
    axes = tuple(range(x.ndim))
    return tuple(
        trace_reduction(name, x, axes, False, initial=find_kind(name).get_identity(x.dtype))
        for name in ("min", "max")
    )


_FLOWS = along(2, Lies.APART, Lies.APART)
_REDUCE = Op("grouped", reduce_groups, split=_split, flows=_FLOWS)
# Offsets have no partial states.
_REDUCE_SEGMENTS = Op("segmented", reduce_groups, flows=_FLOWS)
_EXTREMES = Op("extremes", _write_extremes, pack=tuple)


def to_host(x: Any, target: Target) -> Any:
    """A small array of any library or device as NumPy's. In `red.fuse` it is computed now."""
    call = Call(evaluate(x.recording, x) if type(x) is StandIn else x, target)
    with call.entered():
        return call.download(call.x)


def find_extremes(x: Any, target: Target) -> tuple[Any, Any]:
    """The least and the largest element, from one pass. If there is none, the least is larger."""
    found = dispatch(_EXTREMES, (x,), (), None, target)
    return to_host(found[0], target)[()], to_host(found[1], target)[()]


def read_keys(keys: Any) -> Any:
    """A list becomes an array, of integers even if it is empty."""
    if not isinstance(keys, list | tuple | range):
        return keys
    refuse_lazy("labels or offsets", keys)
    return np.asarray(keys, None if len(keys) else np.int64)


def _read_options(kind: Any, axis: Any, options: dict[str, Any]) -> tuple[Any, tuple[Any, ...]]:
    """The operand `initial`, and the options of the op."""
    if (name := find_name(kind)) is None:
        raise ValueError(f"expected one of the names {list_names()} for kind, found {kind!r}")
    initial: Any = (
        options.pop("initial", None) if name.removeprefix("nan") in _TAKE_INITIAL else None
    )
    if initial is not None and type(initial) is not StandIn:
        initial = np.asarray(read_number(initial))[()]
    if initial is not None and initial.ndim:
        raise ValueError(f"expected a number for `initial`, found {initial.ndim} axes")
    number = read_integer("axis", axis, -(2**31), 2**31)
    return initial, (name, read_variant(name, options, "groups"), number)


def _count_groups(labels: Any, target: Target) -> int:
    if has_dask_array([labels]):
        raise TypeError("expected `size` with labels in a Dask array, which would have to be read")
    largest = find_extremes(labels, target)[1]
    check_keys("labels", largest.dtype, 1)
    return max(int(largest) + 1, 0)


def _refuse_labels(labels: Any, size: int) -> NoReturn:
    values = np.asarray(find_library(labels).view(None))
    place = int(np.argmax(values >= size))
    raise IndexError(
        f"expected labels below the size {size}, found {values[place]} at place {place}"
    ) from None


_described = describe_parameters(
    PARAMETERS
    | {
        "kind": 'The name of a reduction, such as "sum", "nanmean" or "argmax".',
        "labels": "An integer for each place along the axis: the number of its group. A negative "
        "one is skipped.",
        "offsets": "Ascending places along the axis. There is one segment less than offsets.",
        "axis": "The axis that is grouped. In the result it runs over the groups.",
        "size": "The number of groups. By default it is the largest label plus 1.",
        "options": "Those of the reduction: `dtype`, `initial`, `ddof`, `correction` or `tie`.",
    }
)


@_described
def grouped(
    kind: str,
    x: Any,
    labels: Any,
    axis: SupportsIndex = 0,
    *,
    size: SupportsIndex | None = None,
    out: Any = None,
    target: Target = None,
    **options: Any,
) -> Any:
    """The reduction of the elements that have each label.

    An empty group gives the identity, such as 0 for a sum and -inf for a maximum, or else NaN. A
    position counts along the axis of x, and is -1 if no element counts.

    Example:
        >>> red.grouped("mean", [1.0, 10.0, 3.0, 7.0], [0, 2, 0, -1])
        array([ 2., nan, 10.])
        >>> red.grouped("argmax", [1.0, 10.0, 3.0, 7.0], [0, 2, 0, -1])
        array([ 2, -1,  1])
    """
    initial, own = _read_options(kind, axis, options)
    labels = read_keys(labels)
    count = read_integer(
        "size", _count_groups(labels, target) if size is None else size, 0, MOST_GROUPS
    )
    try:
        return dispatch(_REDUCE, (x, labels, make_size(count), initial), own, out, target)
    except IndexError as error:
        # The kernel tells only that some label is wrong.
        if type(error) is not IndexError or type(x) is StandIn or has_dask_array([x, labels]):
            raise
        _refuse_labels(labels, count)


@_described
def segmented(
    kind: str,
    x: Any,
    offsets: Any,
    axis: SupportsIndex = 0,
    *,
    out: Any = None,
    target: Target = None,
    **options: Any,
) -> Any:
    """The reduction of `x[offsets[i]:offsets[i + 1]]` along the axis, for each i.

    Empty segments and positions are as for `grouped`.

    Example:
        >>> red.segmented("sum", [1, 2, 3], [0, 1, 1, 3])
        array([1, 0, 5])
    """
    initial, own = _read_options(kind, axis, options)
    offsets = read_keys(offsets)
    if has_dask_array([x, offsets]):
        refuse_lazy("offsets", offsets)
        if out is not None:
            raise TypeError("expected no `out` for the segments of a Dask array")
        return reduce_segments_lazily(_REDUCE, x, to_host(offsets, "cpu"), initial, own, target)
    try:
        return dispatch(_REDUCE_SEGMENTS, (x, offsets, None, initial), own, out, target)
    except ValueError as error:
        # The kernel tells only that some offset is wrong.
        if type(error) is ValueError and StandIn not in (type(x), type(offsets)):
            check_offsets(to_host(offsets, target), Call(x, target).x.shape[own[-1]])
        raise
