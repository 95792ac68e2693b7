"""Builds the GPU bundle: the package, `red-tune`, and what checks and times them on a GPU."""

import argparse
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from bench.gpu.cases import list_cases
from bench.gpu.run import COMMIT, PACKAGE
from bench.support.toolchain import Toolchain, find_cuda

ROOT = Path(__file__).parents[2]
BUILD = Toolchain.find().red_opt.parents[1]
# Together with the files of the checkout, which travel beside it.
MOST_BYTES = 60_000_000
SOURCES = [
    *(
        f"bench/{name}"
        for name in (
            "cases.py",
            "cases.tsv",
            "layer_cases.py",
            "layer-cases.tsv",
            "layer-shape-cases.tsv",
        )
    ),
    *(f"bench/gpu/{name}.py" for name in ("arrays", "cases", "check", "child", "peers", "timing")),
    "bench/support/reduction.py",
]


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _add_package(folder: Path, python: Path | None, is_compressed: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        package = Path(name, "red")
        _run("cmake", "--install", BUILD, "--component=wheel", "--prefix", name)
        shutil.copytree(
            ROOT / "python/red", package, dirs_exist_ok=True, ignore=lambda *_: ["__pycache__"]
        )
        if python:
            next(package.glob("_native*.so")).unlink()
            build = BUILD / "bundle-native"
            flags = "-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={python}"
            _run("cmake", "-S", ROOT / "cmake/bundle", "-B", build, *flags)
            _run("cmake", "--build", build)
            _run("cmake", "--install", build, "--prefix", name)
        path = folder / PACKAGE
        with tarfile.open(path, "w:xz") if is_compressed else tarfile.open(path, "w") as archive:
            archive.add(package, package.name)


def _add_programs(folder: Path) -> None:
    for source in SOURCES:
        (folder / source).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / source, folder / source)
    # So that no installed package of that name comes first.
    (folder / "bench/__init__.py").touch()
    for name in ("run.py", "red-tune"):
        shutil.copy(ROOT / "bench/gpu" / name, folder)
    describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    (folder / COMMIT).write_bytes(subprocess.check_output(describe, cwd=ROOT))
    (folder / "cases").mkdir()
    for case in list_cases():
        if case.source:
            (folder / "cases" / f"{case.name}.mlir").write_text(case.source)


def _add_baselines(folder: Path) -> None:
    nvcc = find_cuda("bin/nvcc")
    if not nvcc or not find_cuda("include/cub", "include/cccl/cub"):
        print("No nvcc with CUB here: the bundle will time neither CUB nor a plain read.")
        return
    flags = ["-O3", "-shared", "-Xcompiler=-fPIC", "-gencode=arch=compute_80,code=compute_80"]
    _run(nvcc, *flags, ROOT / "bench/gpu/baselines.cu", "-o", folder / "baselines.so")


def _count_checkout_bytes() -> int:
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    return sum(path.stat().st_size for name in names if (path := ROOT / name).is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", type=Path, help="the one to build for; by default this one")
    parser.add_argument("--quick", action="store_true", help="neither compress, nor build CUB")
    arguments = parser.parse_args()
    folder, python = arguments.folder.resolve(), arguments.python
    if (folder / "run.py").exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _add_programs(folder)
    _add_package(folder, python and python.absolute(), is_compressed=not arguments.quick)
    if arguments.quick:
        return
    _add_baselines(folder)
    size = _count_checkout_bytes() + sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        raise SystemExit(f"expected at most {MOST_BYTES} bytes with the checkout, found {size}")
    print(f"{folder} is ready: {size / 1e6:.0f} MB with the checkout. On a GPU: python run.py")


if __name__ == "__main__":
    main()
