"""`fuse`: compiles a Python function of arrays as a whole."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from red import _native
from red._arrays import Operand
from red._broadcasting import UnstatedOneError
from red._dask import refuse_dask_arrays
from red._dtypes import DType
from red._functions import Target
from red._jit import MOST_CACHED, Call, get_first
from red._replay import describe_call, find_replay
from red._traced import WEAK_TYPES, Graph, Traced, find_graph, refuse
from red._writer import Tensor, Writer

_Shapes = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class _Text:
    text: str

    def write(self) -> str:
        return self.text


@dataclass(frozen=True)
class Program:
    source: _Text
    results: list[Tensor]
    # Otherwise it is only for arguments with extents of 1 in the same places.
    takes_any_extents: bool

    def run(
        self, call: Call, arguments: Sequence[Operand], results: Sequence[Operand]
    ) -> _native.Jit:
        """Gives the code that it has run."""
        jit = call.get_code(_native.Jit, self.source)
        call.run(jit, arguments, results)
        return jit


def _write(graph: Graph, results: tuple[int, ...], shapes: _Shapes, states_ones: bool) -> Program:
    text, waiting = Writer(), iter(shapes)
    tensors: list[Tensor] = []
    for step in graph.steps:
        if step.write:
            tensors.append(step.write(text, *(tensors[number] for number in step.operands)))
        elif step.is_weak:
            next(waiting)
            tensors.append(text.take_scalar(step.dtype))
        else:
            tensors.append(text.take_tensor(step.dtype, next(waiting), states_ones))
    returned = [tensors[number] for number in results]
    return Program(_Text(text.finish(returned)), returned, not states_ones)


@functools.lru_cache(MOST_CACHED)
def write_program(graph: Graph, results: tuple[int, ...], shapes: _Shapes) -> Program:
    """`results` are steps of `graph`. Raises if the `shapes` of its arguments do not fit."""
    with _native.DefaultFloatMode():
        try:
            return _write(graph, results, shapes, states_ones=False)
        except UnstatedOneError:
            return _write(graph, results, shapes, states_ones=True)


def _is_option(given: object) -> bool:
    """Such an argument is no data. The function gets it as it is."""
    return given is None or isinstance(given, str | np.dtype | type)


@dataclass(frozen=True)
class _Trace:
    graph: Graph
    results: tuple[int, ...]
    # Makes what the function returned out of a list of arrays.
    pack: Callable[[list[Any]], Any]


def _trace(
    function: Callable[..., Any], call: Call, kinds: tuple[Any, ...], names: tuple[str, ...]
) -> _Trace:
    graph = Graph(call.queue)
    given = [graph.add(None, (), *kind) if isinstance(kind, tuple) else kind for kind in kinds]
    split = len(given) - len(names)
    try:
        returned = function(*given[:split], **dict(zip(names, given[split:], strict=True)))
        is_several = isinstance(returned, tuple | list)
        results = list(returned) if is_several else [returned]
        for each in results or [returned]:
            if not isinstance(each, Traced | np.generic | np.ndarray | int | float):
                refuse(f"{type(each).__name__} as a result")
        # A step of its own checks that a result belongs to this call.
        lifted = [graph.lift(each) for each in results]
        steps = [graph.add(lambda _, x: x, [each], each.dtype, each.ndim) for each in lifted]
    finally:
        graph.is_open = False
    pack = getattr(returned, "_make", type(returned)) if is_several else get_first
    return _Trace(graph, tuple(each.number for each in steps), pack)


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` into as few kernels as it can, once for each set of types and ranks.

    It may use `red`'s reductions, softmax, norms and losses, Python's operators, NumPy's common
    ufuncs, `np.where` and `astype`. The result also takes `target=`.
    """
    traces: dict[object, _Trace] = {}

    @functools.wraps(function)
    def fused(*positional: Any, target: Target = None, **named: Any) -> Any:
        given = (*positional, *named.values())
        call_key = describe_call(fused, (target, *named), given) if given else None
        if call_key and (replay := find_replay(call_key)):
            return replay.run(given)
        if find_graph(*given):
            return function(*positional, **named)
        refuse_dask_arrays("a fused function", given)
        first = next((x for x in given if type(x) not in WEAK_TYPES and not _is_option(x)), 0)
        call = Call(first, target)
        with call.entered():
            arguments: list[Operand] = []
            kinds: list[tuple[DType, int, bool] | object] = []
            for each in given:
                if _is_option(each):
                    kinds.append(each)
                    continue
                is_weak = type(each) in WEAK_TYPES
                if is_weak:
                    arguments.append(np.array(each, WEAK_TYPES[type(each)]))
                else:
                    arguments.append(call.x if each is first else call.view(each, "each array"))
                kinds.append((arguments[-1].dtype, len(arguments[-1].shape), is_weak))
            # A dtype equals its name, and float64 equals None.
            key = tuple(kinds), tuple(map(type, kinds)), tuple(named)
            if key not in traces:
                traces[key] = _trace(function, call, key[0], key[2])
            trace = traces[key]
            for number, dtype in trace.graph.limits:
                np.array(np.asarray(arguments[number]).item(), dtype)
            arguments += [call.view(each, "each array") for each in trace.graph.captured]
            program = write_program(trace.graph, trace.results, tuple(x.shape for x in arguments))
            results = [call.allocate(each.shape, each.dtype) for each in program.results]
            program.run(call, arguments, results)
            call.keep_replay(call_key, given, trace.pack)
            return trace.pack([call.adopt(each) for each in results])

    return fused
