"""Builds the GPU bundle, of test cases and the benchmark, in the folder that it is given."""

import argparse
import itertools
import json
import shutil
import subprocess
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

import gpu_cases
from bench.cases import Case, read_cases
from bench.gpu.feature_cases import list_feature_cases
from bench.support.device import Device
from bench.support.toolchain import find_cuda
from red_harness import Toolchain

ROOT = Path(__file__).parents[2]
MOST_BYTES = 60_000_000
EMULATED_ELEMENTS = 20_000
SOURCES = [
    "bench/gpu/check.py",
    "bench/gpu/peers.py",
    "bench/gpu/timing.py",
    "python/red/_gpu.py",
    "bench/support/device.py",
]
# Its last position needs more than 32 bits.
HUGE = Case("huge-argmax", "argmax", "i8", (2**31 + 3,), (0,), transposed=False)


def _copy_programs(folder: Path, tools: Toolchain) -> None:
    for source in SOURCES:
        target = folder / source.removeprefix("python/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / source, target)
    shutil.copy(ROOT / "bench/gpu/run.py", folder)
    for library in (tools.runtime, tools.emulator):
        shutil.copy(library, folder / "lib")


def _compile(folder: Path, tools: Toolchain, functions: list[str], name: str, flags: str) -> None:
    library = folder / "lib" / f"{name}.so"
    tools.build("".join(functions), library, [f"--red-to-nvvm=memory=device {flags}"])
    library.with_suffix(".o").unlink()


def _add_checks(folder: Path, tools: Toolchain, count: int) -> None:
    rng = np.random.default_rng(0)
    pairs = gpu_cases.random_reductions(rng, count)
    names = {reduction: f"check_{i}" for i, (reduction, _) in enumerate(pairs)}
    others = {
        f"feature_{i}": case
        for i, case in enumerate(gpu_cases.random_feature_cases(rng, count // 4))
    }
    functions = [reduction.function(name) for reduction, name in names.items()]
    functions += [case.function(name) for name, case in others.items()]
    _compile(folder, tools, functions, "checks", "")
    _compile(folder, tools, functions, "checks_emulated", "emulate")
    device = Device(folder / "lib/checks_emulated.so")
    records = itertools.chain(
        (gpu_cases.record(rng, device, names[each], each, shape) for each, shape in pairs),
        (gpu_cases.record_case(rng, device, name, case) for name, case in others.items()),
    )
    with zipfile.ZipFile(folder / "checks.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (description, data, result) in enumerate(records):
            archive.writestr(f"{number}.json", json.dumps(description))
            archive.writestr(f"{number}.input", data)
            archive.writestr(f"{number}.result", result)


def _add_benchmark(
    folder: Path, tools: Toolchain, cases: list[Case], name: str, flags: str
) -> None:
    functions = [case.reduction().function(f"case_{i}") for i, case in enumerate(cases)]
    rows = [
        asdict(case)
        | {
            "result": case.reduction().result_dtype,
            "is_large": case.is_large,
            "is_timed": case != HUGE,
        }
        for case in cases
    ]
    for row, source in list_feature_cases(is_tiny="emulate" in flags):
        functions.append(source.replace("@f", f"@case_{len(rows)}"))
        rows.append(row)
    _compile(folder, tools, functions, name, flags)
    (folder / f"{name}.json").write_text(json.dumps(rows, indent=1))


def _add_cub(folder: Path) -> None:
    nvcc = find_cuda("bin/nvcc")
    if not nvcc or not find_cuda("include/cub", "include/cccl/cub"):
        print("No nvcc with CUB here: the bundle will time neither CUB nor a plain read.")
        return
    flags = ["-O3", "-shared", "-Xcompiler=-fPIC", "-gencode=arch=compute_80,code=compute_80"]
    subprocess.run(
        [nvcc, *flags, ROOT / "bench/gpu/baselines.cu", "-o", folder / "lib/baselines.so"],
        check=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--small", action="store_true", help="few cases and no CUB, for tests")
    arguments = parser.parse_args()
    folder, tools = arguments.folder.resolve(), Toolchain.find()
    if (folder / "checks.zip").exists():
        shutil.rmtree(folder)
    (folder / "lib").mkdir(parents=True, exist_ok=True)

    cases = read_cases()[-2:] if arguments.small else read_cases()
    _copy_programs(folder, tools)
    _add_checks(folder, tools, 4 if arguments.small else 128)
    _add_benchmark(folder, tools, [*cases, HUGE], "cases", "")
    _add_benchmark(
        folder,
        tools,
        [case.scaled_down(EMULATED_ELEMENTS) for case in cases],
        "cases_emulated",
        "emulate",
    )
    if not arguments.small:
        _add_cub(folder)

    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        raise SystemExit(f"expected a bundle of at most {MOST_BYTES} bytes, found {size}")
    print(f"{folder} ({size / 1e6:.0f} MB) is ready. On a machine with a GPU: python run.py")


if __name__ == "__main__":
    main()
