"""`sort`, `argsort` and `topk`."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from red import _op_writers
from red._arrays import flatten
from red._axes import resolve_one_axis
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import to_supported
from red._flow import along
from red._op import Op
from red._recipe import Recipe
from red._top_k import TopK
from red._typing import Target, gives_array, gives_top

_SORT_KINDS = "quicksort", "mergesort", "heapsort", "stable"


def _split_top(
    operands: Sequence[Any], _out: None, k: Any, axis: Any, largest: Any, _dtype: str
) -> tuple[Recipe, list[Any]]:
    x = operands[0] if operands[0].shape else flatten(operands[0])
    source, rank, k = to_supported(x.dtype).name, len(x.shape), operator.index(k)
    axes = (resolve_one_axis(axis, rank),)
    if k < 0:
        raise ValueError(f"expected a k that is not negative, found {k}")
    return Recipe("topk", source, rank, axes, source, k=k, largest=bool(largest)), [x]


# `TopK._make` would take a sixth of the time of a small call.
_make_top = functools.partial(tuple.__new__, TopK)
_ARGSORT = Op("argsort", _op_writers.argsort, axis_place=0, flows=along(0))
_TOPK = Op("topk", _op_writers.topk, pack=_make_top, axis_place=1, split=_split_top, flows=along(1))
_SORT = Op("sort", _op_writers.sort, axis_place=0, flows=along(0))

_described = describe_parameters(
    PARAMETERS
    | {
        "axis": "The axis along which to sort. None flattens x first.",
        "kind": "NumPy's name for an algorithm. It changes nothing: a stable order suits all.",
        "order": "NumPy's fields of a structured array. It must be None.",
        "stable": "Changes nothing either. As in NumPy, it cannot be given with `kind`.",
        "descending": "Whether the largest elements come first.",
        "k": "How many elements to take from each slice.",
        "largest": "Whether to take the largest elements, and not the smallest.",
    }
)


def _check_kind(kind: str | None, stable: bool | None) -> None:
    # NumPy also takes the start of a name, such as "quick".
    is_known = (
        isinstance(kind, str)
        and kind
        and any(each.startswith(kind.lower()) for each in _SORT_KINDS)
    )
    if kind is not None and (not is_known or stable is not None):
        raise ValueError(
            f"expected `stable`, or a `kind` of {', '.join(_SORT_KINDS)}; found {kind!r}"
        )


@gives_array
@_described
def sort(
    x: Any,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    target: Target = None,
) -> Any:
    """A copy of x in which each slice ascends. -0 comes before +0, and NaNs after all numbers.

    Example:
        >>> red.sort([3.0, np.nan, 1.0])
        array([ 1.,  3., nan])
    """
    _check_kind(kind, stable)
    if order is not None:
        raise ValueError(f"expected no `order` for an array without fields, found {order!r}")
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    return dispatch(_SORT, (x,), (axis, descending), None, target)


@gives_array
@_described
def argsort(
    x: Any,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    target: Target = None,
) -> Any:
    """The positions that sort each slice, as `int64`.

    Equal elements keep their order, also with `descending`. A NaN ranks above every number.

    Example:
        >>> red.argsort([3, 1, 3, 2], descending=True)
        array([0, 2, 3, 1])
    """
    _check_kind(kind, stable)
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    return dispatch(_ARGSORT, (x,), (axis, descending, "int64"), None, target)


@gives_top
@_described
def topk(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    target: Target = None,
) -> Any:
    """The `k` largest elements of each slice, in descending order, and their positions.

    Of equal elements, the earlier one comes first. A NaN ranks above every number.

    Example:
        >>> red.topk([2, 9, 4, 9], 3)
        TopK(values=array([9, 9, 4]), indices=array([1, 3, 2]))
    """
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    return dispatch(_TOPK, (x,), (k, axis, largest, "int64"), None, target)
