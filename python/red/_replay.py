"""Makes a call on PyTorch's CUDA tensors again, without most of Python's code.

Checking a call and finding its kernel takes longer than a GPU needs for tens of megabytes. So a
call is kept under a key that has all which it depended on, but for the addresses of its tensors.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from red._native import DeviceCall, describe_call
from red._tracing import is_plain_tensor, may_be_recording

replays: dict[object, "Replay"] = {}


@dataclass(frozen=True, slots=True)
class Replay:
    call: DeviceCall
    device: int
    # The place among the operands of each of the kernel's arrays, or None for one that
    # `has_only_shape`. The other operands are absent.
    places: Sequence[int | None]
    # These allocate each result, and then the workspace if there is one.
    makers: Sequence[Callable[[], Any]]
    workspace_bytes: int
    # Makes what the function returns out of its results.
    pack: Callable[[list[Any]], Any]

    def run(self, operands: Sequence[Any], scalars: Sequence[Any] = ()) -> Any:
        """`scalars` are NumPy arrays of rank 0, which follow the tensors."""
        made, addresses = [], []
        for place in self.places:
            addresses.append(0 if place is None else operands[place].data_ptr())
        for x in scalars:
            addresses.append(x.ctypes.data)
        for make in self.makers:
            made.append(y := make())
            addresses.append(y.data_ptr())
        stream = sys.modules["torch"]._C._cuda_getCurrentRawStream(self.device)
        self.call.run(stream, self.workspace_bytes, addresses)
        return self.pack(made[:-1] if self.workspace_bytes else made)


def has_only_shape(x: Any) -> bool:
    """Whether `x` is an empty NumPy array, such as the one that stands for a number of groups."""
    return type(x) is np.ndarray and not x.size


def make_like(tensor: Any) -> Callable[[], Any]:
    """A function that allocates tensors like `tensor`.

    It holds an empty tensor of that type, since passing `dtype=` would double the time of a call.
    """
    return functools.partial(tensor.new_empty(0).new_empty, tuple(tensor.shape))


def describe_replay(
    op: object, operands: tuple[Any, ...], options: tuple[object, ...], target: str | None
) -> object:
    """The key of a call, or None unless its options and operands are plain."""
    torch: Any = sys.modules.get("torch")
    tensor: Any = getattr(torch, "Tensor", ())
    first = operands[0]
    if not isinstance(first, tensor) or not first.is_cuda:
        return None
    key = [op, describe_call(None, (), options, None, target)]
    if key[1] is None or may_be_recording(torch):
        return None
    for x in operands:
        if x is None or x is True:
            key.append(x)
        elif is_plain_tensor(torch, x) and (x is first or x.is_cuda):
            key += x.dtype, x.shape, x.stride(), x.get_device()
        elif has_only_shape(x):
            key += x.dtype, x.shape
        else:
            return None
    return tuple(key)
