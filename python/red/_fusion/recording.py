"""Notes what one call of a fused function does to its arrays.

Equal operations on equal operands are the same node in every call of a function. So a repeated
call costs one look-up for each operation, and the nodes of its results identify its kernel.
"""

import contextlib
import contextvars
import itertools
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from red._fusion.forms import NUMBER_TYPES, Form, has_own_arithmetic, read
from red._fusion.operations import Plan, classify
from red._fusion.watching import Watch
from red._traced import REFUSAL, refuse

_MOST_NODES = 1 << 14
_STRANGER = "a value that was traced in another call", "return it, and do not store it"

# The recording that this thread is making.
active: contextvars.ContextVar["Recording | None"] = contextvars.ContextVar("active", default=None)
_ages = itertools.count()


class Node:
    """A value of a fused function: the input at a `slot`, a `constant`, or a `plan`'s result."""

    __slots__ = "age", "constant", "form", "kept", "operands", "plan", "reuse", "slot"

    def __init__(
        self, form: Form, plan: Plan | None = None, operands: Sequence["Node"] = ()
    ) -> None:
        self.form, self.plan, self.operands = form, plan, operands
        self.reuse = plan and plan.reuse
        self.slot: int | None = None
        self.constant: Any = None
        # The numbers whose ids are in this node's key, which must stay alive with it.
        self.kept: object = None
        # Sorting by age puts each node after its operands.
        self.age = next(_ages)


class Value:
    """What `StandIn` holds. An update in place changes `node`, and so every alias sees it."""

    __slots__ = "node", "recording"

    def __init__(self, recording: "Recording", node: Node) -> None:
        self.recording, self.node = recording, node


def _find_caller() -> FrameType:
    """The frame of the user's code that has asked for the present operation."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("red."):
        frame = frame.f_back
    return frame


class Recording:
    """The operations of one call of a fused function. `_native.record` adds each of them.

    An operation is a tuple of a planner and its options. `nodes` are those of the function's
    earlier calls, and `wrap` is the class of stand-ins.
    """

    __slots__ = (
        "_given",
        "_is_sealed",
        "arguments",
        "has_evaluated",
        "has_read_shape",
        "inputs",
        "libraries",
        "nodes",
        "refusal",
        "target",
        "viewed",
        "watch",
        "wrap",
    )

    def __init__(
        self,
        nodes: dict[Any, Any],
        wrap: type[Value],
        given: tuple[Any, ...],
        target: str | None,
        watch: Watch,
        is_sealed: bool,
    ) -> None:
        """`is_sealed` says that the function can reach its arguments by no other name."""
        if len(nodes) > _MOST_NODES:
            nodes.clear()
        # None once the function has returned.
        self.nodes: Any = nodes
        self.wrap, self._given, self.target = wrap, given, target
        self.watch, self._is_sealed = watch, is_sealed
        # The stand-in of each argument that is an array, and that array.
        self.arguments: list[tuple[Value, Any]] = []
        # Those arrays, and then the arrays and numbers that have met them.
        self.inputs: list[Any] = []
        # What makes the results of each library but NumPy, by the name that its forms have.
        self.libraries: dict[str, Any] = {}
        # Each node of which a view was taken, and that view. Unfused, the two share their memory.
        self.viewed: tuple[Node, ...] = ()
        # Whether the function has seen data, so that its nodes are not all that it has done.
        self.has_evaluated = False
        # Whether the function has seen extents, so that its nodes may serve no others.
        self.has_read_shape = False
        # A refusal holds even if the function catches it, since unfused it would not be raised.
        self.refusal: TypeError | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.close()
        self.watch.finish(error)

    def close(self) -> None:
        """Ends the recording. It drops its stand-ins, since that cycle would keep arrays alive."""
        self.nodes = None
        self.arguments.clear()

    def refuse(self, what: str, way_round: str) -> NoReturn:
        if self.nodes is None:
            what, way_round = _STRANGER
        try:
            refuse(what, way_round)
        except TypeError as error:
            self.refusal = error
            raise

    def refuse_stranger(self) -> NoReturn:
        self.refuse(*_STRANGER)

    def refuse_update_of_view(self) -> NoReturn:
        self.refuse("an update in place of a view, or of its array", "write `y = y + x`")

    def note_evaluation(self) -> None:
        """The function is about to see data."""
        self.has_evaluated = True

    def note_update(self) -> None:
        """The function is about to change an array of the caller's."""
        self.note_evaluation()

    def note_shape(self) -> None:
        """The function is about to see the extents of an array."""
        if self.nodes is None:
            self.refuse_stranger()
        self.has_read_shape = True

    def note_view(self, whole: Node, view: Node) -> None:
        # One of NumPy's scalars is a copy.
        if not view.form.is_scalar:
            self.viewed += whole, view

    @contextlib.contextmanager
    def making_copy(self) -> Iterator[None]:
        """The views that are taken in here lead only to a copy, so they forbid no later update."""
        viewed = self.viewed
        yield
        self.viewed = viewed

    def note_op(self, name: str) -> None:
        """The function is about to use the op of `red` that has `name`."""

    def add_argument(self, x: Any) -> Value:
        stand_in = self.wrap(self, self.take(x, True))
        self.arguments.append((stand_in, x))
        return stand_in

    def resume_after_update(self, stale: set[int]) -> None:
        """Watches the inputs again, after an array of the caller's has been updated in place.

        The inputs at the slots `stale` overlapped it, and are now copies of their old values.
        """
        owners = {stand_in.node.slot: (stand_in, x) for stand_in, x in self.arguments}
        for slot, x in enumerate(self.inputs[:]):
            if slot in owners and slot in stale:
                stand_in, array = owners[slot]
                stand_in.node = self.take(array, True)
            elif slot not in stale:
                self.inputs[slot] = self.watch.add(x, slot in owners)

    def take(self, x: Any, is_argument: bool = False) -> Node:
        """Makes the array `x` an input. The kernel reads it only after the function returns."""
        inputs, kind = self.inputs, type(x)
        key: Any
        if kind is np.ndarray and x.flags.aligned and x.dtype.isnative:
            key = len(inputs), x.dtype, x.ndim
        elif isinstance(x, np.generic):
            key = len(inputs), kind
        else:
            x, key = self._read(x)
        node: Node | None = self.nodes.get(key)
        if node is None:
            form = key[1] if type(key[1]) is Form else read(x, None)[0]
            node = self.nodes[key] = Node(form)
            node.slot = len(inputs)
        if node.form.is_scalar:
            x = np.asarray(x)
        elif not (is_argument and self._is_sealed) and node.form.library not in ("jax", "dask"):
            x = self.watch.add(x, is_argument)
        inputs.append(x)
        return node

    def _read(self, x: Any) -> tuple[Any, object]:
        kind: type = type(x)
        if has_own_arithmetic(kind):
            self.refuse(f"a {kind.__name__} as an operand", "pass the array that it holds")
        form, array, library = read(x, self.target)
        self.libraries.setdefault(form.library, library)
        return array, (len(self.inputs), form)

    def reuse(self, first: Value, node: Node) -> Value:
        """The result of an operation that gives back its first operand, perhaps updated."""
        if node.reuse == "updated":
            if first.node in self.viewed:
                self.refuse_update_of_view()
            first.node = node
        return first

    def find(self, key: tuple[Any, ...], operands: tuple[Any, ...]) -> Node:
        """The node of an operation that is new, or whose numbers are inputs of the kernel.

        A number that stands in the function's source is compiled in, which makes `x % 10` far
        quicker. Any other may change from call to call, and so is an input.
        """
        inputs, general, numbers = self.inputs, [*key], []
        for place, each in enumerate(operands, 1):
            if type(each) in NUMBER_TYPES:
                general[place] = len(inputs), classify(each, place == 2 and key[0][1] == "power")
                numbers.append(each)
        node: Node | None = self.nodes.get(tuple(general))
        if node is None:
            is_constant = self._are_literals(numbers)
            node = self._create(key, operands, is_constant)
            self.nodes[key if is_constant else tuple(general)] = node
            if is_constant:
                node.kept = numbers
                return node
        assert node.plan
        for pack in node.plan.packers:
            inputs.append(pack(numbers.pop(0)))
        return node

    def _are_literals(self, numbers: list[Any]) -> bool:
        """Whether all `numbers` are literals in the source of the calling function.

        Python shares small numbers, so a variable can hold the very object of a literal. Each place
        in the source therefore remembers its first numbers, and any others there are no literals.
        """
        frame, ids = _find_caller(), list(map(id, numbers))
        literals = set(map(id, frame.f_code.co_consts)) - set(map(id, self._given))
        answer = ids if literals.issuperset(ids) else None
        return not ids or ids == self.nodes.setdefault((frame.f_code, frame.f_lasti), answer)

    def _create(self, key: tuple[Any, ...], operands: Sequence[Any], is_constant: bool) -> Node:
        (planner, *options), *found = key
        pairs = list(zip(found, operands, strict=True))
        try:
            plan: Plan = planner(*options, *(n.form if type(n) is Node else x for n, x in pairs))
        except TypeError as error:
            if str(error).startswith(REFUSAL):
                self.refusal = error
            raise
        packers, slots = iter(plan.packers), itertools.count(len(self.inputs))
        for place, (each, number) in enumerate(pairs):
            if type(each) is not Node:
                packed = next(packers)(number)
                found[place] = node = Node(Form("numpy", packed.dtype, 0, is_scalar=True))
                node.constant, node.slot = (packed, None) if is_constant else (None, next(slots))
        return Node(plan.form, plan, found)
