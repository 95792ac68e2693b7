"""Times the cases and prints the table."""

import math
import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from bench.contenders import PEERS, AnyCase
from bench.jobs import Job
from bench.model_cases import ModelCase
from bench.worker import Worker

# A peer this many times slower than another is worth no more than a few rounds.
HOPELESS = 4
FEWEST_ROUNDS = 2
# The first contender again, from another build.
BASELINE = "before"

_Case = TypeVar("_Case", bound=AnyCase | ModelCase | Job)


@dataclass
class Timing(Generic[_Case]):
    case: _Case
    # Infinite for a peer that cannot compute the case.
    seconds: dict[str, float]
    inaccurate: list[str]

    def ratios(self) -> dict[str, float]:
        """Each is higher if `red` is faster."""
        seconds, ratios = self.seconds, {}
        ours = next(iter(seconds.values()))
        for limit in ("read", "write", "copy"):
            if limit in seconds:
                ratios[f"of {limit}"] = seconds[limit] / ours
        if peers := [seconds[name] for name in PEERS if name in seconds]:
            ratios["vs peer"] = min(peers) / ours
        if BASELINE in seconds:
            ratios[f"vs {BASELINE}"] = seconds[BASELINE] / ours
        if "static" in seconds and "dynamic" in seconds:
            ratios["dyn/static"] = seconds["static"] / seconds["dynamic"]
        if "read" in seconds and seconds.get("avx2", math.inf) < math.inf:
            ratios["avx2 of read"] = seconds["read"] / seconds["avx2"]
        return ratios


def measure(case: _Case, workers: dict[str, Worker], rounds: int) -> Timing[_Case]:
    reference = case.reference()
    inaccurate = [name for name, worker in workers.items() if not worker.prepare(case, reference)]
    if any(name not in PEERS for name in inaccurate):
        raise SystemExit(f"red computed {case.name} wrongly")
    turns: dict[str, list[list[float]]] = {name: [] for name in workers}
    for number in range(rounds):
        firsts = {n: min(turns[n][0], default=math.inf) for n in PEERS if turns.get(n)}
        for name, worker in workers.items():
            is_close = firsts.get(name, 0) <= HOPELESS * min(firsts.values(), default=0)
            if number < FEWEST_ROUNDS or is_close:
                turns[name].append(worker.time())
    seconds = {
        name: min((statistics.median(way) for way in zip(*times, strict=True)), default=math.inf)
        for name, times in turns.items()
    }
    return Timing(case, seconds, inaccurate)


def print_row(name: str, cells: Sequence[str]) -> None:
    print(f"| {name} |" + "".join(f" {cell} |" for cell in cells), flush=True)


def three_digits(number: float) -> str:
    if math.isinf(number):
        return "-"
    return f"{number:.{max(0, 2 - math.floor(math.log10(number)))}f}"


def report_speed(
    cases: Sequence[AnyCase],
    names: Sequence[str],
    rounds: int,
    folder: Path,
    flags: str,
    baseline: Path | None = None,
) -> list[Timing[AnyCase]]:
    timings: list[Timing[AnyCase]] = []
    with ExitStack() as stack:
        workers = {n: stack.enter_context(closing(Worker(n, folder, flags))) for n in names}
        if baseline:
            worker = Worker(names[0], folder, flags, baseline / "python")
            workers[BASELINE] = stack.enter_context(closing(worker))
            names = list(workers)
        for case in cases:
            timing = measure(case, workers, rounds)
            if not timings:
                headings = ["MB", *(f"{name} µs" for name in names), *timing.ratios()]
                print_row("case", headings)
                print_row("---", ["---:"] * len(headings))
            timings.append(timing)
            times = [
                three_digits(seconds * 1e6) + "*" * (name in timing.inaccurate)
                for name, seconds in timing.seconds.items()
            ]
            ratios = [f"{ratio:.2f}" for ratio in timing.ratios().values()]
            print_row(case.name, [f"{case.input_bytes / 1e6:.1f}", *times, *ratios])

    large = [timing for timing in timings if timing.case.is_large]
    for title, chosen in (("geomean from 48 MB", large), ("geomean", timings)):
        if len(chosen) > 1 and (chosen is large or len(large) < len(timings)):
            each = [timing.ratios() for timing in chosen]
            means = [f"{statistics.geometric_mean(r[key] for r in each):.2f}" for key in each[0]]
            print_row(title, [""] * (1 + len(names)) + means)
    if any(timing.inaccurate for timing in timings):
        print("\n\\* The peer's result was off by more than the tolerance. It counts all the same.")
    return timings
