"""`reduce_with`: a reduction whose merge the user writes."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from red._axes import resolve_axes
from red._broadcasting import join_shapes
from red._chunks import Chunk
from red._dispatch import dispatch
from red._documentation import describe_parameters
from red._flow import along
from red._members import MERGE_PARAMETERS, read_members, restore_order
from red._merges import read_bits, trace_merge
from red._op import Op
from red._recipe import Recipe
from red._traced import Traced
from red._typing import ArrayT, Axis, ReadByNumpy, Target

_PARAMETERS = MERGE_PARAMETERS | {
    "identity": "The result for an empty slice: a number, or a tuple like x.",
    "commutative": "A promise that merge(a, b) equals merge(b, a), which allows a faster "
    "kernel. Without it, elements meet in row-major order.",
}


def _write(*given: Any) -> tuple[Traced, ...]:
    *operands, merge, constants, first, axis, keepdims = given
    rank = max(each.ndim for each in operands if each is not None)
    members, axes = restore_order(operands, first), resolve_axes(axis, rank, "reduce_with")
    return trace_merge(merge, members, constants, axes, bool(keepdims))


def _split(operands: Sequence[Any], _out: None, *options: Any) -> tuple[Recipe, list[Any]]:
    merge, constants, first, axis, keepdims = options
    given = zip(restore_order(operands, first), constants, merge.dtypes, strict=True)
    members = [read_bits(bits, dtype) if bits else x for x, bits, dtype in given]
    rank = len(join_shapes([each.shape for each in members], "reduce_with"))
    axes, name = tuple(sorted(resolve_axes(axis, rank, "reduce_with"))), merge.types[0]
    return Recipe("reduce_with", name, rank, axes, name, bool(keepdims), merge=(*merge,)), members


_REDUCE_WITH = Op("reduce_with", _write, pack=tuple, split=_split, flows=along(-2))


@overload
def reduce_with(
    merge: Callable[[Any, Any], Any],
    x: tuple[Any, ...],
    identity: tuple[Any, ...],
    axis: Axis = None,
    *,
    keepdims: bool = False,
    commutative: bool = False,
    target: Target = None,
) -> tuple[Any, ...]: ...
@overload
def reduce_with(
    merge: Callable[[Any, Any], Any],
    x: ReadByNumpy,
    identity: float | np.generic,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    commutative: bool = False,
    target: Target = None,
) -> NDArray[Any]: ...
@overload
def reduce_with(
    merge: Callable[[Any, Any], Any],
    x: ArrayT,
    identity: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    commutative: bool = False,
    target: Target = None,
) -> ArrayT: ...
@overload
def reduce_with(
    merge: Callable[[Any, Any], Any],
    x: object,
    identity: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    commutative: bool = False,
    target: Target = None,
) -> Any: ...
@describe_parameters(_PARAMETERS)
def reduce_with(
    merge: Callable[[Any, Any], Any],
    x: Any,
    identity: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    commutative: bool = False,
    target: Target = None,
) -> Any:
    """Reduces each slice with a merge that you write.

    Example:
        >>> def two_largest(a, b):
        ...     runner_up = np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))
        ...     return np.maximum(a[0], b[0]), runner_up
        >>> x = np.array([[3.0, 9.0, 4.0], [1.0, 0.0, 2.0]])
        >>> red.reduce_with(two_largest, (x, -np.inf), (-np.inf, -np.inf), 1, commutative=True)
        (array([9., 2.]), array([4., 1.]))
    """
    is_chunk = type(x) is Chunk
    identities = list(identity) if issubclass(type(identity), tuple | list) else [identity]
    call = read_members(merge, x.array if is_chunk else x, target, identities, bool(commutative))
    leader, *others = call.operands
    operands = Chunk(leader) if is_chunk else leader, *others
    found = dispatch(_REDUCE_WITH, operands, (*call.options, axis, keepdims), None, target)
    return found if is_chunk else call.pack(found)
