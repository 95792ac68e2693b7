"""How far the default schedules are from the best that `red-tune` finds."""

import json
import re
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench.cases import Case
from bench.support.toolchain import Toolchain

# Defaults should be within this factor of the best.
AIM = 1.1


def report_tuning(cases: Sequence[Case], folder: Path, flags: str) -> None:
    source, tuned = folder / "case.mlir", folder / "case.tuning.json"
    command: list[Path | str] = [Toolchain.find().red_opt.with_name("red-tune"), source]
    command += [f"--{flag}" for flag in flags.split() if flag.startswith("cpu=")]
    gains = []
    print("| case where tuning gains | times as fast | its schedule |\n| --- | ---: | --- |")
    for case in cases:
        source.write_text(case.reduction().function("f"))
        subprocess.run(command, check=True, capture_output=True)
        (entry,) = json.loads(tuned.read_text())["entries"]
        gains.append(float(re.findall(r"([\d.]+)x", entry["note"])[0]))
        if gains[-1] > 1:
            schedule = re.sub(r"versions = |[][]|>$", "", entry["schedule"].partition(", ")[2])
            print(f"| {case.name} | {gains[-1]:.2f} | `{schedule}` |", flush=True)
    near = sum(gain <= AIM for gain in gains)
    print(
        f"\nThe default is within {AIM - 1:.0%} of the best in {near} of {len(gains)} cases.",
        end=" ",
    )
    print(f"Tuning gains {statistics.geometric_mean(gains) - 1:.0%} in the geometric mean.")
