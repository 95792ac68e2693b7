"""The table of what bounds each kernel's bandwidth. It needs a CUDA Toolkit, but no GPU."""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import red
from bench.gpu import sass
from bench.gpu.cases import GpuCase, list_cases
from bench.gpu.null_driver import Launch, NullDriver
from bench.gpu.reads import count_reads
from bench.support.reduction import DTYPES
from bench.support.toolchain import find_cuda
from red._device import DeviceArray

MULTIPROCESSORS = 132
# What one multiprocessor of an H100 holds. A block takes 1 KiB of shared memory for itself.
REGISTERS, THREADS, BLOCKS, SHARED_BYTES = 65536, 2048, 32, 228 << 10
# The loads that a multiprocessor needs in flight to cover the latency of memory.
BYTES_IN_FLIGHT = 32 << 10
# A multiprocessor issues for 128 threads in a cycle at 1.98 GHz, beside 3.35 TB/s.
ISSUED_PER_BYTE = MULTIPROCESSORS * 128 * 1.98e9 / 3.35e12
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


def count_resident_threads(kernel: sass.Kernel, launch: Launch) -> float:
    """The threads of `launch` that a multiprocessor runs at once."""
    # Each quarter of a multiprocessor has its own registers, and gives a thread a multiple of 8.
    warps = REGISTERS // 4 // (sass.WARP_LANES * -(-kernel.registers // 8) * 8) * 4
    fitting = min(
        min(warps * sass.WARP_LANES, THREADS) // launch.threads,
        SHARED_BYTES // (kernel.shared_bytes + 1024),
        BLOCKS,
    )
    return launch.threads * min(fitting, launch.blocks / MULTIPROCESSORS)


@dataclass(frozen=True)
class Count:
    """Of a case with several launches, it has the worst figures of those that read the input."""

    launches: int
    # How often the input is read, and the share of the moved bytes that are needed.
    reads: float
    needed_share: float
    instructions_per_byte: float
    issue_bound: float
    registers: int
    spilled_bytes: int
    occupancy: float
    bytes_in_flight: float

    @property
    def bounds(self) -> dict[str, float]:
        """The share of the bandwidth that each allows."""
        return {
            "reads": self.needed_share,
            "latency": self.bytes_in_flight / BYTES_IN_FLIGHT,
            "issue": self.issue_bound,
        }


def count_call(
    driver: NullDriver, folder: Path, case: GpuCase, function: Callable[..., Any], reads: float
) -> Count:
    arrays = [
        DeviceArray(sass.INPUT_ADDRESS + (n << 40), DTYPES[x.dtype], x.shape, x.strides, 0, None)
        for n, x in enumerate(case.operands)
    ]
    launches = driver.record(lambda: function(*arrays))
    kernels = [sass.assemble(launch, folder) for launch in launches]
    works = list(map(sass.count_launch, kernels, launches))
    size = case.operands[0].bytes
    readers = [
        (work, count_resident_threads(kernel, launch))
        for kernel, launch, work in zip(kernels, launches, works, strict=True)
        if work.loaded_bytes >= 0.8 * size
    ]
    if not readers:
        raise RuntimeError(f"expected a path that reads the input of {case.name}, found none")
    issued = sum((work.instructions for work in works), Counter[str]())
    half, eighth = (sum(issued[name] for name in names) for names in (HALF_RATE, EIGHTH_RATE))
    return Count(
        launches=len(launches),
        reads=reads,
        needed_share=case.bytes / (case.bytes + (reads - 1) * size),
        instructions_per_byte=issued.total() / case.bytes,
        issue_bound=ISSUED_PER_BYTE * case.bytes / max(issued.total(), 2 * half, 8 * eighth),
        registers=max(kernel.registers for kernel in kernels),
        spilled_bytes=max(kernel.spilled_bytes for kernel in kernels),
        occupancy=min(threads for _, threads in readers) / THREADS,
        bytes_in_flight=min(threads * size / work.waits for work, threads in readers),
    )


def _compile_cub(folder: Path) -> dict[str, sass.Kernel]:
    if not (nvcc := find_cuda("bin/nvcc")) or not find_cuda("include/cub", "include/cccl/cub"):
        return {}
    source, cubin = Path(__file__).with_name("baselines.cu"), folder / "cub.cubin"
    subprocess.run([nvcc, "-O3", "-arch=sm_90", "-cubin", source, "-o", cubin], check=True)
    kernels = sass.disassemble(cubin)
    names = subprocess.check_output(["c++filt", *kernels], text=True).splitlines()
    return dict(zip(names, kernels.values(), strict=True))


def _count_cub(kernels: dict[str, sass.Kernel], case: GpuCase) -> str:
    """The instructions for each byte in the main loop of CUB's kernel, if it has one."""
    x = case.operands[0]
    element = {"f32": "float", "f64": "double", "f16": "__half", "i8": "signed char"}
    element |= {"u8": "unsigned char", "i64": "long"}
    op = {"sum": "plus", "mean": "plus", "max": "maximum", "argmax": "ArgMax|arg_max"}
    op |= {"argmin": "ArgMin|arg_min"}
    if x.is_transposed or case.axes != tuple(range(case.axes[0], len(x.shape))):
        return ""
    form = "DeviceSegmentedReduceKernel" if case.axes[0] else "DeviceReduceKernel"
    for name, kernel in kernels.items():
        wanted = form, f"[ <]{element.get(x.dtype)} const\\*", op.get(case.kind, "^$")
        if all(re.search(each, name) for each in wanted):
            work = sass.count_main_loop(kernel)
            return f"{work.instructions.total() / work.loaded_bytes:.1f}"
    return ""


# How each column is written. One with two figures has those of static extents and of Python.
COLUMNS: dict[str, Callable[[Count], str]] = {
    "launches": lambda count: str(count.launches),
    "reads": lambda count: f"{count.reads:.2f}",
    "registers": lambda count: str(count.registers),
    "spilled bytes": lambda count: str(count.spilled_bytes),
    "occupancy": lambda count: f"{count.occupancy:.0%}",
    "KiB in flight": lambda count: f"{count.bytes_in_flight / 1024:.0f}",
    "instructions per byte": lambda count: f"{count.instructions_per_byte:.1f}",
}


def _spell_bound(counts: list[Count]) -> str:
    share, cause = min((share, cause) for each in counts for cause, share in each.bounds.items())
    return "100%" if share > 0.995 else f"{share:.0%} ({cause})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for case names")
    parser.add_argument("--no-cub", action="store_true")
    arguments = parser.parse_args()
    if not find_cuda("bin/ptxas"):
        print("No ptxas here, so no instructions were counted.")
        return
    cases = [case for case in list_cases() if case.is_large and case.source]
    print(f"| case, as counted and not timed | {' | '.join(COLUMNS)} | CUB's | bound |")
    print(f"| --- |{' ---: |' * (len(COLUMNS) + 2)}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        driver, cub = NullDriver(folder), {} if arguments.no_cub else _compile_cub(folder)
        for case in (case for case in cases if re.search(arguments.only, case.name)):
            reads = count_reads(case)
            counts = [
                count_call(driver, folder, case, function, reads)
                for function in (red.compile(case.source, "cuda").f, case.bind())
            ]
            cells = [", ".join(dict.fromkeys(map(spell, counts))) for spell in COLUMNS.values()]
            cells += _count_cub(cub, case), _spell_bound(counts)
            print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
