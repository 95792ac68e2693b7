"""`fuse`: compiles a Python function of arrays as a whole."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np

from red._fusion import chunked, numpy_functions  # noqa: F401
from red._fusion.forms import NUMBER_TYPES, has_own_arithmetic, is_array
from red._fusion.recording import Node, Recording, active
from red._fusion.running import Outputs, explain, run
from red._fusion.stand_in import StandIn
from red._fusion.surroundings import Guards, find_guards
from red._fusion.watching import MOST_COPIED_BYTES, Watch
from red._jit import remember
from red._lazy import refuse_lazy
from red._native import check_guards, describe_values
from red._settings import TARGETS, check_target
from red._traced import refuse
from red._typing import Fused

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# Searching for guards takes as long as a few calls. So after a search has failed, or its guards
# have been broken, this many calls pass before the next.
_CALLS_BETWEEN_SEARCHES = 64


class _Shortcut(NamedTuple):
    """Lets a call skip the function: what an earlier run recorded, and the guards that prove it."""

    guards: Guards
    # What the function returned, with a node in place of each stand-in.
    template: Any
    outputs: Outputs
    # Which arguments are arrays, and the inputs that follow those.
    places: list[int]
    constants: tuple[Any, ...]


def _map_result(result: Any, change: Callable[[Any], Any]) -> Any:
    kind = type(result)
    if kind is dict:
        return {key: _map_result(each, change) for key, each in result.items()}
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_make")):
        return getattr(kind, "_make", kind)([_map_result(each, change) for each in result])
    return change(result)


def _fill(template: Any, outputs: Outputs, results: list[Any]) -> Any:
    if type(template) is Node:
        return results[0]
    if template is outputs:
        return tuple(results)
    waiting: Iterator[Any] = iter(results)
    return _map_result(template, lambda each: next(waiting) if type(each) is Node else each)


def _take_apart(returned: Any, recording: Recording) -> tuple[Any, Outputs, bool]:
    """Splits what the function returned into a template and the nodes that fill it.

    The bool says whether later calls can reuse the template, which they cannot if it holds an array
    that is no stand-in.
    """
    if type(returned) is StandIn and returned.recording is recording:
        return returned.node, (returned.node,), True
    if returned is None and not recording.has_evaluated:
        refuse("NoneType as a result", "return the arrays that the function computes")
    nodes, arrays = [], []

    def take(each: Any) -> Any:
        if type(each) is StandIn:
            if each.recording is not recording:
                recording.refuse_stranger()
            nodes.append(each.node)
            return each.node
        if is_array(each):
            arrays.append(each)
        elif not isinstance(each, np.generic | int | float | str | None):
            refuse(f"{type(each).__name__} as a result", "return arrays in tuples, lists or dicts")
        return each

    template = _map_result(returned, take)
    outputs = tuple(nodes)
    is_flat = type(template) is tuple and all([type(each) is Node for each in template])
    return outputs if is_flat else template, outputs, not arrays


def _list_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """The parameters of `function` by name. A built-in that has no signature gives none."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _find_target_place(function: Callable[..., Any]) -> int:
    """Tells whether a keyword `target` is meant for `function` or for `red`.

    It is for `function` if the call has at most this many positional arguments.
    """
    parameters = _list_parameters(function)
    if (own := parameters.get("target")) is None:
        return -1
    return sys.maxsize if own.kind is own.KEYWORD_ONLY else list(parameters).index("target")


def _find_arrays(given: tuple[Any, ...], is_plain: bool) -> list[int]:
    """The places of the arguments that get stand-ins. If there is none, the call is not fused."""
    places, can_fuse = [], True
    for place, each in enumerate(given):
        kind: type = type(each)
        if kind is np.ndarray:
            places.append(place)
        elif kind is StandIn:
            can_fuse = False
        elif not is_plain and kind not in NUMBER_TYPES and is_array(each):
            places.append(place)
            can_fuse &= not has_own_arithmetic(kind)
    return places if can_fuse else []


def _call(function: Callable[..., Any], given: Sequence[Any], names: tuple[str, ...]) -> Any:
    if not names:
        return function(*given)
    split = len(given) - len(names)
    return function(*given[:split], **dict(zip(names, given[split:], strict=True)))


def _record(
    function: Callable[..., Any], given: list[Any], names: tuple[str, ...], recording: Recording
) -> Any:
    token = active.set(recording)
    try:
        returned = _call(function, given, names)
    finally:
        active.reset(token)
        if recording.refusal:
            raise recording.refusal
    if not recording.has_evaluated:
        return returned
    # An argument that has been updated in place is returned itself, and not as a copy.
    arrays = {id(stand_in): array for stand_in, array in recording.arguments}
    return _map_result(returned, lambda each: arrays.get(id(each), each))


def _name_arguments(function: Callable[..., Any], count: int, names: tuple[str, ...]) -> list[str]:
    """The parameter that each of `count` arguments goes to. The last are keywords with `names`."""
    parameters = _list_parameters(function).values()
    known = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    places = range(count - len(names))
    return [known[n] if n < len(known) else f"argument {n}" for n in places] + list(names)


class _Rehearsal(Recording):
    """The recording of `explain`, which must leave the caller's arrays as they are."""

    __slots__ = ()

    def note_update(self) -> None:
        self.refuse("an update in place of a given array, in `explain`", "write `y = y + x`")


class _Fusion:
    """What the calls of one fused function share."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.shortcuts: dict[object, _Shortcut] = {}
        self._nodes: dict[Any, Any] = {}
        self._guards: Guards | None = None
        self._calls_until_search = 0
        # Whether the guards cover an array, which might also be an argument.
        self._reads_arrays = False
        self._code = getattr(function, "__code__", self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends functions to its workers, where this process's nodes would mean nothing."""
        return _Fusion, (self._function,)

    @functools.cached_property
    def target_place(self) -> int:
        return _find_target_place(self._function)

    def read_call(
        self, given: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[tuple[Any, ...], tuple[str, ...], str | None]:
        """All arguments of the function, the names of the last of them, and the target."""
        target = None
        if "target" in named and len(given) > self.target_place:
            check_target(target := named.pop("target"))
        elif type(named.get("target")) is str and named["target"] in TARGETS:
            target = named["target"]
        return (*given, *named.values()), tuple(named), target

    def explain(self, /, *given: Any, **named: Any) -> str:
        """Lists the kernels of a call with these arguments, and what is stored between them."""
        given, names, target = self.read_call(given, named)
        if not (places := _find_arrays(given, is_plain=False)):
            return "0 kernels, since with these arguments the function runs unfused"
        arguments, watch = list(given), Watch(self._code)
        recording = _Rehearsal({}, StandIn, given, target, watch, is_sealed=False)
        with recording:
            for place in places:
                arguments[place] = recording.add_argument(given[place])
            returned = _record(self._function, arguments, names, recording)
        if not (outputs := _take_apart(returned, recording)[1]):
            return "0 kernels, since no result depends on an array among the arguments"
        refuse_lazy("`explain`", recording.inputs)
        parameters = _name_arguments(self._function, len(given), names)
        listing = explain(outputs, recording.inputs, [parameters[n] for n in places], target)
        earlier = "first, a kernel for each value that is printed or that sets an extent\n"
        return earlier * recording.has_evaluated + listing

    def _get_guards(self) -> Guards | None:
        guards = self._guards
        if guards is None or not check_guards(guards):
            self._calls_until_search -= 1
            guards = None
            if self._calls_until_search < 0:
                self._calls_until_search = _CALLS_BETWEEN_SEARCHES
                guards = find_guards(self._function)
                self._reads_arrays = any(type(each[0]) is np.ndarray for each in guards or ())
            self._guards = guards
        return guards

    def call(
        self, given: tuple[Any, ...], names: tuple[str, ...], target: str | None, key: object
    ) -> Any:
        """Records the function and runs its kernel.

        The last of `given` are the keywords that have `names`. `key` describes all arguments, if
        each is a plain value or a NumPy array.
        """
        places = _find_arrays(given, is_plain=key is not None)
        # Inside another fused function, this one may meet that one's stand-ins.
        if not places or active.get():
            return _call(self._function, given, names)

        arguments, knows_shapes = list(given), key is not None
        others = key
        if key is None:
            for place in places:
                arguments[place] = None
            others = describe_values(tuple(arguments), names)
        # Through an argument that is no plain value, such as an object, the function could read
        # what no guard covers.
        guards = self._get_guards() if others else None
        watch = Watch(self._code)
        is_sealed = guards is not None and not self._reads_arrays
        recording = Recording(self._nodes, StandIn, given, target, watch, is_sealed)
        with recording:
            for place in places:
                arguments[place] = recording.add_argument(given[place])
            if key is None and guards is not None:
                key = others, *places, *[arguments[place].node for place in places]
                shortcut = self.shortcuts.get(key)
                if shortcut and shortcut.guards is guards:
                    inputs = (*recording.inputs, *shortcut.constants)
                    results = chunked.run(shortcut.outputs, inputs, recording.libraries, target)
                    return _fill(shortcut.template, shortcut.outputs, results)
            returned = _record(self._function, arguments, names, recording)

        template, outputs, is_reusable = _take_apart(returned, recording)
        if not outputs:
            return returned
        inputs = tuple(recording.inputs)
        results = chunked.run(outputs, inputs, recording.libraries, target)
        is_reusable &= not recording.has_evaluated
        is_reusable &= knows_shapes or not recording.has_read_shape
        if guards is not None and is_reusable and check_guards(guards):
            constants = inputs[len(places) :]
            if all([each.nbytes <= MOST_COPIED_BYTES for each in constants]):
                shortcut = _Shortcut(guards, template, outputs, places, constants)
                remember(key, shortcut, self.shortcuts)
        return _fill(template, outputs, results)


def _is_dynamo_watching() -> bool:
    """Whether `torch.compile` is running. Hiding a call from it takes several microseconds."""
    if "torch._dynamo" not in sys.modules:
        return False
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    # An older PyTorch cannot tell.
    return not hasattr(frames, "get_eval_frame_callback") or bool(frames.get_eval_frame_callback())


@functools.cache
def _hide_from_dynamo() -> Any:
    """Under `torch.compile`, every Python function that runs is compiled unless it is hidden."""
    return sys.modules["torch"].compiler.disable(_Fusion.call)


def fuse(function: Callable[_Parameters, _Result]) -> Fused[_Parameters, _Result]:
    """Compiles a function of arrays as a whole, so that its intermediate arrays are not stored.

    Each call gives what `function` would give, or raises a TypeError that names what cannot be
    compiled. A call may add `target=`. The method `explain` takes the arguments of a call, and
    says which kernels that runs and what is stored between them.

    Args:
        function: It may use `red`'s functions, Python's operators, indexing, and NumPy's
            common ufuncs, reductions, scans, sorts and views, also as methods.

    Example:
        >>> distance = red.fuse(lambda a, b: red.l2(a - b, axis=-1))
        >>> distance(np.array([[3.0, 4.0], [0.0, 1.0]]), np.zeros(2))
        array([5., 1.])
    """
    fusion = _Fusion(function)

    @functools.wraps(function)
    def fused(*given: Any, **named: Any) -> Any:
        names: tuple[str, ...] = ()
        target = None
        if named:
            given, names, target = fusion.read_call(given, named)
        key = describe_values(given, names)
        shortcut = fusion.shortcuts.get(key)
        if shortcut is None or not check_guards(shortcut.guards):
            call = _hide_from_dynamo() if _is_dynamo_watching() else _Fusion.call
            return call(fusion, given, names, target, key)
        _, template, outputs, places, constants = shortcut
        if len(places) < len(given):
            given = tuple([given[place] for place in places])
        return _fill(template, outputs, run(outputs, given + constants, {}, target))

    vars(fused)["explain"] = fusion.explain
    return cast("Fused[_Parameters, _Result]", fused)
