"""`argsort` and `topk`."""

import operator
from typing import Any, SupportsIndex

import numpy as np

from red._arrays import Operand, flatten
from red._axes import resolve_sorted_axis
from red._dask import find_dask_array, find_top_lazily, sort_lazily
from red._dtypes import INT64
from red._functions import Target
from red._jit import Call, plain_calls
from red._native import try_cached_function
from red._replay import describe_call, find_replay
from red._top_k import TopK

_SORT_KINDS = "quicksort", "mergesort", "heapsort", "stable"


def _resolve(x: Operand, axis: SupportsIndex | None) -> tuple[Operand, int, str]:
    """The array to sort, its axis, and the clauses that say so. A scalar is one slice."""
    if axis is None or not x.shape:
        x = flatten(x)
    number = resolve_sorted_axis(axis, len(x.shape))
    return x, number, f"axis = {number}" + " unsigned" * (x.dtype.kind == "u")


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
    options = "argsort", axis, descending, target
    if cached := try_cached_function(plain_calls, options, x):
        return cached[0]
    call_key = describe_call(None, options, (x,))
    if call_key and (replay := find_replay(call_key)):
        return replay.run((x,))

    if (lazy := find_dask_array(x)) is not None:
        return sort_lazily(argsort, lazy, axis, descending=descending, target=target)

    call = Call(x, target)
    if cached := try_cached_function(plain_calls, options, call.x):
        return call.adopt(cached[0])
    array, _, clauses = _resolve(call.x, axis)
    with call.entered():
        positions = call.allocate(array.shape, INT64)
        op = f"red.argsort %x0 {clauses}{' descending' * bool(descending)}"
        call.run_op(op, [array], [positions], options if array is call.x else None)
        call.keep_replay(call_key, (x,))
        return call.adopt(positions)


def topk(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    target: Target = None,
) -> TopK:
    """The first `k` values and positions of the descending order, or the ascending one."""
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    options = "topk", k, axis, largest, target
    if cached := try_cached_function(plain_calls, options, x):
        return TopK._make(cached)
    call_key = describe_call(None, options, (x,))
    if call_key and (replay := find_replay(call_key)):
        return TopK._make(replay.run((x,)))
    if (lazy := find_dask_array(x)) is not None:
        return TopK._make(find_top_lazily(lazy, k, axis, largest, target))

    call = Call(x, target)
    if cached := try_cached_function(plain_calls, options, call.x):
        return TopK._make(map(call.adopt, cached))
    array, number, clauses = _resolve(call.x, axis)
    count = operator.index(k)
    if not 0 <= count <= array.shape[number]:
        raise ValueError(f"expected k from 0 to {array.shape[number]}, found {count}")
    shape = (*array.shape[:number], count, *array.shape[number + 1 :])
    # As in PyTorch, the top of a scalar is a scalar.
    if count and not call.x.shape and axis is not None:
        shape = ()
    with call.entered():
        values, positions = call.allocate(shape, array.dtype), call.allocate(shape, INT64)
        op = f"red.topk {'max' if largest else 'min'} %x0 {clauses} k = {count}"
        results = [y if shape else flatten(y) for y in (values, positions)]
        call.run_op(op, [array], results, options if array is call.x else None)
        call.keep_replay(call_key, (x,), tuple)
        return TopK(call.adopt(values), call.adopt(positions))
