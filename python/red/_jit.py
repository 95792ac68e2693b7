"""What every function's call does: finds where its arrays are, and the code to run on them."""

import functools
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeGuard, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._arrays import Operand, choose_queue, find_library, view_beside
from red._device import DeviceArray, working_on
from red._dtypes import DType, to_mlir_type
from red._settings import check_target, get_cache_folder, get_pipeline_options

# Options such as `scale`, `ddof` and `k` may differ in every call, so the caches have this cap.
MOST_CACHED = 512

# The calls that `_native` can make again without any of Python's code; see _native.pyi.
plain_calls: dict[Any, Any] = {}

_Code = TypeVar("_Code", _native.Reducer, _native.Jit)


class Source(Protocol):
    """Equal ones have the same text."""

    def write(self) -> str: ...
    def __hash__(self) -> int: ...


@functools.lru_cache(MOST_CACHED)
def _create(form: Any, source: Source, target: str, is_on_device: bool) -> Any:
    options = get_pipeline_options(target, is_on_device)
    return form(source.write(), target, options, get_cache_folder())


def remember(key: object, code: tuple[object, ...]) -> None:
    if len(plain_calls) >= MOST_CACHED:
        plain_calls.clear()
    plain_calls[key] = code


def forget_kernels() -> None:
    plain_calls.clear()
    _create.cache_clear()


def can_hold_result(out: Any, dtype: DType, arguments: Sequence[Any]) -> TypeGuard[NDArray[Any]]:
    """Whether a kernel can write `out` itself, if it takes its layout."""
    return (
        isinstance(out, np.ndarray)
        and out.dtype == dtype
        and out.flags.writeable
        and not any(np.may_share_memory(out, each) for each in arguments)
    )


_TensorType = tuple[int, DType]


@dataclass(frozen=True)
class _OneOp:
    """A function of one op. `op` has no types, and calls its operands %x0, %x1 and so on."""

    op: str
    # The rank and the element type of each.
    arguments: tuple[_TensorType, ...]
    results: tuple[_TensorType, ...]

    def write(self) -> str:
        taken, given = (
            [f"tensor<{'?x' * rank}{to_mlir_type(dtype)}>" for rank, dtype in side]
            for side in (self.arguments, self.results)
        )
        parameters = ", ".join(f"%x{number}: {each}" for number, each in enumerate(taken))
        names = ", ".join(f"%y{number}" for number in range(len(given)))
        return (
            f"func.func @f({parameters}) -> ({', '.join(given)}) {{\n"
            f"  {names} = {self.op} : {', '.join(taken)} -> {', '.join(given)}\n"
            f"  return {names} : {', '.join(given)}\n}}"
        )


class Call:
    """Works where the caller's first array is, which it has as `x`."""

    def __init__(self, first: Any, target: str | None) -> None:
        check_target(target)
        self._library = find_library(first)
        self.queue = choose_queue(self._library, target)
        self._target = self.queue.target if self.queue else target or "cpu"
        self.stream = self.queue.stream if self.queue else 0
        self.x = self._library.view(self.queue)

    def entered(self) -> AbstractContextManager[None]:
        """The other methods work only in here."""
        return working_on(self.queue)

    def view(self, given: Any, role: str) -> Operand:
        """A further argument, moved to the GPU if the call works there."""
        array = view_beside(given, self.queue, role)
        return self.queue.upload(array) if self.queue and isinstance(array, np.ndarray) else array

    def allocate(self, shape: tuple[int, ...], dtype: DType) -> Any:
        if self.queue:
            return self._library.allocate(self.queue, shape, dtype)
        return _native.create_result(shape, dtype)

    def get_code(self, form: type[_Code], source: Source) -> _Code:
        # To mypy, a class with its own `__hash__` is not hashable.
        code: _Code = _create(cast(Hashable, form), source, self._target, bool(self.queue))
        return code

    def run_op(
        self,
        op: str,
        arguments: Sequence[Operand],
        results: Sequence[Operand],
        options: tuple[object, ...] | None,
    ) -> None:
        """`options` are all else that `op` depends on. With them, the call is remembered."""
        taken, given = (
            tuple((len(each.shape), each.dtype) for each in side) for side in (arguments, results)
        )
        jit = self.get_code(_native.Jit, _OneOp(op, taken, given))
        jit.call(list(arguments), list(results), self.stream)
        if options and (key := _native.get_function_key(options, *arguments)):
            remember(key, (jit, tuple(each.dtype for each in results)))

    def view_output(self, out: Any, shape: tuple[int, ...]) -> Operand:
        if not isinstance(out, np.ndarray) and not hasattr(out, "__setitem__"):
            raise TypeError(f"expected an array for `out`, found {type(out).__name__}")
        view = view_beside(out, self.queue, "`out`")
        if self.queue and not isinstance(view, DeviceArray):
            raise ValueError("expected `out` on the device of x, found it in host memory")
        if view.shape != shape:
            raise ValueError(f"expected the shape {shape} for `out`, found {view.shape}")
        return view

    def copy_to_output(self, result: Any, out: Any) -> None:
        if self.queue:
            out[...] = self.adopt(result)
        else:
            find_library(out).assign(result)

    def adopt(self, result: Operand) -> Any:
        """A new result as the caller's kind of array."""
        return self._library.adopt(result, self.queue)
