"""Exports PyTorch code with torch-mlir, and times what `red` makes of it beside PyTorch."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch_mlir import fx

from bench.ways import Call, warm_up
from bench.worker import time_call

ROUNDS = 7
# PyTorch's threads spin for a while after a call, and would slow the next turn.
PAUSE_SECONDS = 0.05


class _Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def export(function: Callable[..., Any], *examples: Any) -> str:
    return str(
        fx.export_and_import(_Function(function), *examples, output_type="linalg-on-tensors")
    )


def time_in_turns(calls: Sequence[Call]) -> list[float]:
    """The median seconds of each."""

    def take_turn(call: Call) -> float:
        time.sleep(PAUSE_SECONDS)
        return time_call(call)

    for call in calls:
        warm_up(call)
    rounds = [list(map(take_turn, calls)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
