"""Computes the nodes of a fused function lazily, if Dask arrays are among its inputs.

An axis is *cut* if it has several chunks. Operations that mix no cut axis stay fused: one task
runs their kernel for each chunk of the result. Any other operation runs by itself, as it would
unfused, on the Dask arrays that the operations before it have become.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from red._dask import has_dask_array, run_alone, to_dask
from red._dask_arrays import from_graph_array
from red._flow import Flow, broadcast_flows
from red._fusion import running
from red._fusion.forms import Form, read
from red._fusion.operations import Plan
from red._fusion.recording import Node
from red._fusion.running import Outputs
from red._traced import refuse

# For each axis of a value, the cut axis of a task's result that it lies along, or None.
_Labels = tuple[int | None, ...]
# A node of a task: its form, its plan, the numbers of its operands, and any constant value.
_Step = tuple[Form, Plan | None, list[int], Any]


@dataclass(eq=False)
class _Value:
    """A node, as an array or else as an operation on other values."""

    node: Node
    shape: tuple[int, ...]
    is_lazy: bool
    cut: set[int]
    # For an op with several results, a tuple of arrays.
    array: Any = None
    operands: Sequence[tuple["_Value", Flow]] = ()

    def can_split(self, labels: _Labels) -> bool:
        """Whether pieces of its operands give a piece of it, along each axis that has a label."""
        followed = {None, *(axis for _, flow in self.operands for axis in flow)}
        # No Dask array holds several results, so their op splits with the value that picks one.
        ops = (each for each, _ in self.operands if type(each.node.form) is not Form)
        return (
            self.array is None
            and all(label is None or axis in followed for axis, label in enumerate(labels))
            and all(each.can_split(labels) for each in ops)
        )

    def follow(self, flow: Flow, labels: _Labels) -> _Labels:
        """Its labels as an operand of a value that has `labels`. An extent of 1 broadcasts."""
        pairs = zip(flow, self.shape, strict=True)
        return tuple(None if axis is None or size == 1 else labels[axis] for axis, size in pairs)


_Part = tuple[_Value, _Labels]


def _from_array(node: Node, array: Any) -> _Value:
    if isinstance(array, tuple):
        value = _from_array(node, array[0])
        value.array = array
        return value
    if not has_dask_array([array]):
        return _Value(node, array.shape, False, set(), array)
    x = to_dask(array)
    return _Value(node, x.shape, True, {n for n, count in enumerate(x.numblocks) if count > 1}, x)


def _list_parts(root: _Part) -> dict[_Part, list[_Part] | None]:
    """What one task computes, with the operands of each part before it. A block has None."""
    parts: dict[_Part, list[_Part] | None] = {}
    waiting = [root]
    while waiting:
        value, labels = waiting[-1]
        operands = None
        if value.can_split(labels):
            operands = [(each, each.follow(flow, labels)) for each, flow in value.operands]
        if missing := [each for each in operands or () if each not in parts]:
            waiting += missing
        else:
            parts.setdefault(waiting.pop(), operands)
    return parts


def _unwrap(block: Any) -> Any:
    """Dask puts a block into a list for each of its axes that has no label."""
    while isinstance(block, list):
        (block,) = block
    return block


class _Task:
    """Runs one kernel on blocks. It holds steps, since pickling nodes would recurse deeply."""

    def __init__(self, steps: list[_Step], target: str | None) -> None:
        self._steps, self._target = steps, target

    def __reduce__(self) -> tuple[Any, ...]:
        return _Task, (self._steps, self._target)

    @functools.cached_property
    def _output(self) -> Node:
        nodes: list[Node] = []
        slots = itertools.count()
        for form, plan, operands, constant in self._steps:
            own = Form("numpy", form.dtype, form.ndim) if type(form) is Form else form
            nodes.append(node := Node(own, plan, [nodes[number] for number in operands]))
            node.constant = constant
            node.slot = next(slots) if plan is None and constant is None else None
        return nodes[-1]

    def __call__(self, *blocks: Any) -> Any:
        inputs = tuple(read(_unwrap(each), self._target)[1] for each in blocks)
        return run_alone(running.run, (self._output,), inputs, {}, self._target)[0]


class _TaskMaker:
    """Turns the nodes of one call into Dask arrays."""

    def __init__(self, inputs: tuple[Any, ...], libraries: dict[str, Any], target: str | None):
        self._inputs, self._libraries, self._target = inputs, libraries, target

    def run(self, outputs: Outputs) -> list[Any]:
        values: dict[Node, _Value] = {}
        for node, shape in running.find_shapes(outputs, self._inputs, self._target).items():
            if node.plan:
                operands = [values[each] for each in node.operands]
                values[node] = self._apply(node, node.plan, shape, operands)
            else:
                array = node.constant if node.slot is None else self._inputs[node.slot]
                values[node] = _from_array(node, array[()] if node.form.is_scalar else array)
        return [
            from_graph_array(self._to_array(value)) if value.is_lazy else self._compute(value.node)
            for value in map(values.__getitem__, outputs)
        ]

    def _apply(self, node: Node, plan: Plan, shape: Any, operands: list[_Value]) -> _Value:
        ranks = [len(each.shape) for each in operands]
        pairs = list(zip(operands, plan.flows or broadcast_flows(ranks, len(shape)), strict=True))
        mixes_chunks = any(flow[axis] is None for each, flow in pairs for axis in each.cut)
        if plan.run_lazily and (mixes_chunks or isinstance(operands[0].array, tuple)):
            return _from_array(node, plan.run_lazily(self._target, *map(self._to_array, operands)))
        pairs = [(self._join(each, flow), flow) for each, flow in pairs]
        cut = {axis for each, flow in pairs for own in each.cut if (axis := flow[own]) is not None}
        return _Value(node, shape, any(each.is_lazy for each in operands), cut, None, pairs)

    def _join(self, value: _Value, flow: Flow) -> _Value:
        """`value` with one chunk along each axis that `flow` mixes, if that chunk can be small."""
        import dask

        mixed = [axis for axis, own in enumerate(flow) if own is None]
        if value.cut.isdisjoint(mixed):
            return value
        x, joined = self._to_array(value), dict.fromkeys(mixed, -1)
        most = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
        if x.itemsize * math.prod(x.shape[axis] for axis in mixed) > most:
            refuse(
                "an op that needs more of a Dask array at once than `array.chunk-size`",
                f"if that fits into memory, use `rechunk({joined})` first",
            )
        return _from_array(value.node, x.rechunk(dict.fromkeys(range(x.ndim), "auto") | joined))

    def _compute(self, node: Node) -> Any:
        """The value of a node that depends on no Dask array."""
        inputs = tuple(np.empty(0) if has_dask_array([x]) else x for x in self._inputs)
        return running.run((node,), inputs, self._libraries, self._target)[0]

    def _to_array(self, value: _Value) -> Any:
        if value.array is None:
            value.array = self._make_tasks(value) if value.is_lazy else self._compute(value.node)
        return value.array

    def _make_tasks(self, value: _Value) -> Any:
        from dask.array import core

        axes = range(len(value.shape))
        parts = _list_parts((value, tuple(n if n in value.cut else None for n in axes)))
        numbers = {part: number for number, part in enumerate(parts)}
        steps: list[_Step] = []
        indexed: list[Any] = []
        # An axis without a label gets an index of `blockwise` that no other axis has.
        unused = itertools.count(len(axes))
        for (each, labels), operands in parts.items():
            node = each.node
            if operands is not None:
                steps.append((node.form, node.plan, [numbers[part] for part in operands], None))
                continue
            steps.append((node.form, None, [], node.constant))
            if node.constant is None:
                index = tuple(next(unused) if label is None else label for label in labels)
                indexed += to_dask(self._to_array(each)), index
        return core.blockwise(
            _Task(steps, self._target),
            tuple(axes),
            *indexed,
            new_axes={axis: value.shape[axis] for axis in axes if axis not in value.cut},
            token="red-fuse",
            meta=np.empty((0,) * len(axes), value.node.form.dtype),
        )


def run(
    outputs: Outputs, inputs: tuple[Any, ...], libraries: dict[str, Any], target: str | None
) -> list[Any]:
    """As `running.run`, but a result that depends on a Dask array is one too."""
    if "dask" in libraries:
        return _TaskMaker(inputs, libraries, target).run(outputs)
    return running.run(outputs, inputs, libraries, target)
