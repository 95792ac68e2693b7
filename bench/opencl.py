"""The OpenCL kernels beside PyOpenCL's reductions, on arrays that are on the device."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import red


@dataclass(frozen=True)
class OpenClCase:
    kind: str
    dtype: str
    length: int

    @property
    def name(self) -> str:
        return f"opencl-{self.kind}-{self.dtype}-{self.length}"


OPENCL_CASES = [
    OpenClCase(kind, dtype, length)
    for kind in ("sum", "max")
    for dtype, length in (
        ("float32", 100_000),
        ("float32", 16_000_000),
        ("float64", 8_000_003),
        ("int32", 16_000_000),
    )
]


def _time(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call().queue.finish()
    return time.perf_counter() - start


def report_opencl(cases: Sequence[OpenClCase], rounds: int) -> None:
    # Only this table needs a driver.
    import pyopencl.array

    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    is_cpu = queue.device.type & pyopencl.device_type.CPU
    platform = " ".join(queue.device.platform.version.split()[:4])
    caveat = "**CPU figures.** " if is_cpu else ""
    print(f"{caveat}{platform} on {queue.device.name}, with PyOpenCL {pyopencl.VERSION_TEXT}:\n")
    print("| Reduction | Type | Elements | `red` (ms) | PyOpenCL (ms) | vs PyOpenCL |")
    print("|---|---|--:|--:|--:|--:|")
    for case in cases:
        values = np.random.default_rng(0).uniform(0, 100, case.length).astype(case.dtype)
        x = pyopencl.array.to_device(queue, values)
        options = {"dtype": x.dtype} if case.kind == "sum" else {}
        calls = [
            functools.partial(getattr(home, case.kind), x, **options)
            for home in (red, pyopencl.array)
        ]
        np.testing.assert_allclose(calls[0]().get(), calls[1]().get(), rtol=1e-4)
        times = [[_time(call) for call in calls] for _ in range(rounds)]
        own, peer = (statistics.median(each) * 1e3 for each in zip(*times, strict=True))
        ratio = statistics.median(other / first for first, other in times)
        figures = " | ".join(f"{each:.2f}" for each in (own, peer, ratio))
        print(f"| {case.kind} | {case.dtype} | {case.length:,} | {figures} |")
