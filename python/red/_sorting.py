"""`argsort` and `topk`."""

import math
import operator
from dataclasses import replace
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from red._arrays import Operand
from red._device import dense_strides
from red._dtypes import INT64
from red._functions import Target
from red._jit import Call, plain_calls
from red._native import try_cached_function
from red._replay import describe_call, find_replay


def _flatten(x: Operand) -> Operand:
    if isinstance(x, np.ndarray):
        return x.reshape(-1)
    if x.strides != dense_strides(x.shape):
        raise ValueError("expected a dense array on a GPU for axis=None")
    return replace(x, shape=(math.prod(x.shape),), strides=(1,))


def _resolve(x: Operand, axis: SupportsIndex | None) -> tuple[Operand, int, str]:
    """The array to sort, its axis, and the clauses that say so. A scalar is one slice."""
    if axis is None or not x.shape:
        x = _flatten(x)
    if isinstance(axis, bool | np.bool_):
        raise TypeError("expected an integer for an axis, found a bool")
    number = normalize_axis_index(0 if axis is None else operator.index(axis), len(x.shape))
    return x, number, f"axis = {number}" + " unsigned" * (x.dtype.kind == "u")


def argsort(
    x: Any, axis: SupportsIndex | None = -1, *, descending: bool = False, target: Target = None
) -> Any:
    """The positions that sort each slice. Stable in both directions; NaNs rank above all."""
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    options = "argsort", axis, descending, target
    if cached := try_cached_function(plain_calls, options, x):
        return cached[0]
    call_key = describe_call(None, options, (x,))
    if call_key and (replay := find_replay(call_key)):
        return replay.run((x,))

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
) -> tuple[Any, Any]:
    """The first `k` values and positions of the descending order, or the ascending one."""
    if axis is None and type(x) is np.ndarray:
        x, axis = x.reshape(-1), 0
    options = "topk", k, axis, largest, target
    if cached := try_cached_function(plain_calls, options, x):
        return cached[0], cached[1]
    call_key = describe_call(None, options, (x,))
    if call_key and (replay := find_replay(call_key)):
        values, positions = replay.run((x,))
        return values, positions

    call = Call(x, target)
    if cached := try_cached_function(plain_calls, options, call.x):
        return call.adopt(cached[0]), call.adopt(cached[1])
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
        results = [y if shape else _flatten(y) for y in (values, positions)]
        call.run_op(op, [array], results, options if array is call.x else None)
        call.keep_replay(call_key, (x,), tuple)
        return call.adopt(values), call.adopt(positions)
