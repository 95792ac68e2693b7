"""`argsort` and `topk`."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from red import _op_writers
from red._arrays import flatten
from red._axes import resolve_sorted_axis
from red._dispatch import dispatch
from red._dtypes import to_supported
from red._functions import Target
from red._op import Op
from red._recipe import Recipe
from red._top_k import TopK

_SORT_KINDS = "quicksort", "mergesort", "heapsort", "stable"


def _split_top(
    operands: Sequence[Any], _out: None, k: Any, axis: Any, largest: Any, _dtype: str
) -> tuple[Recipe, list[Any]]:
    x = operands[0] if operands[0].shape else flatten(operands[0])
    source, rank, k = to_supported(x.dtype).name, len(x.shape), operator.index(k)
    axes = (resolve_sorted_axis(axis, rank),)
    if k < 0:
        raise ValueError(f"expected a k that is not negative, found {k}")
    return Recipe("topk", source, rank, axes, source, k=k, largest=bool(largest)), [x]


_ARGSORT = Op("argsort", _op_writers.argsort, axis_place=0)
_TOPK = Op("topk", _op_writers.topk, pack=TopK._make, axis_place=1, split=_split_top)


def argsort(
    x: Any,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
    target: Target = None,
) -> Any:
    """The positions that sort each slice. Stable in both directions; NaNs rank above all.

    `kind` and `stable` are NumPy's. They change nothing, since a stable order suits them all.
    """
    if kind is not None and (kind not in _SORT_KINDS or stable is not None):
        raise ValueError(
            f"expected `stable`, or a `kind` of {', '.join(_SORT_KINDS)}; found {kind!r}"
        )
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    return dispatch(_ARGSORT, (x,), (axis, descending, "int64"), None, target)


def topk(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    target: Target = None,
) -> Any:
    """The first `k` values and positions of the descending order, or the ascending one."""
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    return dispatch(_TOPK, (x,), (k, axis, largest, "int64"), None, target)
