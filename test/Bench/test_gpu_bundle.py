import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.support.toolchain import find_cuda

pytestmark = pytest.mark.exhaustive

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    build = [sys.executable, "-m", "bench.gpu.bundle", "--quick", folder / "built"]
    subprocess.run(build, cwd=ROOT, check=True)
    return (folder / "built").rename(folder / "moved")


def run(bundle, *command):
    environment = os.environ | {"XDG_CACHE_HOME": str(bundle.parent / "cache")}
    return subprocess.run(
        command, cwd=bundle.parent, env=environment, capture_output=True, text=True, check=False
    )


def run_emulated(bundle, *flags):
    return run(bundle, sys.executable, bundle / "run.py", "--emulate", *flags)


def test_it_checks_and_times_its_own_package(bundle):
    cases = "^(sum-f32-37x3x1|cached-layer-norm|full-sum|matmul-bf16-130x70x77)$"
    done = run_emulated(bundle, "--cases", cases, "--out", "tables")
    assert done.returncode == 0, done.stdout + done.stderr
    checks, times = ((bundle.parent / f"tables/{n}.md").read_text() for n in ("check", "time"))
    for way in ("PyTorch", "JAX", "static extents"):
        assert f"| full-sum | {way} | passed |" in checks
    # Its second operand is transposed.
    assert "| matmul-bf16-130x70x77 | static extents | passed |" in checks
    assert "CuPy is not available" in checks
    assert re.search(r"\| cached-layer-norm \| [\d.]+ \| \d+ \| \d+% \| [\d.]+ \|", times)
    assert "2 passed, 0 failed" in times
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True)
    assert re.search(f"## time: EMULATED.*, commit {commit.strip()}", times)


def test_it_starts_with_six_cases_and_times_both_passes_of_red_torch(bundle):
    cases = "first look|^torch-(layer-norm|cross-entropy)|^long-argsort"
    done = run_emulated(bundle, "--only=time", "--cases", cases, "--minutes=0.7", "--out", "first")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [json.loads(line) for line in (bundle.parent / "first/time.jsonl").open()][1:]
    assert [row["case"].endswith("first look") for row in rows] == [True] * 6 + [False] * 5
    assert all(set(row["seconds"]) == {"red", "eager"} for row in rows[:6])
    assert "torch-layer-norm-backward" in [row["case"] for row in rows]
    assert not any(row["inaccurate"] for row in rows if row["case"].startswith("torch"))


def test_it_goes_on_after_a_wrong_result_and_a_crash(bundle):
    (bundle.parent / "faults").mkdir()
    (bundle.parent / "faults/sitecustomize.py").write_text("""
import os, sys

def sabotage(event, arguments):
    # By now the package is the bundle's.
    if event == "import" and arguments[0] == "bench.gpu.arrays" and "--work" in sys.argv:
        import red
        assert "red-bundle" in red.__file__
        total = red.sum
        def is_wrong(x, target, **_):
            return target is not None and type(x).__module__ == "torch"
        red.sum = lambda x, **given: total(x, **given) + is_wrong(x, **given)
        red.logsumexp = lambda *_, **__: os._exit(3)

sys.addaudithook(sabotage)
""")
    cases = "^(sum-f32-37x3x1|logsumexp-bf16-37x1000x1|any-i1-37x3x1)$"
    command = [sys.executable, bundle / "run.py", "--emulate", "--only=check", "--cases", cases]
    done = run(bundle, "env", "PYTHONPATH=faults", *command, "--out=faulty")
    assert done.returncode == 1
    table = (bundle.parent / "faulty/check.md").read_text()
    assert re.search(r"sum-f32.* PyTorch . FAILED: .*37 of 37 results differ", table), done.stdout
    assert "| sum-f32-37x3x1 | JAX | passed |" in table
    assert re.search(r"logsumexp.* FAILED: the process ended with status 3", table)
    assert "2 passed, 2 failed, 0 not reached" in table


def test_a_sanitizer_s_findings_status_and_hangs_reach_the_table(bundle):
    """The stand-in also answers for the child, which saves starting PyTorch four times."""
    (bundle.parent / "tools").mkdir()
    sanitizer = bundle.parent / "tools/compute-sanitizer"
    sanitizer.write_text("""#!/bin/sh
echo "========= COMPUTE-SANITIZER"
echo "@red-ready"
case "$*" in
--tool=initcheck*"--work sanitize 0 "*) sleep 600;;
*"--work sanitize 0 "*) echo "@red-row {}"; echo "@red-row {}";;
esac
echo "@red-row {}"
case $1 in
--tool=memcheck)
  echo "========= Invalid __global__ read of size 4 bytes"
  echo "=========     at red_any_rows+0x70"
  echo "========= ERROR SUMMARY: 1 error"
  exit 1;;
--tool=racecheck) echo "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)";;
--tool=synccheck) exit 9;;
*) echo "========= ERROR SUMMARY: 0 errors";;
esac
""")
    sanitizer.chmod(0o755)
    cases = "--cases=^(sum-f32-37x3x1|any-i1-37x3x1)$"
    flags = "--emulate", "--only=sanitize", cases, "--case-seconds=3", "--out=sanitized"
    path = f"PATH={sanitizer.parent}:{os.environ['PATH']}"
    assert run(bundle, "env", path, sys.executable, bundle / "run.py", *flags).returncode == 1
    folder = bundle.parent / "sanitized"
    assert sorted(each.name for each in folder.iterdir()) == ["sanitize.jsonl", "sanitize.md"]
    table = (folder / "sanitize.md").read_text()
    for row in (
        "| memcheck |  | FAILED: exit status 1; Invalid __global__ read of size 4 bytes; "
        "ERROR SUMMARY: 1 error |",
        "at red_any_rows+0x70",
        "| racecheck |  | exit status 0; no findings |",
        "| synccheck |  | FAILED: exit status 9; no findings |",
        "| sum-f32-37x3x1 | PyTorch | FAILED: it hung, and was stopped |\n"
        "| sum-f32-37x3x1 | JAX | FAILED: left out, since this case has hung |\n"
        "| any-i1-37x3x1 | PyTorch | passed |",
    ):
        assert row in table


def test_it_stops_in_time(bundle):
    done = run_emulated(bundle, "--only=check", "--minutes=0.001")
    assert done.returncode == 1
    assert re.search(r"0 passed, 0 failed, \d+ not reached in time", done.stdout)


def test_it_has_red_tune(bundle):
    done = run(bundle, bundle / "red-tune", bundle / "cases/tiny-max.mlir", "--target=emulator")
    assert done.returncode == 0, done.stderr
    assert (bundle / "cases/tiny-max.tuning.json").exists()


@pytest.mark.skipif(not find_cuda("bin/ptxas"), reason="needs ptxas")
def test_no_large_case_is_held_back_by_its_reads_registers_or_latency():
    table = subprocess.check_output(
        [sys.executable, "-m", "bench.gpu.counts", "--no-cub"], cwd=ROOT, text=True
    )
    headings, _, *lines = (line.strip("|").split("|") for line in table.splitlines())
    rows = {name.strip(): dict(zip(headings[1:], cells, strict=True)) for name, *cells in lines}

    def read(name, column):
        return [float(each) for each in re.findall(r"[\d.]+", rows[name][f" {column} "])]

    assert len(rows) >= 45
    for name in rows:
        assert read(name, "launches") == [1], name
        assert 1 <= read(name, "reads")[0] <= 1.01, name
        assert max(read(name, "registers")) <= 128, name
        assert max(read(name, "spilled bytes")) <= 32, name
        assert min(read(name, "KiB in flight")) >= 32, name
        # The manual lists these two as bound by their instructions.
        least = 80 if name in ("cross-entropy-bf16", "pixel-sum") else 90
        assert read(name, "bound")[0] >= least, name
    # A sum of `f32` needs a load for each 16 bytes. For each 4 it needs an addition, and a maximum
    # that finds the peak for a rescue.
    assert 0.5625 < read("full-sum", "instructions per byte")[0] < 1.5
