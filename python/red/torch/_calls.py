"""Runs programs on tensors, and remembers calls so that `_native` can make them again alone."""

import contextvars
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from red import _native, _programs
from red._device import get_address
from red._dtypes import DType, to_supported
from red._graph_writer import write_function
from red._jit import Call, Program, get_first, plain_calls, remember
from red._native import try_cached_tensors

# glibc maps a block of about this size anew each time, and `create_result` keeps it instead.
_FEWEST_KEPT_BYTES = 31 << 20
# `empty_like` is the quickest way to allocate, but keeps its model alive.
_MOST_MODEL_BYTES = 4096

if exchange := getattr(torch.Tensor, "__dlpack_c_exchange_api__", None):
    _native.configure_tensors(
        exchange,
        (torch.Tensor, torch.nn.Parameter),
        (
            torch._C._is_tracing,
            torch._C._are_functorch_transforms_active,
            torch._C._len_torch_dispatch_stack,
            torch._C._is_torch_function_mode_enabled,
            torch._C._is_any_autocast_enabled,
        ),
        torch.is_grad_enabled,
        torch.autograd.forward_ad,
    )


def _allocate(shape: tuple[int, ...], dtype: Any) -> Any:
    size = math.prod(shape) * dtype.itemsize
    if size < _FEWEST_KEPT_BYTES:
        return torch.empty(shape, dtype=dtype, device="cpu")
    memory = torch.from_numpy(_native.create_result((size,), to_supported("uint8")))
    return torch.empty(0, dtype=dtype, device="cpu").set_(memory.untyped_storage(), 0, shape)


def _make_like(tensor: Any) -> Callable[[], Any]:
    if tensor.nbytes <= _MOST_MODEL_BYTES:
        return functools.partial(torch.empty_like, torch.empty_like(tensor))
    return functools.partial(_allocate, tuple(tensor.shape), tensor.dtype)


def _list_addresses(tensors: Sequence[Any]) -> list[int]:
    return [each.data_ptr() for each in tensors if each is not None]


@dataclass(frozen=True)
class _Run:
    """One call of a kernel, with the views of its operands."""

    call: Call
    program: Program
    arguments: list[Any]
    results: list[Any]

    def remember(self, key: object, tensors: Sequence[Any], returned: Any) -> None:
        """Keeps this run, if its kernel read `tensors` themselves and wrote `returned` itself."""
        results = returned if isinstance(returned, tuple) else [returned]
        seen = [list(map(get_address, side)) for side in (self.arguments, self.results)]
        if seen != [_list_addresses(tensors), _list_addresses(results)] or not all(
            each.numel() and each.is_contiguous() for each in results
        ):
            return
        if self.call.queue:
            places = [number for number, each in enumerate(tensors) if each is not None]
            pack = tuple if len(results) > 1 else get_first
            remember(key, self.call.create_replay(places, results, pack).run)
        else:
            code, makers = self.call.get_code(self.program), tuple(map(_make_like, results))
            remember(key, _native.TensorCall(code, self.arguments, self.results, makers))


# While a public function is being watched, the runs that it makes.
_runs: contextvars.ContextVar[list[_Run] | None] = contextvars.ContextVar("runs", default=None)


def _to_torch(dtype: DType) -> Any:
    return getattr(torch, dtype.name)


def run(function: _programs.Function, tensors: Sequence[Any], options: tuple[Any, ...]) -> Any:
    """The body of a registered op."""
    runs, named = _runs.get(), (function.__name__, *options)
    if runs is None and (found := try_cached_tensors(plain_calls, named, *tensors)) is not None:
        return found
    if len(devices := {each.device for each in tensors if each is not None}) > 1:
        raise RuntimeError(
            f"expected tensors on one device, found {' and '.join(map(str, devices))}"
        )

    call = Call(tensors[0].detach(), None)
    with call.entered():
        others = (None if each is None else call.view(each.detach()) for each in tensors[1:])
        views = [call.x, *others]
        types = [None if each is None else (each.dtype, each.shape) for each in views]
        program = write_function(function, types, options)
        if call.queue:
            results = call.allocate_results(program)
            made = [each.owner for each in results]
        else:
            made = [_allocate(each.shape, _to_torch(each.dtype)) for each in program.results]
            results = [call.view(each) for each in made]
        arguments = [each for each in views if each is not None]
        call.run(program, arguments, results)
    done = _Run(call, program, arguments, results)
    returned = tuple(made) if len(made) > 1 else made[0]
    if runs is not None:
        runs.append(done)
    elif key := _native.get_tensors_key(named, *tensors):
        done.remember(key, tensors, returned)
    return returned


def call(
    function: Callable[..., Any],
    options: tuple[Any, ...],
    *tensors: Any,
    accepts: Callable[[Any], bool] | None = None,
) -> Any:
    """`function(*tensors, *options[1:])`, which checks its arguments and calls registered ops.

    That and the dispatcher take ten times as long as a small kernel, so a repeated call that
    nothing records skips both, unless `accepts` refuses what it finds that way. The first option
    names the function.
    """
    if is_dynamo_compiling():
        return function(*tensors, *options[1:])
    found = try_cached_tensors(plain_calls, options, *tensors)
    if found is not None and (accepts is None or accepts(found)):
        return found
    if not (key := _native.get_tensors_key(options, *tensors)):
        return function(*tensors, *options[1:])
    runs: list[_Run] = []
    token = _runs.set(runs)
    try:
        returned = function(*tensors, *options[1:])
    finally:
        _runs.reset(token)
    if len(runs) == 1:
        runs[0].remember(key, tensors, returned)
    return returned
