"""What every function's call does: finds where its arrays are, and the code to run on them."""

import functools
import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._arrays import Operand, choose_queue, find_library, is_absent, view_beside
from red._device import DeviceArray, get_address, working_on
from red._dtypes import DType
from red._replay import Replay, has_only_shape, make_like, replays
from red._settings import check_target, get_cache_folder, get_pipeline_options, spell_device_limits

# Options such as `scale`, `ddof` and `k` may differ in every call, so the caches have this cap.
MOST_CACHED = 512

# The calls that have been made on arrays in host memory, ready to be made again. The keys come from
# `_native`, whose stub file describes them.
plain_calls: dict[Any, Any] = {}

get_first = operator.itemgetter(0)


class Source(Protocol):
    """The MLIR of a function, which is written only if no equal source has been compiled."""

    def write(self) -> str: ...
    def __hash__(self) -> int: ...


class Result(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType


class Program(NamedTuple):
    """The function that a call runs, and what it gives for the arguments of that call."""

    source: Source
    results: Sequence[Result]
    # If the function reduces one slice, the axes of the slices. Otherwise it takes whole arrays.
    axes: tuple[int, ...] | None = None
    # If set, the last result is of bools, and this raises the error that a true one stands for.
    refuse: Callable[[], NoReturn] | None = None
    # For a traced function, the tensor of each step of its graph.
    steps: Sequence[Any] = ()

    @property
    def axis_bits(self) -> int | None:
        return None if self.axes is None else sum(1 << axis for axis in self.axes)


@functools.lru_cache(MOST_CACHED)
def _create(source: Source, is_of_slice: bool, target: str, on_device: bool, _limits: str) -> Any:
    form = _native.Reducer if is_of_slice else _native.Jit
    return form(source.write(), target, get_pipeline_options(target, on_device), get_cache_folder())


def get_host_function(source: Source) -> _native.Jit:
    jit: _native.Jit = _create(source, False, "cpu", False, "")
    return jit


def remember(key: object, code: object, calls: dict[Any, Any] = plain_calls) -> None:
    if len(calls) >= MOST_CACHED:
        calls.clear()
    calls[key] = code


def forget_kernels() -> None:
    plain_calls.clear()
    replays.clear()
    _create.cache_clear()


class Call:
    """One call of a kernel, on the device of the caller's first array. `x` is a view of that."""

    def __init__(self, first: Any, target: str | None) -> None:
        check_target(target)
        self.library = find_library(first)
        self.queue = choose_queue(self.library, target)
        self._target = self.queue.target if self.queue else target or "cpu"
        self.x = self.library.view(self.queue)
        # What the last run on a GPU used: the bound call, its arguments, results and workspace.
        self._made: tuple[_native.DeviceCall, list[Any], list[Any], Any] | None = None

    def entered(self) -> AbstractContextManager[None]:
        """Makes the call's device current. The other methods work only inside."""
        return working_on(self.queue)

    def view(self, given: Any) -> Operand:
        """Views an argument after the first. One in host memory is copied to the call's GPU."""
        array = view_beside(given, self.queue, "each array")
        return self.queue.lend(array) if self.queue and isinstance(array, np.ndarray) else array

    def allocate(self, shape: tuple[int, ...], dtype: DType) -> Any:
        if self.queue:
            return self.library.allocate(self.queue, shape, dtype)
        return _native.create_result(shape, dtype)

    def allocate_results(self, program: Program) -> list[Any]:
        return [self.allocate(*each) for each in program.results]

    def get_code(self, program: Program) -> Any:
        """A Reducer for a function of one slice, and else a Jit."""
        where = self._target, bool(self.queue), spell_device_limits(self._target)
        return _create(program.source, program.axes is not None, *where)

    def run(self, program: Program, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        code, axes = self.get_code(program), program.axis_bits
        taken, given = list(arguments), list(results)
        if not self.queue:
            code.call(taken, given) if axes is None else code.apply(axes, taken, given)
            return
        bound = self.queue.bind(code, axes or 0, taken, given)
        workspace = self.library.allocate_workspace(self.queue, bound.measure())
        size = workspace.shape[0] if workspace else 0
        # A scalar is in host memory.
        addresses = list(map(get_address, taken + given + ([workspace] if workspace else [])))
        bound.run(self.queue.stream, size, addresses)
        self._made = bound, taken, given, workspace

    def keep_replay(
        self,
        key: object,
        operands: Sequence[Any],
        pack: Callable[[list[Any]], Any],
        scalar_count: int = 0,
    ) -> None:
        """Keeps the last `run`, if it has read the tensors among `operands` and nothing else."""
        if key is None or not self._made:
            return
        _, taken, results, _ = self._made
        places = [
            None if has_only_shape(x) else n for n, x in enumerate(operands) if not is_absent(x)
        ]
        owners = [getattr(each, "owner", None) for each in taken[: len(taken) - scalar_count]]
        if list(map(id, owners)) == [id(None if n is None else operands[n]) for n in places]:
            remember(
                key, self.create_replay(places, [each.owner for each in results], pack), replays
            )

    def create_replay(
        self, places: Sequence[int | None], models: Sequence[Any], pack: Callable[[list[Any]], Any]
    ) -> Replay:
        """Of the last `run`, which was on PyTorch's CUDA tensors. Its results are like `models`."""
        assert self._made
        assert self.queue
        bound, _, _, workspace = self._made
        makers = [make_like(each) for each in (*models, *([workspace.owner] if workspace else []))]
        size = workspace.shape[0] if workspace else 0
        return Replay(bound, self.queue.device, places, makers, size, pack)

    def download(self, result: Any) -> NDArray[Any]:
        return self.queue.download(result) if self.queue else np.asarray(result)

    def view_output(self, out: Any) -> Operand:
        if not isinstance(out, np.ndarray) and not hasattr(out, "__setitem__"):
            raise TypeError(f"expected an array for `out`, found {type(out).__name__}")
        view = view_beside(out, self.queue, "`out`")
        if self.queue and not isinstance(view, DeviceArray):
            raise ValueError("expected `out` on the device of x, found it in host memory")
        return view

    def copy_to_output(self, result: Any, out: Any) -> None:
        if self.queue:
            find_library(out).assign_on_device(self.adopt(result), self.queue)
        else:
            find_library(out).assign(result)

    def adopt(self, result: Operand) -> Any:
        """Turns a new result into an array of the first argument's library."""
        return self.library.adopt(result, self.queue)
