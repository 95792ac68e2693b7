"""The table of instructions for each byte. It needs a CUDA Toolkit, but no GPU."""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import red
from bench.gpu import sass
from bench.gpu.cases import GpuCase, list_cases
from bench.gpu.null_driver import NullDriver
from bench.support.reduction import DTYPES
from bench.support.toolchain import find_cuda
from red._device import DeviceArray

# An H100's 132 multiprocessors issue for 128 threads in each cycle at 1.98 GHz, beside 3.35 TB/s.
ISSUED_PER_BYTE = 132 * 128 * 1.98e9 / 3.35e12
# Those of the integer and compare unit, which takes two cycles, and those that take eight.
HALF_RATE = [
    "F2FP",
    "FMNMX",
    "FSEL",
    "FSETP",
    "HSETP2",
    "HMNMX2",
    "I2FP",
    "IABS",
    "IADD3",
    "ISETP",
    "LEA",
    "LOP3",
    "MOV",
    "P2R",
    "PLOP3",
    "PRMT",
    "R2P",
    "SEL",
    "SGXT",
    "SHF",
    "VIADD",
    "VIADDMNMX",
    "VIMNMX",
    "VIMNMX3",
]
EIGHTH_RATE = ["F2F", "F2I", "FLO", "FRND", "I2F", "MUFU", "POPC"]


@dataclass(frozen=True)
class Count:
    work: sass.Work
    # The least that must move through memory.
    bytes: float
    registers: int
    launches: int = 1

    def per_byte(self, names: list[str] | None = None) -> float:
        counts = self.work.instructions
        return sum(counts[name] for name in names or counts) / self.bytes

    @property
    def bound(self) -> float:
        """The share of the bandwidth that issuing allows."""
        cycles = self.per_byte(), 2 * self.per_byte(HALF_RATE), 8 * self.per_byte(EIGHTH_RATE)
        return ISSUED_PER_BYTE / max(cycles)

    def __str__(self) -> str:
        return (
            f"{self.per_byte():.2f} ({self.per_byte(HALF_RATE):.2f}) | {self.registers} | "
            f"{self.work.bytes_in_flight}"
        )


def count_call(
    driver: NullDriver, folder: Path, case: GpuCase, function: Callable[..., Any]
) -> Count:
    arrays = [
        DeviceArray((2 + number) << 40, DTYPES[each.dtype], each.shape, each.strides, 0, None)
        for number, each in enumerate(case.operands)
    ]
    launches = driver.record(lambda: function(*arrays))
    work, registers = sass.Work(), 0
    for launch in launches:
        kernel = sass.assemble(launch, folder)
        sass.count_launch(kernel, launch, work)
        registers = max(registers, kernel.registers)
    if work.loaded_bytes < 0.9 * case.operands[0].bytes:
        raise RuntimeError(f"expected a path that reads the input of {case.name}, found none")
    return Count(work, case.bytes, registers, len(launches))


def _compile_cub(folder: Path) -> dict[str, sass.Kernel]:
    if not (nvcc := find_cuda("bin/nvcc")) or not find_cuda("include/cub", "include/cccl/cub"):
        return {}
    source, cubin = Path(__file__).with_name("baselines.cu"), folder / "cub.cubin"
    subprocess.run([nvcc, "-O3", "-arch=sm_90", "-cubin", source, "-o", cubin], check=True)
    kernels = sass.disassemble(cubin)
    names = subprocess.check_output(["c++filt", *kernels], text=True).splitlines()
    return dict(zip(names, kernels.values(), strict=True))


def _count_cub(kernels: dict[str, sass.Kernel], case: GpuCase) -> Count | None:
    x = case.operands[0]
    element = {"f32": "float", "f64": "double", "f16": "__half", "i8": "signed char"}
    element |= {"u8": "unsigned char", "i64": "long"}
    op = {"sum": "plus", "mean": "plus", "max": "maximum", "argmax": "ArgMax|arg_max"}
    op |= {"argmin": "ArgMin|arg_min"}
    if x.is_transposed or case.axes != tuple(range(case.axes[0], len(x.shape))):
        return None
    form = "DeviceSegmentedReduceKernel" if case.axes[0] else "DeviceReduceKernel"
    for name, kernel in kernels.items():
        wanted = form, f"[ <]{element.get(x.dtype)} const\\*", op.get(case.kind, "^$")
        if all(re.search(each, name) for each in wanted):
            work = sass.count_main_loop(kernel)
            return Count(work, work.loaded_bytes, kernel.registers)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for case names")
    parser.add_argument("--no-cub", action="store_true")
    arguments = parser.parse_args()
    if not find_cuda("bin/ptxas"):
        print("No ptxas here, so no instructions were counted.")
        return
    cases = [case for case in list_cases() if case.is_large and not case.is_sort]
    sides = (f"{who}: per byte (integer) | registers | in flight" for who in ("static", "Python"))
    print(f"| case, as counted and not timed | launches | {' | '.join(sides)} | bound ", end="")
    print(f"| CUB: per byte (integer) | registers | in flight |\n| --- |{' ---: |' * 11}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        driver, cub = NullDriver(folder), {} if arguments.no_cub else _compile_cub(folder)
        for case in (case for case in cases if re.search(arguments.only, case.name)):
            static, python = (
                count_call(driver, folder, case, function)
                for function in (red.compile(case.source, "cuda").f, case.bind())
            )
            cells = case.name, python.launches, static, python
            bound, peer = min(static.bound, python.bound), _count_cub(cub, case) or " | | "
            print(f"| {' | '.join(map(str, cells))} | {bound:.0%} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
