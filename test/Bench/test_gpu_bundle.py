import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_bundle_checks_results_by_itself(tmp_path):
    path = os.pathsep.join(map(str, [ROOT, ROOT / "test"]))
    build = [sys.executable, "test/Integration/gpu_bundle.py", "--small", tmp_path / "built"]
    subprocess.run(build, cwd=ROOT, env={**os.environ, "PYTHONPATH": path}, check=True)
    bundle = (tmp_path / "built").rename(tmp_path / "moved")

    def check():
        # With neither the checkout nor any installed package in sight.
        command = [sys.executable, "-E", "-S", "run.py", "--emulate", "--only", "check"]
        return subprocess.run(command, cwd=bundle, capture_output=True, text=True, check=False)

    done = check()
    assert (done.returncode, done.stdout) == (0, "102 passed, 0 failed\n"), done.stderr

    with zipfile.ZipFile(bundle / "checks.zip") as archive:
        first = {name: archive.read(name) for name in ("0.json", "0.input", "0.result")}
    first["0.result"] = bytes([7]) * len(first["0.result"])
    with zipfile.ZipFile(bundle / "checks.zip", "w") as archive:
        for name, data in first.items():
            archive.writestr(name, data)
    done = check()
    assert done.returncode == 1
    assert "WRONG" in done.stdout
