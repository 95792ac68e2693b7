"""`argsort` and `topk`."""

import math
import operator
from dataclasses import replace
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from red._arrays import Operand
from red._dtypes import INT64
from red._functions import Target
from red._whole_op import Call, is_dense


def _flatten(x: Operand) -> Operand:
    if isinstance(x, np.ndarray):
        return x.reshape(-1)
    if not is_dense(x):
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
    call = Call(x, target)
    array, _, clauses = _resolve(call.x, axis)
    with call.entered():
        positions = call.allocate(array.shape, INT64)
        call.run(
            f"red.argsort %x0 {clauses}{' descending' * bool(descending)}", [array], [positions]
        )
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
    call = Call(x, target)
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
        call.run(op, [array], [y if shape else _flatten(y) for y in (values, positions)])
        return call.adopt(values), call.adopt(positions)
