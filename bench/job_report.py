"""Times the jobs and prints their table."""

import statistics
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from bench.jobs import Job
from bench.speed import measure, print_row, three_digits
from bench.worker import Worker


def report_jobs(jobs: Sequence[Job], rounds: int, folder: Path, flags: str) -> None:
    headings = ["input", "peer", "red ms", "peer ms", "vs peer"]
    print_row("job", headings)
    print_row("---", ["---"] * 2 + ["---:"] * 3)
    timings = []
    for job in jobs:
        with (
            closing(Worker("red", folder, flags)) as ours,
            closing(Worker(job.peer, folder, flags)) as theirs,
        ):
            timings.append(timing := measure(job, {"red": ours, job.peer: theirs}, rounds))
        own, other = (three_digits(each * 1e3) for each in timing.seconds.values())
        other += "*" * bool(timing.inaccurate)
        print_row(job.name, [job.size, job.peer, own, other, f"{timing.ratios()['vs peer']:.2f}"])
    if len(timings) > 1:
        mean = statistics.geometric_mean(each.ratios()["vs peer"] for each in timings)
        print_row("geomean", [""] * 4 + [f"{mean:.2f}"])
    if any(timing.inaccurate for timing in timings):
        print("\n\\* One of the peer's ways was off by more than the tolerance.")
