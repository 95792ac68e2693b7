"""`reduce_with`: a reduction whose merge the user writes."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from red._arrays import read_number
from red._axes import resolve_axes
from red._broadcasting import join_shapes
from red._chunks import Chunk
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import DType, is_float, to_supported
from red._fusion.forms import NUMBER_TYPES, Form, read
from red._fusion.merging import trace_block, type_number
from red._fusion.stand_in import StandIn
from red._lazy import refuse_lazy
from red._merges import Merge, fold_constants, read_bits, spell_bits, trace_merge
from red._native import DefaultFloatMode
from red._op import Op
from red._recipe import Recipe
from red._settings import check_target
from red._traced import Traced
from red._typing import ArrayT, Axis, ReadByNumpy, Target

# The op's own limit.
_MOST_FIELDS = 32
_PARAMETERS = PARAMETERS | {
    "merge": "Takes an earlier and a later state, and gives the state of both. It must be "
    "associative, and is written like a function for `fuse`, with operators and ufuncs.",
    "x": "An array, each of whose elements is a state. For a state of several numbers, a tuple "
    "with an array or a number for each; they broadcast. The result is then such a tuple.",
    "identity": "The result for an empty slice: a number, or a tuple like x.",
    "commutative": "A promise that merge(a, b) equals merge(b, a), which lets the kernel use "
    "vectors. Without it, elements meet in row-major order.",
}


def _restore_order(operands: Sequence[Any], first: int) -> list[Any]:
    """A call works where its first operand is, so the first array, at `first`, goes in front."""
    return [*operands[1 : first + 1], operands[0], *operands[first + 1 :]]


def _write(*given: Any) -> tuple[Traced, ...]:
    *operands, merge, constants, first, axis, keepdims = given
    rank = max(each.ndim for each in operands if each is not None)
    members, axes = _restore_order(operands, first), resolve_axes(axis, rank, "reduce_with")
    return trace_merge(merge, members, constants, axes, bool(keepdims))


def _split(operands: Sequence[Any], _out: None, *options: Any) -> tuple[Recipe, list[Any]]:
    merge, constants, first, axis, keepdims = options
    given = zip(_restore_order(operands, first), constants, merge.dtypes, strict=True)
    members = [read_bits(bits, dtype) if bits else x for x, bits, dtype in given]
    rank = len(join_shapes([each.shape for each in members], "reduce_with"))
    axes, name = tuple(sorted(resolve_axes(axis, rank, "reduce_with"))), merge.types[0]
    return Recipe("reduce_with", name, rank, axes, name, bool(keepdims), merge=(*merge,)), members


_REDUCE_WITH = Op("reduce_with", _write, pack=tuple, split=_split)


def _find_form(member: Any, target: Target) -> Form:
    if type(member) is StandIn:
        return member.node.form
    if hasattr(type(member), "__dask_graph__") and hasattr(member, "dtype"):
        return Form("numpy", to_supported(member.dtype), member.ndim)
    return read(member, target)[0]


def _spell_identity(number: Any, dtype: DType) -> str:
    if type(number) not in NUMBER_TYPES:
        refuse_lazy("the identity", number)
        given = np.asarray(read_number(number))
        if given.ndim or not (given.dtype.kind in "biu" or is_float(given.dtype)):
            raise TypeError(f"expected a number for each field of the identity, found {number!r}")
        with DefaultFloatMode():
            number = given.item()
    if not is_float(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not (low <= number <= high and number == int(number)):
            raise ValueError(f"expected an identity that {dtype} holds, found {number}")
    return spell_bits(number, dtype)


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
    check_target(target)
    if not callable(merge):
        raise TypeError(f"expected a function for merge, found {type(merge).__name__}")
    is_chunk = type(x) is Chunk
    x = x.array if is_chunk else x
    # A named tuple gives its type to the states that the merge sees, and to the result.
    pack = getattr(type(x), "_make", tuple) if issubclass(type(x), tuple) else None
    members = list(x) if pack else [x]
    identities = list(identity) if issubclass(type(identity), tuple | list) else [identity]
    if not 1 <= len(members) <= _MOST_FIELDS:
        raise ValueError(f"expected 1 to {_MOST_FIELDS} members in x, found {len(members)}")
    if len(identities) != len(members):
        raise ValueError(
            f"expected an identity with a number for each of the {len(members)} members of x, "
            f"found {len(identities)}"
        )

    places = [n for n, each in enumerate(members) if type(each) not in NUMBER_TYPES] or [0]
    forms = {place: _find_form(members[place], target) for place in places}
    first = next((place for place in places if not forms[place].is_scalar), places[0])
    beside = [each.dtype for each in forms.values()]
    members = [x if n in forms else type_number(x, beside) for n, x in enumerate(members)]
    dtypes = [forms[n].dtype if n in forms else x.dtype for n, x in enumerate(members)]
    block, yielded, dtypes = trace_block(merge, forms[first], dtypes, pack)
    traced = Merge(
        block,
        yielded,
        tuple(each.name for each in dtypes),
        tuple(map(_spell_identity, identities, dtypes)),
        bool(commutative),
        pack is not None,
    )

    # The first array is no constant, even if it is a scalar: the call needs it to know its place.
    leader, members[first] = members[first], None
    members, constants = fold_constants(traced, members)
    del members[first]
    operands = Chunk(leader) if is_chunk else leader, *members
    options = traced, constants, first, axis, keepdims
    found = dispatch(_REDUCE_WITH, operands, options, None, target)
    return found if is_chunk else pack(found) if pack else found[0]
