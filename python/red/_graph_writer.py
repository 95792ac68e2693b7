"""Writes a graph of traced operations as an MLIR function."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from red import _native
from red._arrays import is_absent, is_number
from red._broadcasting import UnstatedOneError
from red._dtypes import DType
from red._jit import MOST_CACHED, Program, Result
from red._traced import Graph
from red._writer import Tensor, Writer

_Shapes = tuple[tuple[int, ...], ...]
# The element type and the shape of an operand. One that comes by value has no shape.
ArrayType = tuple[DType, tuple[int, ...] | None]


@dataclass(frozen=True)
class _Text:
    text: str

    def write(self) -> str:
        return self.text


def write_steps(text: Writer, graph: Graph, shapes: _Shapes, states_ones: bool) -> list[Tensor]:
    """Adds `graph` to `text`, for arguments that have `shapes`. Gives the tensor of each step."""
    waiting = iter(shapes)
    tensors: list[Tensor] = []
    for step in graph.steps:
        if step.write:
            tensors.append(step.write(text, *(tensors[number] for number in step.operands)))
        elif step.is_scalar:
            next(waiting)
            tensors.append(text.take_scalar(step.dtype))
        else:
            tensors.append(text.take_tensor(step.dtype, next(waiting), states_ones))
    return tensors


def _write(graph: Graph, results: tuple[int, ...], shapes: _Shapes, states_ones: bool) -> Program:
    text = Writer()
    tensors = write_steps(text, graph, shapes, states_ones)
    returned = [tensors[number] for number in results]
    types = [Result(each.shape, each.dtype) for each in returned]
    return Program(_Text(text.finish(returned)), types, steps=tensors)


@functools.lru_cache(MOST_CACHED)
def write_program(graph: Graph, results: tuple[int, ...], shapes: _Shapes) -> Program:
    """`results` are steps of `graph`. Raises if the `shapes` of its arguments do not fit."""
    with _native.DefaultFloatMode():
        try:
            return _write(graph, results, shapes, states_ones=False)
        except UnstatedOneError:
            return _write(graph, results, shapes, states_ones=True)


@functools.lru_cache(MOST_CACHED)
def _trace(
    function: Callable[..., Any], kinds: tuple[Any, ...], options: tuple[Any, ...]
) -> tuple[Graph, tuple[int, ...]]:
    graph = Graph()
    found = function(*(kind and graph.add(None, (), *kind) for kind in kinds), *options)
    return graph, tuple(each.number for each in (found if isinstance(found, tuple) else [found]))


def write_function(
    function: Callable[..., Any], types: Sequence[ArrayType | None], options: tuple[Any, ...] = ()
) -> Program:
    """`function` takes traced arrays and then `options`. The program takes those with a type."""
    kinds = tuple(each and (each[0], len(each[1] or ()), each[1] is None) for each in types)
    shapes = tuple(each[1] or () for each in types if each)
    return write_program(*_trace(function, kinds, options), shapes)


def write_call(function: Callable[..., Any], views: Sequence[Any]) -> tuple[Program, list[Any]]:
    """The program of `function` for arrays, numbers and absent operands, and its arguments."""
    types = [
        None if is_absent(each) else (each.dtype, None if is_number(each) else each.shape)
        for each in views
    ]
    arguments = [np.asarray(x) if is_number(x) else x for x in views if not is_absent(x)]
    return write_function(function, types), arguments
