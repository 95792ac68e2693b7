"""Computes the nodes of a fused function's results."""

import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from red import _native
from red._dask import has_dask_array
from red._fusion.operations import Check, Shapes
from red._fusion.recording import Node
from red._graph_writer import write_program
from red._jit import MOST_CACHED, Call, Program, plain_calls, remember
from red._replay import describe_replay, replays
from red._traced import Graph, Traced

Outputs = tuple[Node, ...]


@dataclass(frozen=True)
class _Kernel:
    graph: Graph
    # The steps of the outputs, and then those that the checks have added.
    results: tuple[int, ...]
    # Which inputs it takes. The arrays come before the scalars.
    arrays: list[int]
    scalars: list[int]
    # Each check, the steps of its operands, and the places of its own results.
    checks: list[tuple[Check, list[int], slice]]
    # The step of each node, after those of its operands. Of several results it is the first.
    steps: dict[Node, int]

    def list_checks(self, program: Program) -> list[tuple[Check, Shapes, slice]]:
        return [
            (check, [program.steps[each].shape for each in operands], own)
            for check, operands, own in self.checks
        ]


def _list_needed(outputs: Outputs) -> list[Node]:
    """Each node comes after its operands."""
    found, waiting = set(outputs), list(outputs)
    while waiting:
        fresh = set(waiting.pop().operands) - found
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda node: node.age)


@functools.lru_cache(MOST_CACHED)
def _build(outputs: Outputs, has_checks: bool) -> _Kernel:
    graph, nodes = Graph(), _list_needed(outputs)
    inputs = [node for node in nodes if node.slot is not None]
    inputs.sort(key=lambda node: (node.form.is_scalar, node.slot))
    traced: dict[Node, Traced] = {}
    slots: tuple[list[Any], list[Any]] = [], []
    for node in inputs:
        traced[node] = graph.add(None, (), node.form.dtype, node.form.ndim, node.form.is_scalar)
        slots[node.form.is_scalar].append(node.slot)
    measured: list[Traced] = []
    checks = []
    for node in nodes:
        if node.constant is not None:
            traced[node] = graph.add_constant(node.constant, node.form.dtype)
        elif node.plan:
            operands = [traced[each] for each in node.operands]
            traced[node] = node.plan.build(*operands)
            if has_checks and node.plan.check:
                start = len(outputs) + len(measured)
                measured += node.plan.check.measure(*operands)
                own = slice(start, len(outputs) + len(measured))
                checks.append((node.plan.check, [each.number for each in operands], own))
    results = tuple(each.number for each in [*map(traced.__getitem__, outputs), *measured])
    steps = {n: (x[0] if isinstance(x, tuple) else x).number for n, x in traced.items()}
    return _Kernel(graph, results, *slots, checks, steps)


def get_shape(x: Any, target: str | None) -> tuple[int, ...]:
    """The shape of an input of a recording, in any library or on any device."""
    return tuple(
        x.shape if type(x) is np.ndarray or has_dask_array([x]) else Call(x, target).x.shape
    )


def find_shapes(
    outputs: Outputs, inputs: Sequence[Any], target: str | None
) -> dict[Node, tuple[int, ...]]:
    """The extents of `outputs` and of the nodes before them. Nothing is compiled or run."""
    kernel = _build(outputs, False)
    shapes = tuple(get_shape(inputs[slot], target) for slot in kernel.arrays + kernel.scalars)
    steps = write_program(kernel.graph, kernel.results, shapes).steps
    return {node: steps[number].shape for node, number in kernel.steps.items()}


def _prepare_on_host(outputs: Outputs, inputs: tuple[Any, ...], target: str | None) -> Any:
    kernel = _build(outputs, True)
    slots = kernel.arrays + kernel.scalars
    program = write_program(kernel.graph, kernel.results, tuple(inputs[n].shape for n in slots))
    jit = Call(inputs[0], target).get_code(program)
    are_scalars = [node.form.is_scalar for node in outputs] + [True] * len(program.results)
    results = [(y.shape, y.dtype, s) for y, s in zip(program.results, are_scalars, strict=False)]
    is_numpy = all(node.form.library == "numpy" for node in outputs)
    call = _native.HostCall(jit, None, [(n, None) for n in slots], results, list, True)
    return call, kernel.list_checks(program), is_numpy


@functools.cache
def _get_weakener() -> Any:
    """JAX has no public cast to a weak type, but an array keeps its own when it is filled."""
    jax = sys.modules["jax"]
    return jax.jit(lambda x: jax.numpy.full(x.shape, x.dtype.type(0).item()).at[...].set(x))


def _adopt(result: Any, node: Node, libraries: dict[str, Any]) -> Any:
    form = node.form
    if form.library == "numpy":
        return result
    adopted = libraries[form.library].adopt(result, None)
    return _get_weakener()(adopted) if form.is_weak else adopted


def _run_on_device(outputs: Outputs, inputs: tuple[Any, ...], target: str | None) -> list[Any]:
    """Runs a fused function on a GPU. It skips the checks of data, which would wait for the GPU."""
    kernel = _build(outputs, False)
    arrays = tuple([inputs[slot] for slot in kernel.arrays])
    scalars = [inputs[slot] for slot in kernel.scalars]
    key = describe_replay(outputs, arrays, (), target)
    if key and (replay := replays.get(key)):
        replayed: list[Any] = replay.run(arrays, scalars)
        return replayed
    first = next(each for each in inputs if type(each) is not np.ndarray)
    call = Call(first, target)
    with call.entered():
        views = [call.x if each is first else call.view(each) for each in arrays]
        arguments: Sequence[Any] = views + scalars
        program = write_program(kernel.graph, kernel.results, tuple(x.shape for x in arguments))
        results = call.allocate_results(program)
        call.run(program, arguments, results)
        call.keep_replay(key, arrays, list, len(scalars))
        return [call.adopt(each) for each in results]


def explain(
    outputs: Outputs, inputs: Sequence[Any], names: Sequence[str], target: str | None
) -> str:
    """Lists the kernels that `run` would launch. `names` are those of the first inputs."""
    on_devices = [each for each in inputs if type(each) is not np.ndarray]
    kernel, call = _build(outputs, not on_devices), Call((on_devices or inputs)[0], target)
    with call.entered():
        arguments = [call.view(inputs[slot]) for slot in kernel.arrays]
        arguments += [inputs[slot] for slot in kernel.scalars]
        program = write_program(kernel.graph, kernel.results, tuple(x.shape for x in arguments))
        slots = kernel.arrays + kernel.scalars
        taken = [names[slot] if slot < len(names) else "another array" for slot in slots]
        given = (
            ["the result"] if len(outputs) == 1 else [f"result {n}" for n in range(len(outputs))]
        )
        given += ["a check of the data"] * (len(kernel.results) - len(outputs))
        return str(call.get_code(program).explain(arguments, taken + given))


def run(
    outputs: Outputs, inputs: tuple[Any, ...], libraries: dict[str, Any], target: str | None
) -> list[Any]:
    """Computes the nodes `outputs`, from the `inputs` and `libraries` of their recording."""
    description = _native.describe_values(inputs)
    if description is None:
        return _run_on_device(outputs, inputs, target)
    key = outputs, description, target
    if (prepared := plain_calls.get(key)) is None:
        remember(key, prepared := _prepare_on_host(outputs, inputs, target))
    call, checks, is_numpy = prepared
    results: list[Any] = call.run(inputs)
    if checks:
        for check, shapes, own in checks:
            check.verify(shapes, *results[own])
        del results[len(outputs) :]
    if is_numpy:
        return results
    return [_adopt(*pair, libraries) for pair in zip(results, outputs, strict=True)]
