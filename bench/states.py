"""`red.partial` beside the plain function, and the functions on Dask beside Dask's own."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import red
from bench.page import describe_machine
from bench.worker import time_call

# Of `float32`, so 32 MB.
CHUNK = 8192, 1024
CHUNKS = 32


@dataclass(frozen=True)
class StateCase:
    engine: str
    kind: str
    axis: int

    @property
    def name(self) -> str:
        return f"{self.engine}-{self.kind}-{'rows' if self.axis else 'columns'}"


_KINDS = "sum", "var", "nanmean", "argmax"
PARTIAL_CASES = [
    StateCase("partial", kind, axis) for axis in (0, 1) for kind in (*_KINDS, "logsumexp")
]
DASK_CASES = [StateCase("dask", kind, 0) for kind in _KINDS]


def _print_row(case: StateCase, rounds: Sequence[Sequence[float]]) -> None:
    own, other = (statistics.median(each) * 1e3 for each in zip(*rounds, strict=True))
    ratio = statistics.median(second / first for first, second in rounds)
    print(f"| {case.name} | {own:.2f} | {other:.2f} | {ratio:.2f} |")


def report_partial(cases: Sequence[StateCase], rounds: int) -> None:
    x = np.random.default_rng(0).standard_normal(CHUNK, np.float32)
    print(f"On {describe_machine()}:\n")
    print("| Case | `red.partial` (ms) | The function (ms) | vs the function |\n|---|--:|--:|--:|")
    for case in cases:
        calls: list[Callable[[], Any]] = [
            functools.partial(red.partial, case.kind, x, axis=case.axis),
            functools.partial(getattr(red, case.kind), x, axis=case.axis),
        ]
        np.testing.assert_array_equal(calls[0]().result(), calls[1]())
        _print_row(case, [[time_call(call) for call in calls] for _ in range(rounds)])


def _time_on_dask(function: Callable[..., Any], x: Any, axis: int) -> float:
    """Building the graph counts too."""
    start = time.perf_counter()
    function(x, axis=axis).compute()
    return time.perf_counter() - start


def report_dask(cases: Sequence[StateCase], rounds: int, chunks: int = CHUNKS) -> None:
    # The other tables start faster without these.
    import dask.array
    import distributed

    workers = red.get_num_threads()
    print(f"Dask {dask.__version__}, with {workers} worker processes of one thread:\n")
    print("| Case | `red` (ms) | Dask (ms) | vs Dask |\n|---|--:|--:|--:|")
    with distributed.Client(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ):
        rng, shape = dask.array.random.default_rng(0), (chunks * CHUNK[0], CHUNK[1])
        x = rng.standard_normal(shape, chunks=CHUNK, dtype=np.float32).persist()
        for case in cases:
            functions = [getattr(home, case.kind) for home in (red, dask.array)]
            found, expected = (each(x, axis=case.axis).compute() for each in functions)
            np.testing.assert_allclose(found, expected, 1e-4, 1e-4 * abs(expected).max())
            _print_row(
                case, [[_time_on_dask(f, x, case.axis) for f in functions] for _ in range(rounds)]
            )
