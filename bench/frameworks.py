"""`red.torch` beside PyTorch's eager functions: in a training step, and on tiny tensors."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import red
from bench.page import describe_machine
from bench.ways import keep_freed_memory, warm_up
from bench.worker import time_call

# Idle threads of one contender spin for less than this, and so leave the next one alone.
PAUSE_SECONDS = 0.03

# Each takes the module with the function, x, a weight, a bias and labels.
CALLS: dict[str, Callable[[Any, Any, Any, Any, Any], Any]] = {
    "sum": lambda m, x, *_: m.sum(x, 1),
    "amax": lambda m, x, *_: m.amax(x, 0),
    "argmax": lambda m, x, *_: m.argmax(x),
    "var": lambda m, x, *_: m.var(x, 1),
    "topk": lambda m, x, *_: m.topk(x, 2)[0],
    "softmax": lambda m, x, *_: m.softmax(x, -1),
    "layer_norm": lambda m, x, w, b, _: m.layer_norm(x, w.shape, w, b),
    "rms_norm": lambda m, x, w, *_: m.rms_norm(x, w.shape, w, 1e-6),
    "cross_entropy": lambda m, x, _, __, labels: m.cross_entropy(x, labels),
}


@dataclass(frozen=True)
class TorchCase:
    function: str
    dtype: str
    shape: tuple[int, int]
    trains: bool

    @property
    def name(self) -> str:
        return f"{'train' if self.trains else 'tiny'}-{self.function}"


TRAINING_CASES = [
    TorchCase(function, dtype, shape, trains=True)
    for function, shapes in {
        "softmax": [(4096, 512), (8192, 2048)],
        "layer_norm": [(2816, 768), (4096, 4096)],
        "rms_norm": [(2816, 768), (4096, 4096)],
        "cross_entropy": [(2100, 1000), (512, 32000)],
    }.items()
    for dtype, shape in [("float32", shapes[0]), ("float32", shapes[1]), ("bfloat16", shapes[1])]
]
TINY_CASES = [TorchCase(function, "float32", (4, 8), trains=False) for function in CALLS]


def _prepare(case: TorchCase) -> list[Callable[[], Any]]:
    """The calls of `red.torch` and of PyTorch."""
    import torch

    generator, (rows, width) = torch.Generator().manual_seed(0), case.shape
    x, weight, bias = (
        torch.randn(shape, generator=generator).to(getattr(torch, case.dtype))
        for shape in (case.shape, width, width)
    )
    labels = torch.randint(width, (rows,), generator=generator)
    theirs = torch.nn.functional if case.function == "cross_entropy" else torch
    calls: list[Callable[[], Any]] = [
        functools.partial(CALLS[case.function], module, x, weight, bias, labels)
        for module in (red.torch, theirs)
    ]
    if not case.trains:
        return calls
    inputs = [each.requires_grad_() for each in (x, weight, bias)]
    dy = torch.randn_like(calls[1]())

    def train(forward: Callable[[], Any]) -> Any:
        return torch.autograd.grad(forward(), inputs, dy, allow_unused=True)[0]

    return [functools.partial(train, each) for each in calls]


def _take_turn(call: Callable[[], Any]) -> float:
    time.sleep(PAUSE_SECONDS)
    call()
    return time_call(call)


def report_torch(cases: Sequence[TorchCase], rounds: int) -> None:
    import torch

    keep_freed_memory()
    unit, scale = ("ms", 1e3) if cases[0].trains else ("µs", 1e6)
    print(f"On {describe_machine()}, with PyTorch {torch.__version__}:\n")
    print(f"| Function | Tensor | `red.torch` ({unit}) | PyTorch ({unit}) | vs PyTorch |")
    print("|---|---|--:|--:|--:|")
    for case in cases:
        calls = _prepare(case)
        found, expected = (call().double() for call in calls)
        if (found - expected).norm() > expected.norm() * (
            1e-5 if case.dtype == "float32" else 0.03
        ):
            raise SystemExit(f"expected the result of PyTorch for {case}")
        for call in calls:
            warm_up(call)
        times = [[_take_turn(call) for call in calls] for _ in range(rounds)]
        own, peer = (statistics.median(each) * scale for each in zip(*times, strict=True))
        ratio = statistics.median(second / first for first, second in times)
        tensor = f"{case.shape[0]} x {case.shape[1]} {case.dtype}"
        print(f"| {case.function} | {tensor} | {own:.2f} | {peer:.2f} | {ratio:.2f} |")
