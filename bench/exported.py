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


class Function(torch.nn.Module):  # type: ignore[misc]
    """What the exporters take. If there is a `model`, `function` gets it as its first argument."""

    def __init__(self, function: Callable[..., Any], model: Any = None) -> None:
        super().__init__()
        self.function, self.model = function, model

    def forward(self, *arguments: Any) -> Any:
        if self.model is None:
            return self.function(*arguments)
        return self.function(self.model, *arguments)


def export(function: Callable[..., Any], *examples: Any, model: Any = None) -> str:
    module = Function(function, model)
    return str(fx.export_and_import(module, *examples, output_type="linalg-on-tensors"))


def time_in_turns(calls: Sequence[Call]) -> list[float]:
    """The median seconds of each."""

    def take_turn(call: Call) -> float:
        time.sleep(PAUSE_SECONDS)
        return time_call(call)

    for call in calls:
        warm_up(call)
    rounds = [list(map(take_turn, calls)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
