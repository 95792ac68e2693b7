"""Writes the programs for a user's own merge, once that has been traced to the text of a region."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from red._arrays import is_number
from red._axes import reduce_shape
from red._broadcasting import join_axes
from red._dtypes import BOOL, DType, from_name, to_mlir_type
from red._jit import MOST_CACHED
from red._native import pack_number
from red._traced import Graph, Traced
from red._writer import UNIT_AXIS, Tensor, Writer, spell_operands


class Merge(NamedTuple):
    """A merge as plain values, so that it can be a key, travel to a worker, and be pickled.

    A *state* is a few numbers, its *fields*. Each element is a state, whose fields come from the
    members of x.
    """

    # The block of the region, up to its terminator. It takes the fields of two states.
    block: str
    # The operands of the terminator, with their types.
    yielded: str
    # For each field, the name of its type, and the bits of its identity from `spell_bits`.
    types: tuple[str, ...]
    identity: tuple[str, ...]
    commutative: bool
    # Whether the user's states are tuples, and not single numbers.
    is_tuple: bool

    @property
    def dtypes(self) -> list[DType]:
        return [from_name(each) for each in self.types]

    @property
    def region(self) -> str:
        return f" {{ {self.block} red.yield {self.yielded} }}"

    def spell_identity(self) -> str:
        return f"identity = [{', '.join(map(_spell_attribute, self.identity, self.dtypes))}]"

    def spread_members(self, text: Writer, members: Sequence[Tensor], op: str) -> list[Tensor]:
        """The inputs of `op`: each member in the type of its field, and in the shape of all."""
        whole = join_axes(members, op)
        return [text.broadcast(each, whole) for each in map(text.convert, members, self.dtypes)]


# For each member of x, its bits if it is compiled in, and else None.
Constants = tuple[str | None, ...]


def spell_bits(number: Any, dtype: DType) -> str:
    """The bits of `number` as a `dtype`, in MLIR's syntax. As text, a NaN equals itself."""
    return hex(int.from_bytes(pack_number(dtype, number).tobytes(), "little"))


def read_bits(bits: str, dtype: DType) -> Any:
    return np.frombuffer(int(bits, 16).to_bytes(dtype.itemsize, "little"), dtype)[0]


def _spell_attribute(bits: str, dtype: DType) -> str:
    return str(bits != "0x0").lower() if dtype == BOOL else f"{bits} : {to_mlir_type(dtype)}"


def fold_constants(merge: Merge, members: Sequence[Any]) -> tuple[list[Any], Constants]:
    """Chooses the numbers to compile in, and gives the members with None in their places.

    A number that is 0, 1 or its field's identity is part of the algorithm. Knowing it saves much
    of the first merges: the two largest take half the time. Any other number may change from call
    to call, so the kernel takes it as an argument.
    """
    constants: list[str | None] = [None] * len(members)
    for place, (member, dtype) in enumerate(zip(members, merge.dtypes, strict=True)):
        if is_number(member):
            bits = spell_bits(member, dtype)
            if bits in ("0x0", merge.identity[place]) or member == 1:
                constants[place] = bits
    return [None if bits else x for x, bits in zip(members, constants, strict=True)], (*constants,)


def _trace_op(
    op: str,
    clauses: str,
    merge: Merge,
    members: Sequence[Traced],
    reduced: Sequence[int] = (),
    keepdims: bool = False,
) -> tuple[Traced, ...]:
    """An op whose region is `merge`, of members that broadcast against one another."""
    dtypes, rank = merge.dtypes, max(each.ndim for each in members)

    def write(text: Writer, *tensors: Tensor) -> list[Tensor]:
        inputs = merge.spread_members(text, tensors, op)
        axes = reduce_shape(inputs[0].axes, reduced, keepdims, UNIT_AXIS)
        results = [(dtype, axes) for dtype in dtypes]
        return text.emit_op(op, inputs, clauses, *results, region=merge.region)

    return members[0].graph.add_several(
        write, members, dtypes, rank - (not keepdims) * len(reduced)
    )


def restore_constants(merge: Merge, given: Sequence[Any], constants: Constants) -> list[Traced]:
    """The traced members, with those that `fold_constants` has taken out."""
    graph: Graph = next(each.graph for each in given if each is not None)
    return [
        graph.add_constant(read_bits(bits, dtype), dtype) if bits else member
        for member, bits, dtype in zip(given, constants, merge.dtypes, strict=True)
    ]


def trace_merge(
    merge: Merge, given: Sequence[Any], constants: Constants, axes: Sequence[int], keepdims: bool
) -> tuple[Traced, ...]:
    """Reduces the members, and gives each field."""
    clauses = (
        f"axis = {sorted(axes)}{' keepdim' * keepdims}{' commutative' * merge.commutative} "
        f"{merge.spell_identity()}"
    )
    members = restore_constants(merge, given, constants)
    return _trace_op("reduce_with", clauses, merge, members, axes, keepdims)


def trace_scan(
    merge: Merge, members: Sequence[Traced], axis: int, reverse: bool, exclusive: bool = False
) -> tuple[Traced, ...]:
    """Scans the members, and gives each field."""
    clauses = f"axis = {axis}{' reverse' * reverse}"
    clauses += f" exclusive {merge.spell_identity()}" * exclusive
    return _trace_op("scan_with", clauses, merge, members)


@functools.lru_cache(MOST_CACHED)
def bind_start(merge: Merge, constants: Constants, axes: tuple[int, ...]) -> Callable[..., Any]:
    """The function from the members of a chunk to the fields of its partial state."""
    return lambda *members: trace_merge(merge, members, constants, axes, keepdims=False)


@dataclass(frozen=True)
class MergingOwn:
    """The function that merges two partial states, whose fields have been flattened."""

    merge: Merge

    def write(self) -> str:
        text, dtypes = Writer(), self.merge.dtypes
        inputs = [text.take_tensor(dtype, [0]) for dtype in dtypes * 2]
        axes = inputs[0].axes
        outputs = [text.emit(f"tensor.empty({axes[0].size}) :", dtype, axes) for dtype in dtypes]
        unused = "".join(f", %out{n}: {to_mlir_type(dtype)}" for n, dtype in enumerate(dtypes))
        maps = ", ".join(["affine_map<(d) -> (d)>"] * 3 * len(dtypes))
        op = (
            f'linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}} '
            f"ins({spell_operands(inputs)}) outs({spell_operands(outputs)}) "
            f"{{ {self.merge.block.replace('):', f'{unused}):', 1)} "
            f"linalg.yield {self.merge.yielded} }} -> ({', '.join(y.type for y in outputs)})"
        )
        return text.finish(text.define_several(op, [(dtype, axes) for dtype in dtypes]))
