"""Runs the lit tests and the Python tests, and counts them together."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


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
    arguments, for_pytest = parser.parse_known_args()
    build = Path(os.environ["RED_BUILD_DIR"])
    report = build / "test-report.xml"
    commands = [
        ["lit", "-sv", f"-j{arguments.jobs}", f"--xunit-xml-output={report}", str(build / "test")],
        ["pytest", "-q", f"-n{arguments.jobs}", f"--junitxml={report}", *for_pytest],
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
