import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.support.toolchain import find_cuda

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
    cases = "^(sum-f32-37x3x1|cached-layer-norm|full-sum)$"
    done = run_emulated(bundle, "--cases", cases, "--out", "tables")
    assert done.returncode == 0, done.stdout + done.stderr
    checks, times = ((bundle.parent / f"tables/{n}.md").read_text() for n in ("check", "time"))
    assert "| full-sum | PyTorch, JAX, static extents |" in checks
    assert re.search(r"\| cached-layer-norm \| [\d.]+ \| \d+ \| \d+% \| [\d.]+ \|", times)
    assert "2 passed, 0 failed" in times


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
        red.sum = lambda x, **given: total(x, **given) + (given["target"] is not None)
        red.var = lambda *_, **__: os._exit(3)

sys.addaudithook(sabotage)
""")
    cases = "^(sum-f32-37x3x1|var-f16-37x49x1|argmax-i8-37x256x1)$"
    command = [sys.executable, bundle / "run.py", "--emulate", "--only=check", "--cases", cases]
    done = run(bundle, "env", "PYTHONPATH=faults", *command)
    assert done.returncode == 1
    assert re.search(r"sum-f32.* FAILED: .*37 of 37 results differ", done.stdout), done.stderr
    assert re.search(r"var-f16.* FAILED: the process ended with status 3", done.stdout)
    assert "1 passed, 2 failed" in done.stdout


def test_it_stops_in_time(bundle):
    done = run_emulated(bundle, "--only=check", "--minutes=0.001")
    assert done.returncode == 1
    assert re.search(r"0 passed, 0 failed, \d+ not reached in time", done.stdout)


def test_it_has_red_tune(bundle):
    done = run(bundle, bundle / "red-tune", bundle / "cases/tiny-max.mlir", "--target=emulator")
    assert done.returncode == 0, done.stderr
    assert (bundle / "cases/tiny-max.tuning.json").exists()


@pytest.mark.skipif(not find_cuda("bin/ptxas"), reason="needs ptxas")
def test_narrow_and_costly_kinds_are_not_bound_by_instructions():
    cases = "^(full-sum|argmax-i8|vocab-argmax-bf16|vocab-logsumexp-bf16|layernorm-var-bf16)$"
    command = [sys.executable, "-m", "bench.gpu.counts", "--no-cub", "--only", cases]
    table = subprocess.check_output(command, cwd=ROOT, text=True)
    rows = [line.split(" | ") for line in table.splitlines()[2:]]
    assert len(rows) == 5
    assert all(row[1] == "1" and int(row[8].rstrip("%")) >= 90 for row in rows), table
    # A sum of `f32` needs an addition for each 4 bytes, and a load for each 16.
    assert 0.3125 < float(rows[0][2].split()[0]) < 1
