"""Calls one op whose results are as large as its input, or nearly: a sort or a gradient."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from red import _native
from red._arrays import Operand, choose_queue, find_library, view_beside
from red._device import dense_strides, working_on
from red._dtypes import DType, to_mlir_type
from red._settings import check_target, get_cache_folder, get_pipeline_options


def _spell(rank: int, dtype: DType) -> str:
    return "?x" * rank + to_mlir_type(dtype)


# Each `k` and each `ddof` is a program of its own.
@functools.lru_cache(256)
def _compile(
    op: str,
    operands: tuple[tuple[int, DType, bool], ...],
    results: tuple[tuple[int, DType], ...],
    target: str,
    is_on_device: bool,
) -> _native.Program:
    arguments, lines, types = [], [], []
    for number, (rank, dtype, is_tensor) in enumerate(operands):
        types.append(f"tensor<{_spell(rank, dtype)}>")
        if is_tensor:
            arguments.append(f"%x{number}: {types[-1]}")
            continue
        view = f"memref<{_spell(rank, dtype)}, strided<[{', '.join('?' * rank)}], offset: ?>>"
        arguments.append(f"%m{number}: {view}")
        lines.append(
            f"%x{number} = bufferization.to_tensor %m{number} restrict : {view} to {types[-1]}"
        )
    returned = ", ".join(f"tensor<{_spell(*each)}>" for each in results)
    names = ", ".join(f"%y{number}" for number in range(len(results)))
    lines += [f"{names} = {op} : {', '.join(types)} -> {returned}", f"return {names} : {returned}"]
    source = "\n".join([f"func.func @f({', '.join(arguments)}) -> ({returned}) {{", *lines, "}"])
    options = get_pipeline_options(target, is_on_device)
    return _native.Program(source.encode(), target, options, get_cache_folder())


def forget_kernels() -> None:
    _compile.cache_clear()


def is_dense(x: Operand) -> bool:
    return (
        x.flags.c_contiguous if isinstance(x, np.ndarray) else x.strides == dense_strides(x.shape)
    )


class Call:
    """Works where the array `like` is, which it has as `x`."""

    def __init__(self, like: Any, target: str | None) -> None:
        check_target(target)
        self._library = find_library(like)
        self._queue = choose_queue(self._library, target)
        self._target = self._queue.target if self._queue else target or "cpu"
        self.x = self._library.view(self._queue)

    def entered(self) -> AbstractContextManager[None]:
        """The other methods work only in here."""
        return working_on(self._queue)

    def view(self, given: Any, role: str) -> Operand:
        array = view_beside(given, self._queue, role)
        return self._queue.upload(array) if self._queue and isinstance(array, np.ndarray) else array

    def allocate(self, shape: tuple[int, ...], dtype: DType) -> Operand:
        if self._queue:
            return self._library.allocate(self._queue, shape, dtype)
        return _native.create_result(shape, dtype)

    def run(self, op: str, operands: Sequence[Operand], results: Sequence[Operand]) -> None:
        """`op` has no types, and calls its operands %x0, %x1 and so on."""
        program = _compile(
            op,
            tuple((len(x.shape), x.dtype, is_dense(x)) for x in operands),
            tuple((len(y.shape), y.dtype) for y in results),
            self._target,
            bool(self._queue),
        )
        program.fill("f", list(operands), list(results), self._queue.stream if self._queue else 0)

    def adopt(self, result: Operand) -> Any:
        return self._library.adopt(result, self._queue)
