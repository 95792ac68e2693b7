"""Reads the arguments that `reduce_with` and `scan_with` share: a merge, and its *members*.

The members are the arrays and numbers of `x`, one for each field of a state.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from red._arrays import read_number
from red._documentation import PARAMETERS
from red._dtypes import DType, is_float, to_supported
from red._fusion.forms import NUMBER_TYPES, Form, read
from red._fusion.merging import trace_block, type_number
from red._fusion.stand_in import StandIn
from red._lazy import refuse_lazy
from red._merges import Constants, Merge, fold_constants, spell_bits
from red._native import DefaultFloatMode
from red._settings import check_target
from red._typing import Target

# The ops' own limit.
_MOST_FIELDS = 32
MERGE_PARAMETERS = PARAMETERS | {
    "merge": "Takes an earlier and a later state, and gives the state of both. It must be "
    "associative, and is written like a function for `fuse`, with operators and ufuncs.",
    "x": "An array, each of whose elements is a state. For a state of several numbers, a tuple "
    "with an array or a number for each; they broadcast. The result is then such a tuple.",
}


class MergeCall(NamedTuple):
    """What to dispatch for a merge and its members."""

    # The first array, and then the other members. One that is compiled in is None.
    operands: tuple[Any, ...]
    # The last of these is the place of the first array among the members.
    options: tuple[Merge, Constants, int]
    # Makes what the caller gets out of a result for each field.
    pack: Callable[[Any], Any]


def restore_order(operands: Sequence[Any], first: int) -> list[Any]:
    """A call works where its first operand is, so the first array, at `first`, goes in front."""
    return [*operands[1 : first + 1], operands[0], *operands[first + 1 :]]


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


def read_members(
    merge: Callable[[Any, Any], Any],
    x: Any,
    target: Target,
    identities: Sequence[Any] | None = None,
    commutative: bool = False,
) -> MergeCall:
    """Traces `merge` for the members of `x`. A scan has no `identities`, and gets zeros."""
    check_target(target)
    if not callable(merge):
        raise TypeError(f"expected a function for merge, found {type(merge).__name__}")
    # A named tuple gives its type to the states that the merge sees, and to the result.
    pack = getattr(type(x), "_make", tuple) if issubclass(type(x), tuple) else None
    members = list(x) if pack else [x]
    if not 1 <= len(members) <= _MOST_FIELDS:
        raise ValueError(f"expected 1 to {_MOST_FIELDS} members in x, found {len(members)}")
    identities = [0] * len(members) if identities is None else identities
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
        commutative,
        pack is not None,
    )

    # The first array is no constant, even if it is a scalar: the call needs it to know its place.
    leader, members[first] = members[first], None
    members, constants = fold_constants(traced, members)
    del members[first]
    return MergeCall((leader, *members), (traced, constants, first), pack or operator.itemgetter(0))
