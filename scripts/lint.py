"""Runs clang-format, clang-tidy and ruff on all code, and mypy on the source."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("bench", "examples", "include", "lib", "python", "scripts", "test", "tools")
# C programs include the headers that `red-compile` makes of these.
MODULES_OF_HOSTS = (
    "examples/host/stats.mlir",
    *(f"test/Install/{name}.mlir" for name in ("kernels", "first", "second")),
)


def find(*suffixes: str) -> list[str]:
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    return sorted(str(path) for path in paths if path.suffix in suffixes)


def find_changed() -> set[str]:
    """The files that differ from the last commit, or else those of that commit."""

    def ask_git(*arguments: str) -> set[str]:
        names = subprocess.check_output(["git", *arguments, "-z"], cwd=ROOT, text=True)
        return {str(ROOT / name) for name in names.split("\0") if name}

    changed = ask_git("diff", "--name-only", "--relative", "HEAD")
    changed |= ask_git("ls-files", "--others", "--exclude-standard")
    return changed or ask_git("show", "--name-only", "--relative", "--format=")


def find_includers(headers: list[str], build: Path) -> set[str]:
    """clang-tidy checks a header with any file that includes it, so one for each will do."""
    if not headers:
        return set()
    includers: dict[str, list[str]] = {header: [] for header in headers}
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    # A paragraph names an object file, then its source and headers.
    for paragraph in listing.split("\n\n"):
        files = [os.path.normpath(line.strip()) for line in paragraph.splitlines()[1:]]
        for header in includers.keys() & files:
            includers[header] += [file for file in files if file.endswith((".c", ".cpp"))]
    # The header's own source is the likeliest to use its templates.
    return {
        max(files, key=lambda file: Path(file).stem == Path(header).stem)
        for header, files in includers.items()
        if files
    }


def run(command: list[str]) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{command[0]} failed:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def build_plugin(folder: Path, llvm: Path) -> Path:
    source, plugin = ROOT / "scripts/OwnCodeOnly.cpp", folder / "libOwnCodeOnly.so"
    if not plugin.exists() or plugin.stat().st_mtime < source.stat().st_mtime:
        flags = ["-std=c++17", "-shared", "-fPIC", "-fno-rtti", f"-isystem{llvm}/include"]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", plugin], check=True)
    return plugin


def tidy_commands(files: list[str], build: Path) -> list[list[str]]:
    """One for each file. clang-tidy can use a precompiled header only if Clang made it."""
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries:
        entry["command"] = re.sub(r"-Winvalid-pch -include \S+", "", entry["command"])
    database = build / "lint"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(entries))
    built = {entry["file"] for entry in entries}

    # The examples and the tests of an installed copy are no part of the build.
    if not built.issuperset(files):
        for source in MODULES_OF_HOSTS:
            library = database / f"lib{Path(source).stem}.so"
            subprocess.run(["red-compile", ROOT / source, "-o", library], check=True)
    headers = (Path(os.environ["LLVM"]) / "include", database)
    flags = ["--", f"-I{ROOT / 'include'}", *(f"-isystem{folder}" for folder in headers)]

    # The plugin needs the headers of the Clang that clang-tidy is made of.
    clang = Path(shutil.which("clang-tidy") or "").resolve().parents[1]
    tidy = ["clang-tidy", "--quiet", f"--load={build_plugin(database, clang)}", f"-p={database}"]
    return [[*tidy, file] + ([] if file in built else flags) for file in files]


def check_commands(sources: list[str], build: Path) -> list[list[str]]:
    """ruff and mypy always see all files: they remember what they have found."""
    compiled = {file for file in sources if file.endswith((".c", ".cpp"))}
    compiled |= find_includers([file for file in sources if file.endswith(".h")], build)
    commands = [["mypy"], ["ruff", "format", "--check"], ["ruff", "check"]]
    if sources:
        commands.append(["clang-format", "--dry-run", "-Werror", *sources])
    return commands + tidy_commands(sorted(compiled), build)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--changed", action="store_true", help="of C and C++, only changed files")
    mode.add_argument("--fix-format", action="store_true", help="only reformat the files")
    arguments = parser.parse_args()
    sources = find(".c", ".cpp", ".h", ".cu")
    if arguments.changed:
        sources = sorted(find_changed().intersection(sources))
    if arguments.fix_format:
        commands = [["clang-format", "-i", *sources], ["ruff", "format"]]
    else:
        commands = check_commands(sources, Path(os.environ["RED_BUILD_DIR"]))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(run, commands)).count(False)
    print(f"lint: {failures} of {len(commands)} commands found problems")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
