"""The oldest frameworks: where they are declared, and what the long run installs."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from test_provide import write_program

ROOT = Path(__file__).parents[2]
FRAMEWORKS = ["dask", "jax", "torch", "xarray"]


def find_requirements(framework, *files):
    pattern = rf"(?<![\w-]){framework}(?:\[[\w,]+\])?>=[\d.]+"
    return {found for each in files for found in re.findall(pattern, each.read_text())}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_requirements_agree_with_the_package(framework):
    (declared,) = find_requirements(framework, ROOT / "pyproject.toml")
    assert find_requirements(framework, *ROOT.glob("requirements/*.txt")) == {declared}


def test_the_long_run_installs_what_is_declared_and_fails_if_any_test_does(tmp_path):
    for framework in FRAMEWORKS:
        programs = tmp_path / "oldest" / framework / "bin"
        write_program(programs / "pip")
        write_program(programs / "python", f"exit {int(framework == 'jax')}")
    environment = {**os.environ, "RED_BUILD_DIR": tmp_path, "NOTES": tmp_path / "notes"}
    command = [ROOT / "scripts" / "test_oldest.sh", *FRAMEWORKS, "--", "-x"]
    assert subprocess.run(command, env=environment, check=False).returncode == 1
    notes = (tmp_path / "notes").read_text().splitlines()
    for framework, install, test in zip(FRAMEWORKS, notes[::2], notes[1::2], strict=True):
        (declared,) = find_requirements(framework, ROOT / "pyproject.toml")
        assert declared.replace(">=", "==") in install.split()
        assert re.fullmatch(rf"python -m pytest -q test/.*{framework}\w*\.py -x", test)
