"""Which package manager scripts/provide.sh asks for MLIR. The managers here only take notes."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "provide.sh"
SYSTEM_TOOLS = ["bash", "dirname", "mkdir", "grep", "head", "mv"]


def write_program(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho "${{0##*/}} $*" >> "$NOTES"\n{body}\n')
    path.chmod(0o755)


def provide(folder, user=0, apt_has_mlir=True, has_conda=True, **environment):
    programs = {"id": f"echo {user}", "apt-get": "", "apt-cache": f"exit {int(not apt_has_mlir)}"}
    programs |= dict.fromkeys(["c++", "cmake", "ninja", *["micromamba"] * has_conda], "")
    for name, body in programs.items():
        write_program(folder / "bin" / name, body)
    for name in SYSTEM_TOOLS:
        (folder / "bin" / name).symlink_to(shutil.which(name))
    notes = folder / "notes"
    notes.touch()
    environment |= {"PATH": folder / "bin", "NOTES": notes}
    environment |= {"RED_BUILD_DIR": folder / "build", "RED_APT_PREFIX": folder / "apt"}
    done = subprocess.run(
        [SCRIPT, "compiler"], env=environment, capture_output=True, text=True, check=False
    )
    return done, notes.read_text()


def test_root_uses_apt(tmp_path):
    done, notes = provide(tmp_path)
    assert "Installing from apt: libmlir-22-dev" in done.stdout
    assert "apt-get install" in notes
    assert "micromamba" not in notes


@pytest.mark.parametrize("machine", [{"user": 1000}, {"apt_has_mlir": False}])
def test_others_use_conda_forge(tmp_path, machine):
    done, notes = provide(tmp_path, **machine)
    assert "Installing from conda-forge" in done.stdout
    assert "-c conda-forge mlir=22.1" in notes
    assert "apt-get install" not in notes


def test_with_neither_it_says_what_to_install(tmp_path):
    done, _ = provide(tmp_path, user=1000, has_conda=False)
    assert done.returncode == 1
    assert "Install micromamba" in done.stderr


@pytest.mark.parametrize(("version", "status"), [("22.1.3", 0), ("21.1.0", 1)])
def test_mlir_dir_is_used_if_it_has_the_version(tmp_path, version, status):
    tmp_path /= "o'brien"
    config = tmp_path / "llvm/lib/cmake/mlir"
    config.mkdir(parents=True)
    (config / "MLIRConfigVersion.cmake").write_text(f'set(PACKAGE_VERSION "{version}")')
    for name in ("bin/mlir-tblgen", "bin/mlir-runner", "bin/FileCheck", "bin/ld.lld"):
        write_program(tmp_path / "llvm" / name)
    done, notes = provide(tmp_path, MLIR_DIR=config)
    assert (done.returncode, notes) == (status, "")
    if status == 0:
        show = ["sh", "-c", '. build/environment.sh && echo "$MLIR_DIR"']
        assert subprocess.check_output(show, cwd=tmp_path, text=True) == f"{config}\n"
