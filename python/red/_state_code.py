"""Writes the MLIR that makes, merges and finishes the partial states of a function.

A function such as `ptp` needs several reducing ops, its *steps*, and its state has the fields of
each. Each op's state starts with a count. That is stored only where it can differ among slices, as
for groups, or when NaNs are ignored. Otherwise it is the slices' length, which the code takes as a
scalar.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from red._dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType, is_float
from red._jit import MOST_CACHED
from red._slices import ReductionWriter, Slice, Step
from red._writer import Axes, Axis, Tensor, Writer, spell_operands

_ANY_EXTENT = Axis("?", 0)


def get_value_types(step: Step) -> list[DType]:
    """The types of a step's fields after the count, as docs/states.md lists them."""
    kind = step.kind
    if kind.finds_position:
        return [step.input, INT64]
    if kind.is_extreme or kind.result == "boolean":
        return [step.result]
    term = BOOL if kind.has_boolean_terms else step.input
    is_wide = FLOAT64 in (term, step.result) or (not is_float(term) and term.itemsize >= 4)
    total = INT64 if not is_float(step.result) else FLOAT64 if is_wide else FLOAT32
    if kind.merge == "log_add_exp":
        return [total] * 3
    return [total] * (3 if kind.merge == "moments" else 1) + [INT64] * is_float(total)


def _keeps_count(wanted: Slice, step: Step) -> bool:
    return wanted.is_grouped or (step.ignores_nan and step.kind.needs_count)


def _emit_state(
    text: Writer, op: str, wanted: Slice, step: Step, operands: list[Tensor], axes: Axes
) -> list[Tensor]:
    types = [(dtype, axes) for dtype in (INT64, *get_value_types(step))]
    clauses = step.spell_clauses(finishes=False)
    fields = text.emit_op(f"{op} {step.kind.name}", operands, clauses, *types)
    return fields if _keeps_count(wanted, step) else fields[1:]


def _take_state(text: Writer, wanted: Slice, step: Step) -> list[Tensor]:
    """Adds a state to the arguments, count last, and gives its fields, count first."""
    values = [text.take_tensor(dtype, [0]) for dtype in get_value_types(step)]
    if _keeps_count(wanted, step):
        return [text.take_tensor(INT64, [0]), *values]
    return [text.take_scalar(INT64, values[0].axes), *values]


def _stand_in(dtype: DType, axes: Axes) -> Tensor:
    """A placeholder for a value that the function being written does not have.

    The same code writes a whole reduction, its start and its finish. `drop_unused` then removes the
    ops that use a placeholder.
    """
    return Tensor("%absent", dtype, axes)


def _get_stored_step(wanted: Slice) -> Step:
    """The step for quantized input, which reduces the stored integers as they are."""
    return Step(wanted.kind, wanted.input, wanted.input if wanted.kind.is_extreme else INT64)


def _write_function(
    text: Writer,
    wanted: Slice,
    x: Tensor,
    mask: Tensor | None,
    initial: Tensor | None,
    write_step: Callable[[Step, Tensor], list[Tensor]],
) -> list[Tensor]:
    if wanted.quantization:
        return write_step(_get_stored_step(wanted), x)
    return ReductionWriter(text, wanted, (0,), False, write_step).write(x, mask, initial)


def _visit_steps(text: Writer, wanted: Slice, visit: Callable[[Step, Tensor], None]) -> None:
    """Adds the arguments and the ops that make the terms of each step."""

    def write_step(step: Step, terms: Tensor) -> list[Tensor]:
        visit(step, terms)
        types = [INT64, *get_value_types(step)] if step.gives_state else [step.result]
        return [_stand_in(dtype, ()) for dtype in types]

    x = text.take_tensor(wanted.input, [0])
    mask = text.take_tensor(BOOL, [0]) if wanted.has_mask else None
    initial = _stand_in(wanted.result, ()) if wanted.has_initial else None
    _write_function(text, wanted, x, mask, initial, write_step)


@functools.lru_cache(MOST_CACHED)
def _list_steps(wanted: Slice) -> list[Step]:
    steps: list[Step] = []
    _visit_steps(Writer(), wanted, lambda step, _: steps.append(step))
    return steps


@functools.lru_cache(MOST_CACHED)
def list_field_types(wanted: Slice) -> list[DType]:
    return [
        dtype
        for step in _list_steps(wanted)
        for dtype in [INT64] * _keeps_count(wanted, step) + get_value_types(step)
    ]


def order_arguments(wanted: Slice, fields: Sequence[Any], length: Any) -> list[list[Any]]:
    """For each step, a state's fields as `Merging` and `Finishing` take them."""
    rest, arguments = iter(fields), []
    for step in _list_steps(wanted):
        count = next(rest) if _keeps_count(wanted, step) else length
        arguments.append([*(next(rest) for _ in get_value_types(step)), count])
    return arguments


def complete_short_fields(wanted: Slice, fields: Sequence[bytes]) -> list[bytes]:
    """Adds to the fields of a pickle of version 1 those that extend the range of floats."""
    rest, complete = iter(fields), []
    for step in _list_steps(wanted):
        types = get_value_types(step)
        is_short = is_float(types[0]) and not (step.kind.is_extreme or step.kind.finds_position)
        complete += [next(rest) for _ in range(_keeps_count(wanted, step) + len(types) - is_short)]
        if is_short:
            last = np.frombuffer(complete[-1], types[0])
            is_rest = step.kind.merge == "log_add_exp"
            added = np.maximum(last - 1, 0) if is_rest else np.zeros(last.shape, INT64)
            complete.append(added.tobytes())
    return complete


def list_position_fields(wanted: Slice) -> list[int]:
    numbers = order_arguments(wanted, range(len(list_field_types(wanted))), None)
    steps = zip(_list_steps(wanted), numbers, strict=True)
    return [own[1] for step, own in steps if step.kind.finds_position]


@dataclass(frozen=True)
class Starting:
    """The function that gives the state of one slice."""

    wanted: Slice

    def write(self) -> str:
        text = Writer()
        fields: list[Tensor] = []
        _visit_steps(
            text,
            self.wanted,
            lambda step, terms: fields.extend(
                _emit_state(text, "partial", self.wanted, step, [terms], ())
            ),
        )
        text.drop_unused(fields)
        return text.finish(fields)


@dataclass(frozen=True)
class Merging:
    """The function that merges two states, whose fields have been flattened."""

    wanted: Slice

    def write(self) -> str:
        text = Writer()
        fields = []
        for step in _list_steps(self.wanted):
            both = _take_state(text, self.wanted, step) + _take_state(text, self.wanted, step)
            fields += _emit_state(text, "merge", self.wanted, step, both, both[0].axes)
        return text.finish(fields)


@dataclass(frozen=True)
class _Quantized(Tensor):
    element: str

    @property
    def type(self) -> str:
        return f"tensor<?x{self.element}>"


@dataclass(frozen=True)
class Finishing:
    """The function that gives the results of a flattened state. The initial value comes last."""

    wanted: Slice

    def write(self) -> str:
        text, wanted = Writer(), self.wanted
        states = iter([_take_state(text, wanted, step) for step in _list_steps(wanted)])

        def write_step(step: Step, _terms: Tensor) -> list[Tensor]:
            state, clauses = next(states), step.spell_clauses()
            if step.gives_state:
                return state
            op = f"finish {step.kind.name}"
            if not wanted.quantization:
                return text.emit_op(op, state, clauses, (step.result, state[0].axes))
            taken, given = wanted.quantization.spell_types(wanted.input, wanted.result)
            operands = spell_operands(state, f"{clauses} quantized = {taken}")
            name = text.define(f"red.{op} {operands} -> tensor<?x{given}>")
            return [_Quantized(name, wanted.result, state[0].axes, given)]

        x = _stand_in(wanted.input, (_ANY_EXTENT,))
        mask = _stand_in(BOOL, x.axes) if wanted.has_mask else None
        initial = text.take_scalar(wanted.result) if wanted.has_initial else None
        results = _write_function(text, wanted, x, mask, initial, write_step)
        text.drop_unused(results)
        return text.finish(results)


@dataclass(frozen=True)
class Top:
    """What `topk` does to each slice. Its state has the best values so far, and their positions."""

    input: DType
    k: int
    largest: bool

    def emit(self, text: Writer, op: str, operands: list[Tensor], axis: str, kept: Axes) -> str:
        """Ends `text` with the op `partial` or `merge`, and gives the text of the function."""
        clauses = f"{axis} k = {self.k}{' unsigned' * (self.input.kind == 'u')}"
        op += " max" if self.largest else " min"
        places = (*kept, _ANY_EXTENT)
        types = [(INT64, kept), (self.input, places), (INT64, places)]
        return text.finish(text.emit_op(op, operands, clauses, *types)[1:])


@dataclass(frozen=True)
class StartingTop:
    wanted: Top
    rank: int
    axis: int

    def write(self) -> str:
        text = Writer()
        x = text.take_tensor(self.wanted.input, [0] * self.rank)
        return self.wanted.emit(text, "partial", [x], f"axis = {self.axis}", x.axes[1:])


@dataclass(frozen=True)
class MergingTop:
    """The function that merges two states of `topk`.

    For each state it takes the values and the positions, with a row for each slice, and then the
    length of a slice.
    """

    wanted: Top

    def write(self) -> str:
        text, both = Writer(), []
        for _ in range(2):
            top = [text.take_tensor(dtype, [0, 0]) for dtype in (self.wanted.input, INT64)]
            both += [text.take_scalar(INT64, top[0].axes[:1]), *top]
        return self.wanted.emit(text, "merge", both, "", both[0].axes)
