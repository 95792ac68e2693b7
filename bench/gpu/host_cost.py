"""The table of what a call on a CUDA tensor costs the host, with a driver that does nothing.

PyTorch makes no CUDA tensor without a GPU, so its CPU tensors pass for them. Nothing reads them.
"""

import contextlib
import functools
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import red
import red.torch
from bench.gpu.null_driver import NullDriver

ROUNDS, CALLS = 21, 1000


def pass_for_cuda(get_stream: Callable[[int], int]) -> Any:
    """A context in which every tensor says that it is on device 0."""
    stack = contextlib.ExitStack()
    for name, value in (("is_cuda", True), ("is_cpu", False), ("get_device", int)):
        stack.enter_context(mock.patch.object(torch.Tensor, name, value))
    stack.enter_context(
        mock.patch.object(torch._C, "_cuda_getCurrentRawStream", get_stream, create=True)
    )
    return stack


def _list_calls() -> dict[str, Callable[[], Any]]:
    rows, long, weight = torch.empty(64, 256), torch.empty(1 << 20), torch.empty(256)
    labels = torch.empty(64, dtype=torch.int64)
    return {
        "`sum` of rows": functools.partial(red.sum, rows, 1),
        "`argmax` with a workspace": functools.partial(red.argmax, long),
        "`softmax`": functools.partial(red.softmax, rows),
        "`cross_entropy`": functools.partial(red.cross_entropy, rows, labels),
        "`layer_norm` with a weight and a bias": functools.partial(
            red.layer_norm, rows, weight, weight
        ),
        "`topk`": functools.partial(red.topk, rows, 8),
        "`softmax` of long rows": functools.partial(red.softmax, long.view(8, -1)),
        "`red.torch.sum` of rows": functools.partial(red.torch.sum, rows, 1),
        "`red.torch.softmax`": functools.partial(red.torch.softmax, rows, 1),
        "`red.torch.cross_entropy`": functools.partial(red.torch.cross_entropy, rows, labels),
        "`red.torch.layer_norm` with a weight and a bias": functools.partial(
            red.torch.layer_norm, rows, [256], weight, weight
        ),
        "`red.torch.topk`": functools.partial(red.torch.topk, rows, 8),
        "PyTorch's `new_empty` alone": functools.partial(rows.new_empty, (64,), dtype=rows.dtype),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, pass_for_cuda(get_stream=abs):
        NullDriver(Path(folder))
        calls = _list_calls()
        rounds = [
            [timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(ROUNDS)
        ]
    print("| call, on a driver that does nothing | host µs |\n| --- | ---: |")
    for name, seconds in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {statistics.median(seconds) / CALLS * 1e6:.1f} |")


if __name__ == "__main__":
    main()
