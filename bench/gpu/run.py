"""Checks `red` on this machine's GPU against its CPU, and times it beside its peers.

A fault on a GPU spoils the whole process. So the cases run in a child, which is started again
after a fault or a hang. Each step writes its rows to a table, and again as lines of JSON.
"""

import argparse
import importlib
import itertools
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.gpu.child import Child

BUNDLE = Path(__file__).resolve().parent
PACKAGE, COMMIT = "package.tar", "commit.txt"
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
# The module of each step, and its share of the time. They run in this order.
STEPS = {"time": ("timing", 3), "check": ("check", 1), "sanitize": ("check", 4)}
# The child prints these when it has started up, and before the JSON of each row.
READY, ROW = "@red-ready", "@red-row "
# What a sanitizer prints, apart from its name and a count of no findings.
FINDING = re.compile(r"={9} +(?!COMPUTE-SANITIZER|\w+ SUMMARY: 0 )(\S.*)")
MOST_QUOTED_LINES = 40
SECONDS_TO_START = 60

Row = dict[str, Any]


def _unpack() -> Path:
    """Into the user's cache, so that the bundle stays small enough to copy again."""
    archive = BUNDLE / PACKAGE
    stamp = f"{archive.stat().st_size}-{archive.stat().st_mtime_ns}"
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", f"red-bundle-{stamp}")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        with tarfile.open(archive) as package:
            package.extractall(partial, filter="data")
        partial.rename(folder)
    return folder


def _report(text: str) -> None:
    print(text, flush=True)


def _spell_cells(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(each.split()).replace("|", r"\|") for each in cells) + " |"


class Step:
    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self._name, self._options = name, options
        self._module = importlib.import_module(f"bench.gpu.{STEPS[name][0]}")
        cases = self._module.list_cases(options.emulate, name == "sanitize")
        self._cases = [case for case in cases if re.search(options.cases, case.name)]
        self._table, self._log = (options.out / f"{name}.{end}" for end in ("md", "jsonl"))
        # The sanitizer that is running, if any.
        self._tool = ""

    def work(self, first: int, deadline: float) -> None:
        """In the child: the cases from the `first` on, until one spoils the device."""
        import red
        from bench.gpu.arrays import is_device_usable

        red.set_tuning(self._options.tuning, target="cuda")
        _report(READY)
        for number, case in enumerate(self._cases[first:], first):
            seconds = (deadline - time.time()) / (len(self._cases) - number)
            try:
                row = self._module.run_case(case, BUNDLE, self._options.emulate, seconds)
            except Exception as error:
                traceback.print_exc()
                row = {"error": repr(error)[:300]}
                row["has_spoiled_device"] = not is_device_usable(self._options.emulate)
            _report(ROW + json.dumps(row))
            if row.get("has_spoiled_device"):
                return

    def _write(self, text: str) -> None:
        _report(text)
        with self._table.open("a") as table:
            print(text, file=table)

    def _record(self, row: Row) -> None:
        with self._log.open("a") as log:
            print(json.dumps(({"tool": self._tool} if self._tool else {}) | row), file=log)

    def _add(self, rows: list[Row], row: Row) -> None:
        """Adds the row of the first case that `rows` lacks."""
        case = self._cases[len(rows)]
        rows.append(row)
        labels = {label: getattr(case, field) for label, field in self._module.LABELS.items()}
        self._record(labels | row)
        outcome = [f"FAILED: {row['error']}"] if "error" in row else self._module.format_row(row)
        self._write(_spell_cells([*labels.values(), *outcome]))

    def _add_stopped_case(self, rows: list[Row], child: Child) -> None:
        if not child.has_timed_out:
            self._add(rows, {"error": f"the process ended with status {child.status}"})
            return
        hung, *later = self._cases[len(rows) :]
        self._add(rows, {"error": "it hung, and was stopped"})
        # The same kernel would hang on each library's arrays, and so use up the step's time.
        for _ in itertools.takewhile(lambda case: case.name == hung.name, later):
            self._add(rows, {"error": "left out, since this case has hung"})

    def _follow(self, child: Child, rows: list[Row], deadline: float, patience: float) -> list[str]:
        """Adds the rows that `child` reports, and returns what a sanitizer has found."""
        findings = []
        for line in child.read_lines():
            if READY in line or ROW in line:
                child.deadline = min(deadline, time.time() + patience)
            else:
                _report(line)
            if ROW in line:
                row, _ = json.JSONDecoder().raw_decode(line.partition(ROW)[2])
                self._add(rows, row)
            elif found := FINDING.search(line):
                findings.append(found[1])
        return findings

    def _run_cases(self, deadline: float) -> bool:
        """Writes one table. Returns whether every case has run and passed, with no finding."""
        headings = [*self._module.LABELS, *self._module.HEADINGS]
        self._write(_spell_cells(headings))
        self._write(_spell_cells(["---"] * len(headings)))
        patience = self._options.case_seconds or (deadline - time.time()) / 3
        rows: list[Row] = []
        findings, statuses = [], []
        while (first := len(rows)) < len(self._cases) and time.time() < deadline:
            work = ["--work", self._name, str(first), str(deadline)]
            command = [sys.executable, __file__, *sys.argv[1:], *work]
            ready_by = min(deadline, time.time() + max(patience, SECONDS_TO_START))
            child = Child(_get_wrapper(self._tool) + command, ready_by)
            try:
                findings += self._follow(child, rows, deadline, patience)
            finally:
                child.kill()
            if child.has_timed_out and child.deadline == deadline:
                break
            statuses.append(child.status)
            # A child ends by itself after a failure that has spoiled the device.
            has_given_up = len(rows) > first and rows[-1].get("has_spoiled_device")
            if len(rows) < len(self._cases) and not has_given_up:
                self._add_stopped_case(rows, child)

        is_clean = not findings and not any(statuses)
        if self._tool or not is_clean:
            self._add_ending(is_clean, findings, statuses)
        passed = [row for row in rows if "error" not in row]
        self._write(
            f"\n{len(passed)} passed, {len(rows) - len(passed)} failed, "
            f"{len(self._cases) - len(rows)} not reached in time. "
            + self._module.summarize(passed, self._options.emulate)
        )
        return is_clean and len(passed) == len(self._cases)

    def _add_ending(self, is_clean: bool, findings: list[str], statuses: list[int]) -> None:
        """The last row. A sanitizer speaks of whole processes, and not of single cases."""
        ending = f"exit status {', '.join(map(str, statuses)) or 'unknown'}"
        if self._tool:
            counts = [each for each in findings if "SUMMARY" in each]
            ending += "; " + ("; ".join(dict.fromkeys(findings[:1] + counts)) or "no findings")
        outcome = ending if is_clean else f"FAILED: {ending}"
        gaps = [""] * (len(self._module.LABELS) - 1)
        self._write(_spell_cells([self._tool or "all processes", *gaps, outcome]))
        self._record({"statuses": statuses, "findings": findings[:MOST_QUOTED_LINES]})
        if findings:
            self._write("\n```\n" + "\n".join(findings[:MOST_QUOTED_LINES]) + "\n```")

    def run(self, deadline: float) -> bool:
        """Whether all has run and passed."""
        self._log.write_text("")
        self._table.write_text("")
        device = self._module.describe_device(self._options.emulate)
        commit = (BUNDLE / COMMIT).read_text().strip()
        self._record({"device": device, "commit": commit})
        tools = SANITIZER_TOOLS if self._name == "sanitize" else ("",)
        has_passed = True
        for number, tool in enumerate(tools):
            self._tool = tool
            self._write(f"\n## {tool or self._name}: {device}, commit {commit}\n")
            seconds = (deadline - time.time()) / (len(tools) - number)
            has_passed &= self._run_cases(time.time() + seconds)
        return has_passed


def _get_wrapper(tool: str) -> list[str]:
    if not tool:
        return []
    path = os.pathsep.join([os.environ["PATH"], "/usr/local/cuda/bin"])
    if not (sanitizer := shutil.which("compute-sanitizer", path=path)):
        sys.exit("error: expected compute-sanitizer for --only sanitize, found none")
    # PyTorch's cache of memory would hide a stray access.
    command = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", sanitizer, f"--tool={tool}"]
    # This tool must also see the kernels that write our input.
    only_ours = [] if tool == "initcheck" else ["--kernel-name", "kns=red_"]
    return [*command, "--error-exitcode=1", *only_ours]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(STEPS), default=["time", "check"])
    parser.add_argument("--cases", default="", help="a regular expression for their names")
    parser.add_argument("--out", type=Path, default=Path("gpu-results"), help="for the tables")
    parser.add_argument("--minutes", type=float, default=7.5, help="when to stop at the latest")
    parser.add_argument("--case-seconds", type=float, help="after which a case counts as hung")
    parser.add_argument("--tuning", type=Path, help="a file of red-tune")
    parser.add_argument("--emulate", action="store_true", help="try the bundle without a GPU")
    parser.add_argument("--tune", nargs=argparse.REMAINDER, help="run red-tune with these instead")
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    options = _parse()
    end = time.time() + 60 * options.minutes
    package = _unpack()
    sys.path.insert(0, str(package))
    if options.tune is not None:
        os.execv(package / "red/bin/private-red-tune", ["red-tune", *options.tune])
    if options.work:
        Step(options.work[0], options).work(int(options.work[1]), float(options.work[2]))
        return 0

    options.out.mkdir(parents=True, exist_ok=True)
    steps = [step for step in STEPS if step in options.only]
    has_passed = True
    for number, step in enumerate(steps):
        share = STEPS[step][1] / sum(STEPS[later][1] for later in steps[number:])
        deadline = time.time() + share * (end - time.time())
        has_passed &= Step(step, options).run(deadline)
    print(f"The tables are in {options.out}.")
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
