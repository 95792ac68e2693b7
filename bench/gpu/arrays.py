"""The data of a case, and the comparison of `red`'s results with those of the CPU."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch

import red
from bench.gpu.cases import EMULATED, GpuCase, Operand
from bench.support.reduction import DTYPES
from red._device import DeviceArray
from red._jit import Call

# Otherwise JAX would take most of the memory at once.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")


def describe_device(is_emulated: bool) -> str:
    if is_emulated:
        return f"{EMULATED}, which says nothing of a GPU's speed"
    if not torch.cuda.is_available():
        raise SystemExit("error: expected a GPU that PyTorch can use, found none; see --emulate")
    card = torch.cuda.get_device_properties(0)
    return (
        f"{card.name} (sm_{card.major}{card.minor}, {card.multi_processor_count} multiprocessors), "
        f"PyTorch {torch.__version__}"
    )


def is_device_usable(is_emulated: bool) -> bool:
    """After a fault in a kernel, every call fails."""
    try:
        x = torch.ones(1, device="cpu" if is_emulated else "cuda")
        red.sum(x, target="emulator" if is_emulated else "cuda").item()
    except RuntimeError:
        return False
    return True


def to_torch_type(name: str) -> Any:
    return getattr(torch, DTYPES[name].name)


def _draw(operand: Operand, device: str, gap: int) -> Any:
    size, dtype = gap + math.prod(operand.shape), to_torch_type(operand.dtype)
    if dtype.is_floating_point:
        flat = (torch.rand(size, device=device) * 2 - 1).to(dtype)
    elif dtype == torch.bool:
        flat = torch.rand(size, device=device) < 1e-4
    else:
        flat = torch.randint(0, operand.classes or 100, (size,), dtype=dtype, device=device)
        # So that the last element counts, even to a maximum.
        flat[-1] = operand.classes - 1 if operand.classes else 101
    return flat.as_strided(operand.shape, operand.strides, gap)


def draw(case: GpuCase, is_emulated: bool, gap: int = 0) -> list[Any]:
    """Fresh tensors that start `gap` elements into their allocations."""
    return [_draw(each, "cpu" if is_emulated else "cuda", gap) for each in case.operands]


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


@contextlib.contextmanager
def poisoned() -> Iterator[None]:
    """In here each result starts as garbage, so no earlier call's can pass for it."""
    allocate = Call.allocate

    def allocate_garbage(call: Call, shape: tuple[int, ...], dtype: Any) -> Any:
        result = allocate(call, shape, dtype)
        garbage = np.full(math.prod(shape) * dtype.itemsize, 0x5A, np.uint8)
        if isinstance(result, DeviceArray) and call.queue:
            call.queue.runtime.copy(result.address, garbage.ctypes.data, garbage.nbytes)
        else:
            result[...] = garbage.view(dtype).reshape(shape)
        return result

    # A repeated call asks PyTorch directly, which in this mode fills what it allocates.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with mock.patch.object(Call, "allocate", allocate_garbage):
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def require_same_bits(found: Any, expected: Any, what: str) -> None:
    """Any NaN counts as any other."""
    for own, right in zip(as_list(found), as_list(expected), strict=True):
        own = (own if isinstance(own, torch.Tensor) else torch.from_dlpack(own)).cpu()
        if (own.shape, own.dtype) != (right.shape, right.dtype):
            raise AssertionError(
                f"{what}: expected {right.dtype} {right.shape}, found {own.dtype} {own.shape}"
            )
        bits = getattr(torch, f"int{8 * own.element_size()}")
        differs = (own.view(bits) != right.view(bits)) & ~(own.isnan() & right.isnan())
        if differs.any():
            raise AssertionError(f"{what}: {int(differs.sum())} of {own.numel()} results differ")


def compute_on_cpu(case: GpuCase, tensors: list[Any]) -> Any:
    return case.bind()(*(each.cpu() for each in tensors))


def check_twice(function: Callable[..., Any], tensors: list[Any], expected: Any) -> None:
    """The second call takes the short way."""
    with poisoned():
        for what in ("the first call", "a repeated call"):
            require_same_bits(function(*tensors), expected, what)
