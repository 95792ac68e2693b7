"""Puts the tables that the bundle has written on a GPU into the manual."""

import argparse
import re
from pathlib import Path

from bench import page
from bench.gpu.cases import EMULATED
from bench.gpu.run import STEPS


def _shorten(table: str) -> str:
    """Of a table of checks, the manual gets the totals and what has failed."""
    table = re.sub(r"^\|.*\| passed \|\n", "", table, flags=re.MULTILINE)
    return re.sub(r"^\|.*\n\| --- .*\n\n", "", table, flags=re.MULTILINE)


def write_page(results: Path, manual: Path) -> list[str]:
    """Gives the steps that `results` has. The sections of the others stay as they are."""
    files = {step: results / f"{step}.md" for step in STEPS}
    tables = {step: path.read_text() for step, path in files.items() if path.exists()}
    if not tables:
        raise SystemExit(f"expected time.md, check.md or sanitize.md in {results}, found none")
    if any(EMULATED in table for table in tables.values()):
        raise SystemExit(f"expected tables from a GPU in {results}, found the emulator's")
    for step, table in tables.items():
        text = re.sub("^## ", "### ", _shorten(table), flags=re.MULTILINE)
        page.replace_section(manual, f"gpu-{step}", text)
    return list(tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder that run.py was given as --out")
    steps = write_page(parser.parse_args().results, page.GPU_PAGE)
    print(f"{page.GPU_PAGE} now has the tables of: {', '.join(steps)}.")
    print("Check what README.md and docs/devices.md say has run on a GPU.")


if __name__ == "__main__":
    main()
