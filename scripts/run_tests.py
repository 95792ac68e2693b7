"""Runs the lit tests and the Python tests, and counts them together."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass(frozen=True)
class Suite:
    """What lit and pytest are told, to run a part of their tests."""

    lit: str = ""
    pytest: str = ""


# This one test compiles a module many times, and is the slowest of the lit tests.
WITHOUT_STAGES = "--filter-out Pipelines/stages"
SUITES = {
    "all": Suite(),
    "quick": Suite(
        WITHOUT_STAGES,
        """--one-in 3 test/Runtime test/Python/test_compile.py test/Python/test_rules.py
        test/Integration/test_argreduce.py test/Integration/test_fusion.py
        test/Integration/test_generic.py test/Integration/test_ownership.py""",
    ),
    # The tests that it leaves out measure memory or its traffic, or load whole frameworks.
    "sanitized": Suite(
        WITHOUT_STAGES,
        """--one-in 4 test/Integration test/Python test/Runtime
        --ignore test/Integration/GPU/test_efficiency.py --ignore test/Python/test_caches.py
        --deselect test/Python/test_process.py::test_beside_the_frameworks""",
    ),
}


def count(report: Path) -> Counter[str]:
    def outcome(case: ElementTree.Element) -> str:
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            return "failed"
        return "skipped" if "skipped" in tags else "passed"

    return Counter(map(outcome, ElementTree.parse(report).iter("testcase")))


def main() -> int:
    parser = argparse.ArgumentParser(epilog="Other arguments go to pytest.")
    parser.add_argument("--jobs", default="1")
    parser.add_argument("--suite", choices=SUITES, default="all")
    arguments, for_pytest = parser.parse_known_args()
    suite, jobs = SUITES[arguments.suite], arguments.jobs
    # A file stays with one worker, so that its fixtures and kernels are built once.
    for_pytest = ["-pscripts.sampling", "--dist=loadfile", *suite.pytest.split(), *for_pytest]
    build = Path(os.environ["RED_BUILD_DIR"])
    report = build / "test-report.xml"
    commands = [
        [
            "lit",
            "-sv",
            f"-j{jobs}",
            f"--xunit-xml-output={report}",
            *suite.lit.split(),
            *(["--param=exhaustive"] if "--exhaustive" in for_pytest else []),
            f"{build}/test",
        ],
        [sys.executable, "-m", "pytest", "-q", f"-n{jobs}", f"--junitxml={report}", *for_pytest],
    ]
    totals: Counter[str] = Counter()
    for command in commands:
        report.unlink(missing_ok=True)
        status = subprocess.run(command, check=False).returncode
        counts = count(report) if report.exists() else Counter()
        # A runner that breaks down has failed, whatever it counted.
        counts["failed"] = max(counts["failed"], int(status != 0))
        totals += counts
    summary = f"{totals['passed']} passed, {totals['failed']} failed"
    if totals["skipped"]:
        summary += f", {totals['skipped']} skipped"
    (build / "test-summary.txt").write_text(summary + "\n")
    print(summary)
    return int(totals["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
