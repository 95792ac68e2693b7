"""Traces a user's merge, for `red.reduce_with`, to the text of a region.

The merge runs on stand-ins, as a fused function does. It runs in every call, and so sees the
present value of what it reads. A region can use no value from outside, so each number that the
merge meets becomes a constant in the text.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from red import _native
from red._dtypes import FLOAT32, DType, is_float, to_supported
from red._fusion.forms import NUMBER_TYPES, Form, is_array, read
from red._fusion.recording import Node, Recording, active
from red._fusion.stand_in import StandIn
from red._fusion.watching import Watch
from red._graph_writer import write_steps
from red._jit import MOST_CACHED
from red._traced import Graph, Traced
from red._writer import Axes, Tensor, Writer, spell_operands

# The nodes of all merges. A merge is often a lambda that is made anew for each call.
_nodes: dict[Any, Any] = {}


def _refuse(what: str, way_round: str) -> NoReturn:
    raise TypeError(
        "expected a merge that computes elementwise, and can neither fail nor have an effect; "
        f"found {what}; {way_round.replace('the fused function', 'the merge')}"
    )


class _MergeRecording(Recording):
    """Refuses what a fused function may do and a merge may not."""

    __slots__ = ()

    def refuse(self, what: str, way_round: str) -> NoReturn:
        if self.nodes is None:
            super().refuse(what, way_round)
        try:
            _refuse(what, way_round)
        except TypeError as error:
            self.refusal = error
            raise

    def refuse_stranger(self) -> NoReturn:
        self.refuse("a traced value from outside the merge", "make it a member of x")

    def note_evaluation(self) -> None:
        self.refuse("a state that is printed, or written to an array", "return the state")

    def note_shape(self) -> None:
        self.refuse("the shape of a state", "pass the number in another way")

    def note_view(self, whole: Node, view: Node) -> None:
        self.refuse("a view of a state", "make each part a member of x")

    def note_op(self, name: str) -> None:
        self.refuse(f"red's {name}", "use operators and ufuncs")

    def take(self, x: Any, is_argument: bool = False) -> Node:
        if not isinstance(x, np.generic):
            form = read(x, self.target)[0]
            if form.ndim or form.is_on_device or form.library == "dask":
                self.refuse("an array from outside the merge", "make it a member of x")
        return super().take(x, is_argument)


class _RegionWriter(Writer):
    """Writes ops on scalars, where its callers take them for tensors of rank 0.

    An op that is there already is not written again. So the text depends on what the merge
    computes, and not on which of its numbers happened to be literals.
    """

    def __init__(self) -> None:
        super().__init__()
        self._names: dict[str, str] = {}
        self._constants: dict[str, Any] = {}

    def define(self, op: str) -> str:
        return self._names.setdefault(_to_scalars(op), f"%v{len(self._names)}")

    def _splat(self, scalar: str, dtype: DType, axes: Axes) -> Tensor:
        return Tensor(scalar, dtype, ())

    def fill(self, number: object, dtype: DType, axes: Axes) -> Tensor:
        filled = super().fill(number, dtype, axes)
        self._constants[filled.name] = number
        return filled

    def convert(self, x: Tensor, dtype: DType) -> Tensor:
        """A constant integer stays a constant, so that it can be a divisor."""
        if x.name in self._constants and x.dtype.kind in "iu" and dtype.kind in "iu":
            number = np.asarray(self._constants[x.name]).astype(x.dtype)
            return self.fill(number.astype(dtype), dtype, ())
        return super().convert(x, dtype)

    def is_safe_divisor(self, x: Tensor) -> bool:
        number = np.asarray(self._constants.get(x.name, 0)).astype(x.dtype)
        if int(number) in (0, -1):
            _refuse("an integer division that could trap", "divide by a constant, or use floats")
        return True

    def finish_block(self, results: Sequence[Tensor]) -> tuple[str, str]:
        """The fields `block` and `yielded` of a `Merge`."""
        lines = "".join(f"\n    {name} = {op}" for op, name in self._names.items())
        return f"^bb0({', '.join(self._parameters)}):{lines}", _to_scalars(spell_operands(results))

    def _add_parameter(self, kind: str) -> str:
        name = f"%field{len(self._parameters)}"
        self._parameters.append(f"{name}: {kind}")
        return name


def _to_scalars(text: str) -> str:
    return re.sub(r"tensor<(\w+)>", r"\1", text)


@functools.lru_cache(MOST_CACHED)
def _write_block(
    fields: tuple[Node, ...], outputs: tuple[Node, ...], inputs: tuple[bytes, ...]
) -> tuple[str, str]:
    """`fields` are those of both states, and `inputs` the bits of the numbers that met them."""
    graph = Graph()
    traced: dict[Node, Traced] = {
        each: graph.add(None, (), each.form.dtype, 0, True) for each in fields
    }
    # The nodes are visited from the outputs, and not by age, which depends on earlier merges.
    waiting = list(reversed(outputs))
    while waiting:
        node = waiting[-1]
        if missing := [each for each in node.operands if each not in traced]:
            waiting += reversed(missing)
        elif waiting.pop() in traced:
            continue
        elif node.plan is None:
            stored = None if node.slot is None else inputs[node.slot]
            number = node.constant if stored is None else np.frombuffer(stored, node.form.dtype)[0]
            traced[node] = graph.add_constant(number, node.form.dtype)
        elif node.plan.check:
            _refuse("an operation on integers that raises for some values", "use floats")
        else:
            traced[node] = node.plan.build(*map(traced.__getitem__, node.operands))
    results = [traced[y].astype(x.form.dtype) for y, x in zip(outputs, fields, strict=False)]
    text = _RegionWriter()
    with _native.DefaultFloatMode():
        tensors = write_steps(text, graph, ((),) * len(fields), states_ones=False)
    return text.finish_block([tensors[each.number] for each in results])


def _widen(field: DType, returned: DType) -> DType:
    """The type that a field needs, to hold both its own values and those that the merge gives."""
    if field == returned or is_float(field) != is_float(returned):
        return returned if is_float(returned) else field
    if is_float(field) and field.itemsize != returned.itemsize:
        return max(field, returned, key=lambda each: each.itemsize)
    return FLOAT32 if is_float(field) else np.promote_types(field, returned)


def _record(
    merge: Callable[..., Any], forms: Sequence[Form], pack: Callable[..., Any] | None
) -> tuple[tuple[Node, ...], tuple[Node, ...], tuple[bytes, ...]]:
    """Runs the merge once, and gives the arguments of `_write_block`."""
    recording = _MergeRecording(_nodes, StandIn, (), None, Watch(None), False)
    fields = tuple(
        _nodes.get(key := ("field", place, form)) or _nodes.setdefault(key, Node(form))
        for place, form in enumerate([*forms, *forms])
    )
    stand_ins = [StandIn(recording, each) for each in fields]
    states = stand_ins[: len(forms)], stand_ins[len(forms) :]
    token = active.set(recording)
    try:
        returned = merge(*(pack(each) if pack else each[0] for each in states))
        outputs = _take_state(recording, returned, forms, is_tuple=pack is not None)
    finally:
        active.reset(token)
        recording.close()
        if recording.refusal:
            raise recording.refusal
    return fields, outputs, tuple(each.tobytes() for each in recording.inputs)


def _take_state(
    recording: Recording, returned: Any, forms: Sequence[Form], is_tuple: bool
) -> tuple[Node, ...]:
    """The node of each field of what the merge has returned."""
    is_sequence = issubclass(type(returned), tuple | list)
    values = returned if is_sequence else [returned]
    if is_sequence != is_tuple or len(values) != len(forms):
        expected = f"a tuple of {len(forms)}" if is_tuple else "one value"
        found = f"a {type(returned).__name__} of {len(values)}" if is_sequence else "one value"
        raise TypeError(f"expected a merge that gives {expected}, as x is, found {found}")
    nodes = []
    for value, form in zip(values, forms, strict=True):
        if type(value) is StandIn:
            if value.recording is not recording:
                recording.refuse_stranger()
            nodes.append(value.node)
        elif type(value) in NUMBER_TYPES:
            nodes.append(recording.take(type_number(value, [form.dtype])))
        elif is_array(value) or isinstance(value, np.generic):
            nodes.append(recording.take(value))
        else:
            raise TypeError(f"expected a merge that gives numbers, found {type(value).__name__}")
    return tuple(nodes)


def type_number(number: float, dtypes: Sequence[DType]) -> Any:
    """A number of Python's as one of NumPy's, for a field beside arrays that have `dtypes`.

    It takes the first float type among those. But an integer often starts a count, so it never
    takes a type of fewer than 32 bits.
    """
    dtype = next(filter(is_float, dtypes), None)
    if dtype is None or type(number) is bool:
        dtype = to_supported(np.asarray(number).dtype)
    elif type(number) is int and dtype.itemsize < 4:
        dtype = FLOAT32
    return _native.pack_number(dtype, number)[()]


def trace_block(
    merge: Callable[..., Any], like: Form, dtypes: Sequence[DType], pack: Callable[..., Any] | None
) -> tuple[str, str, list[DType]]:
    """The fields `block` and `yielded` of a `Merge`, and the types of the state's fields.

    Those start as `dtypes`, and grow until they hold what the merge gives. The merge promotes as
    the library of `like` does. `pack` makes a state of its fields, or is None if it is one number.
    """
    like = like._replace(
        ndim=0, is_scalar=like.library == "numpy", is_weak=False, is_on_device=False
    )
    while True:
        fields, outputs, inputs = _record(
            merge, [like._replace(dtype=each) for each in dtypes], pack
        )
        wider = [_widen(old, new.form.dtype) for old, new in zip(dtypes, outputs, strict=True)]
        if wider == dtypes:
            return *_write_block(fields, outputs, inputs), wider
        dtypes = wider
