"""The package in a fresh environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from red_harness import Toolchain

ROOT = Path(__file__).parents[2]
USE = """
import ctypes, importlib.metadata, pathlib, numpy as np, red
assert red.sum(np.ones((3, 300000)), 1).tolist() == [300000] * 3
assert red.argmax([1, 3, 2], target="emulator") == 1
assert ".entry" in red.compile(open("stats.mlir").read()).ptx()
assert importlib.metadata.version("red-mlir") == red.__version__
assert (pathlib.Path(red.__file__).parent / "py.typed").exists()
assert ctypes.CDLL("./libstats.so").stats_check_cpu() == 0
print(open("/proc/self/maps").read())
"""


def run(folder, *command, **variables):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH")
    }
    return subprocess.run(
        command,
        cwd=folder,
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def install(folder, *arguments, **variables):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    return run(folder, folder / "env/bin/pip", "install", "--no-compile", *arguments, **variables)


def check_use(folder):
    tools, programs = Toolchain.find(), folder / "env/bin"
    (folder / "stats.mlir").write_text((ROOT / "examples/host/stats.mlir").read_text())
    assert "llvm.func" in run(folder, programs / "red-opt", "--red-to-cpu", "stats.mlir").stdout
    assert run(folder, programs / "red-lsp-server", "--version").returncode == 0
    flags = ["stats.mlir", "-o", "libstats.so", f"--cc={tools.c_compiler}"]
    assert run(folder, programs / "red-compile", *flags).returncode == 0
    done = run(folder, programs / "python", "-c", USE)
    assert done.returncode == 0, done.stdout

    # As on a machine with neither MLIR nor this checkout.
    (package,) = folder.glob("env/lib/*/site-packages/red")
    assert (package / "lib/red-runtime-source/Runtime/Entry.cpp").exists()
    assert (package / "torch/_ops.py").exists()
    needed = run(folder, "ldd", *package.glob("bin/*"), *package.glob("**/*.so")).stdout
    for outside in ("libLLVM", "libMLIR", "not found", str(tools.red_opt.parents[1] / "lib")):
        assert outside not in done.stdout + needed


def find_wheel():
    wheels = list((Toolchain.find().red_opt.parents[1] / "wheel").glob("red_mlir-*.whl"))
    assert len(wheels) == 1, "run `make wheel`"
    return wheels[0]


def test_an_index_would_take_the_wheel():
    if (Toolchain.find().red_opt.parents[1] / "toolchain/include/mlir").exists():
        pytest.skip("the C++ library of conda-forge may be newer than any manylinux")
    python, abi, platforms = find_wheel().stem.split("-")[2:]
    assert all(each.startswith("manylinux") for each in platforms.split("."))
    assert ((python, abi) == ("cp312", "abi3")) == (sys.version_info >= (3, 12))


def test_the_wheel(tmp_path):
    wheel = find_wheel()
    assert wheel.stat().st_size < 100_000_000
    done = install(tmp_path, wheel)
    assert done.returncode == 0, done.stdout
    check_use(tmp_path)


@pytest.mark.exhaustive
def test_without_mlir_pip_says_what_to_install(tmp_path):
    done = install(tmp_path, "--no-deps", ROOT, CMAKE_ARGS="-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON")
    assert done.returncode != 0
    assert "apt install libmlir-22-dev" in done.stdout


def test_pip_builds_the_last_commit(tmp_path, request):
    if not request.config.getoption("from_source"):
        pytest.skip("compiles everything again; pass --from-source")
    done = install(tmp_path, f"git+file://{ROOT}")
    assert done.returncode == 0, done.stdout
    check_use(tmp_path)
