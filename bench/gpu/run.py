"""Checks `red` on this machine's GPU against its CPU, and times it beside its peers.

A fault on a GPU spoils the whole process. So the cases run in a child, which is started again
after one that fails. Each case adds its row to a table in the folder of the results.
"""

import argparse
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parent
PACKAGE = "package.tar"
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
# The module of each step, and its share of the time.
STEPS = {"check": ("check", 1), "time": ("timing", 3)}
STEPS |= {tool: ("check", 1) for tool in SANITIZER_TOOLS}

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


class Step:
    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self._options = name, options
        self._module = importlib.import_module(f"bench.gpu.{STEPS[name][0]}")
        cases = self._module.list_cases(is_small=options.emulate or name in SANITIZER_TOOLS)
        self._cases = [case for case in cases if re.search(options.cases, case.name)]
        self._table, self._log = (options.out / f"{name}.{end}" for end in ("md", "jsonl"))

    def _write(self, text: str) -> None:
        print(text, flush=True)
        with self._table.open("a") as table:
            print(text, file=table)

    def _write_cells(self, cells: Iterable[str]) -> None:
        self._write(f"| {' | '.join(cells)} |")

    def _read_rows(self) -> list[Row]:
        return list(map(json.loads, self._log.read_text().splitlines()))

    def _add(self, row: Row) -> None:
        with self._log.open("a") as log:
            print(json.dumps(row), file=log)
        outcome = [f"FAILED: {row['error']}"] if "error" in row else self._module.format_row(row)
        self._write_cells([row["case"], *outcome])

    def work(self, deadline: float) -> None:
        """In the child: the cases that are left, up to the first that fails."""
        import red

        red.set_tuning(self._options.tuning, target="cuda")
        left = self._cases[len(self._read_rows()) :]
        for number, case in enumerate(left):
            seconds = (deadline - time.time()) / (len(left) - number)
            try:
                row = self._module.run_case(case, BUNDLE, self._options.emulate, seconds)
            except Exception as error:
                traceback.print_exc()
                self._add({"case": case.name, "error": repr(error)[:300]})
                return
            self._add({"case": case.name, **row})

    def run(self, deadline: float, wrapper: list[str]) -> bool:
        """Whether every case has run and passed."""
        self._log.write_text("")
        self._table.write_text("")
        self._write(f"\n## {self.name}: {self._module.describe_device(self._options.emulate)}\n")
        self._write_cells(["case", *self._module.HEADINGS])
        self._write_cells(["---"] * (1 + len(self._module.HEADINGS)))
        child = [sys.executable, __file__, *sys.argv[1:], "--work", self.name, str(deadline)]
        is_clean = True
        while (before := len(self._read_rows())) < len(self._cases):
            try:
                done = subprocess.run(wrapper + child, timeout=deadline - time.time(), check=False)
            except subprocess.TimeoutExpired:
                break
            is_clean &= done.returncode == 0
            rows = self._read_rows()
            has_reported = len(rows) > before and "error" in rows[-1] and done.returncode == 0
            if len(rows) < len(self._cases) and not has_reported:
                cause = f"the process ended with status {done.returncode}"
                self._add({"case": self._cases[len(rows)].name, "error": cause})
        rows = self._read_rows()
        passed = [row for row in rows if "error" not in row]
        self._write(
            f"\n{len(passed)} passed, {len(rows) - len(passed)} failed, "
            f"{len(self._cases) - len(rows)} not reached in time. {self._module.summarize(passed)}"
        )
        return is_clean and len(passed) == len(self._cases)


def _get_wrapper(step: str) -> list[str]:
    if step not in SANITIZER_TOOLS:
        return []
    path = os.pathsep.join([os.environ["PATH"], "/usr/local/cuda/bin"])
    if not (sanitizer := shutil.which("compute-sanitizer", path=path)):
        sys.exit("error: expected compute-sanitizer for --only sanitize, found none")
    # PyTorch's cache of memory would hide a stray access.
    command = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", sanitizer, f"--tool={step}"]
    # This tool must also see the kernels that write our input.
    only_ours = [] if step == "initcheck" else ["--kernel-name", "kns=red_"]
    return [*command, "--error-exitcode=1", *only_ours]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=["check", "time", "sanitize"], default=["check", "time"]
    )
    parser.add_argument("--cases", default="", help="a regular expression for their names")
    parser.add_argument("--out", type=Path, default=Path("gpu-results"), help="for the tables")
    parser.add_argument("--minutes", type=float, default=7.5, help="when to stop at the latest")
    parser.add_argument("--tuning", type=Path, help="a file of red-tune")
    parser.add_argument("--emulate", action="store_true", help="try the bundle without a GPU")
    parser.add_argument("--tune", nargs=argparse.REMAINDER, help="run red-tune with these instead")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    options = _parse()
    end = time.time() + 60 * options.minutes
    package = _unpack()
    sys.path.insert(0, str(package))
    if options.tune is not None:
        os.execv(package / "red/bin/private-red-tune", ["red-tune", *options.tune])
    if options.work:
        Step(options.work[0], options).work(float(options.work[1]))
        return 0

    options.out.mkdir(parents=True, exist_ok=True)
    steps = [s for s in STEPS if (s if s not in SANITIZER_TOOLS else "sanitize") in options.only]
    has_passed = True
    for number, step in enumerate(steps):
        share = STEPS[step][1] / sum(STEPS[later][1] for later in steps[number:])
        deadline = time.time() + share * (end - time.time())
        has_passed &= Step(step, options).run(deadline, _get_wrapper(step))
    print(f"The tables are in {options.out}.")
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
