"""Runs clang-format, clang-tidy and ruff on all code, and mypy on the source."""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("bench", "examples", "include", "lib", "python", "test", "tools")


def find(*suffixes: str) -> list[str]:
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    return sorted(str(path) for path in paths if path.suffix in suffixes)


def run(command: list[str]) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{command[0]} failed:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def tidy_commands(build: Path) -> list[list[str]]:
    """One for each file. clang-tidy can use a precompiled header only if Clang made it."""
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries:
        entry["command"] = re.sub(r"-Winvalid-pch -include \S+", "", entry["command"])
    database = build / "lint"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(entries))
    built = {entry["file"] for entry in entries}

    # The examples and the tests of an installed copy are no part of the build.
    for source in ("examples/host/stats.mlir", "test/Install/kernels.mlir"):
        library = database / f"lib{Path(source).stem}.so"
        subprocess.run(["red-compile", ROOT / source, "-o", library], check=True)
    headers = (Path(os.environ["LLVM"]) / "include", database)
    flags = ["--", f"-I{ROOT / 'include'}", *(f"-isystem{folder}" for folder in headers)]
    return [
        ["clang-tidy", "--quiet", f"-p={database}", file] + ([] if file in built else flags)
        for file in find(".c", ".cpp")
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--fix-format", action="store_true", help="only reformat the files")
    arguments = parser.parse_args()
    sources = find(".c", ".cpp", ".h", ".cu")
    if arguments.fix_format:
        commands = [["clang-format", "-i", *sources], ["ruff", "format"]]
    else:
        commands = [
            ["clang-format", "--dry-run", "-Werror", *sources],
            ["ruff", "format", "--check"],
            ["ruff", "check"],
            ["mypy"],
            *tidy_commands(Path(os.environ["RED_BUILD_DIR"])),
        ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(run, commands)).count(False)
    print(f"lint: {failures} of {len(commands)} commands found problems")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
