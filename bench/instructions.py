"""Counts the instructions that the kernels of Python's functions execute for each byte.

A count is the same on every x86 CPU that can run the kernel, however busy the machine is. So it
shows a change that would slow a CPU with fewer registers or faster memory than this one.
"""

import ctypes
import functools
import math
import multiprocessing
import os
import statistics
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import red
from bench.support.reduction import DTYPES
from bench.support.toolchain import Toolchain

# Each instruction takes some microseconds to count, so the inputs are small. They fit in a cache,
# and their kernels do not prefetch.
INPUT_BYTES = 128 << 10
CPUS = {"AVX2": "x86-64-v3", "AVX-512": "x86-64-v4"}
# The extents of each family after the first, which fills INPUT_BYTES, and the reduced axes.
FAMILIES = {
    "rows of 3": ((3,), (1,)),
    "rows of 8": ((8,), (1,)),
    "rows of 20": ((20,), (1,)),
    "rows of 40": ((40,), (1,)),
    "rows of 100": ((100,), (1,)),
    "rows of 1000": ((1000,), (1,)),
    "one row": ((), (0,)),
    "slabs of 5 x 3": ((5, 3), (1,)),
    "slabs of 20 x 3": ((20, 3), (1,)),
    "slabs of 3 x 17": ((3, 17), (1,)),
    "slabs of 4 x 500": ((4, 500), (1,)),
    "slabs of 49 x 128": ((49, 128), (1,)),
    "3 columns": ((3,), (0,)),
    "256 columns": ((256,), (0,)),
    "around 3, rows of 60": ((3, 60), (0, 2)),
    "around 64, rows of 49": ((64, 49), (0, 2)),
}
COLUMNS = (
    *((kind, "f32") for kind in ("sum", "max", "argmax", "var", "softmax")),
    ("sum", "bf16"),
    ("max", "i8"),
)


@dataclass(frozen=True)
class CountedCase:
    family: str
    function: str
    dtype: str

    @property
    def name(self) -> str:
        return f"{self.function} {self.dtype} {self.family}"


COUNTED_CASES = [
    CountedCase(family, function, dtype)
    for family, (_, axes) in FAMILIES.items()
    for function, dtype in COLUMNS
    if len(axes) == 1 or function not in ("argmax", "softmax")
]


def list_runnable_cpus() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    return [name for name, flag in zip(CPUS, ("avx2", "avx512bw"), strict=True) if flag in flags]


def _find_generated_code() -> list[int]:
    """The start and the end of each executable mapping that has no file behind it."""
    mappings = map(str.split, Path("/proc/self/maps").read_text().splitlines())
    return [
        int(bound, 16)
        for span, permissions, _offset, _device, _inode, *name in mappings
        if "x" in permissions and not name
        for bound in span.split("-")
    ]


def _count_per_byte(case: CountedCase, cpu: str, counter_path: Path) -> float:
    os.environ["RED_CPU_OPTIONS"] = f"cpu={CPUS[cpu]}"
    extents, axes = FAMILIES[case.family]
    dtype = DTYPES[case.dtype]
    shape = (INPUT_BYTES // dtype.itemsize // math.prod(extents), *extents)
    x = np.random.default_rng(0).uniform(-100, 100, shape).astype(dtype)
    axis = axes[0] if len(axes) == 1 else axes
    call = functools.partial(getattr(red, case.function), x, axis=axis)
    red.set_num_threads(1)
    call()

    counter, bounds = ctypes.CDLL(str(counter_path)), _find_generated_code()
    counter.stopCounting.restype = ctypes.c_int64
    ranges = (ctypes.c_uint64 * len(bounds))(*bounds)
    counter.startCounting(ranges, ctypes.c_int64(len(bounds)))
    call()
    return int(counter.stopCounting()) / x.nbytes


def count_instructions(cases: Sequence[CountedCase], cpu: str, folder: Path) -> list[float]:
    """The instructions of each case for each byte of its input. `cpu` is a key of CPUS."""
    counter = folder / "count_steps.so"
    Toolchain.find().link(["-O2", Path(__file__).with_name("count_steps.c")], counter)
    # A process keeps the kernels that it has compiled, so each CPU needs new processes.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        count = functools.partial(_count_per_byte, cpu=cpu, counter_path=counter)
        return list(pool.map(count, cases))


def report_instructions(cases: Sequence[CountedCase], folder: Path) -> None:
    cpus = list_runnable_cpus()
    counts = [dict(zip(cases, count_instructions(cases, cpu, folder), strict=True)) for cpu in cpus]

    def summarize(chosen: Sequence[CountedCase]) -> str:
        if not chosen:
            return "-"
        means = (statistics.geometric_mean(own[case] for case in chosen) for own in counts)
        return " / ".join(f"{mean:.2f}" for mean in means)

    print(f"| {' / '.join(cpus)} | {' | '.join(map(' '.join, COLUMNS))} |")
    print("| --- |" + " ---: |" * len(COLUMNS))
    rows = {family: [case for case in cases if case.family == family] for family in FAMILIES}
    for name, row in {**rows, "geomean": list(cases)}.items():
        cells = [[case for case in row if (case.function, case.dtype) == each] for each in COLUMNS]
        if row:
            print(f"| {name} | {' | '.join(map(summarize, cells))} |")
