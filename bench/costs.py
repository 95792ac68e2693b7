"""What a reduction costs besides time per byte: memory, growth and compile time."""

import multiprocessing
import re
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.cases import Case
from bench.contenders import CONTENDERS
from bench.worker import time_call
from red_harness import Reduction, Toolchain


def _peak_resident_bytes() -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def _extra_memory(case: Case, folder: Path, flags: str) -> int:
    """The growth of a new process's peak in its first call, less the result."""
    call = CONTENDERS["red"](case, folder, flags)[0].call
    # Starts the threads, which a process pays for once.
    warm_up = Case("warm-up", "sum", "f32", (1024, 1024), (1,), transposed=False)
    CONTENDERS["red"](warm_up, folder, flags)[0].call()
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak_resident_bytes()
    call()
    return max(_peak_resident_bytes() - before - case.result_bytes, 0)


def _growth(case: Case, folder: Path, flags: str) -> float:
    """The time of ten times the input, as a multiple."""
    longest = case.shape.index(max(case.shape))
    shape = tuple(extent * (10 if axis == longest else 1) for axis, extent in enumerate(case.shape))
    cases = (case, replace(case, name=f"{case.name}-x10", shape=shape))
    small, large = (CONTENDERS["red"](each, folder, flags)[0].call for each in cases)
    return statistics.median(time_call(large) / time_call(small) for _ in range(5))


def _compile_seconds(reduction: Reduction, flags: str) -> float:
    """From text to an object file, with the start-up of four programs."""
    toolchain, source = Toolchain.find(), reduction.function("f")

    def once() -> float:
        start = time.perf_counter()
        toolchain.compile(source, [f"--red-to-cpu={flags}"])
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(3))


def report_costs(cases: Sequence[Case], folder: Path, flags: str) -> None:
    large = [case for case in cases if case.is_large]
    rows: list[tuple[str, str, dict[str, float]]] = []
    if large:
        memory = {}
        for case in large:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                extra = process.submit(_extra_memory, case, folder, flags).result()
            memory[case.name] = extra / case.input_bytes
        growth = {case.name: _growth(case, folder, flags) for case in large}
        rows.append(("memory beyond the result, of the input", ".2%", memory))
        rows.append(("time for ten times the input", ".1f", growth))
    static = {case.name: _compile_seconds(case.reduction(), flags) for case in cases}
    dynamic = {
        f"{kind} {dtype} {list(axes)}": _compile_seconds(
            Reduction(kind, dtype, (None,) * 4, axes), flags
        )
        for kind, dtype in (("sum", "f32"), ("argmax", "f16"), ("var", "f32"), ("logsumexp", "f64"))
        for axes in ((3,), (0, 2))
    }
    rows.append(("seconds to compile, static", ".2f", static))
    rows.append(("seconds to compile, dynamic rank 4", ".2f", dynamic))

    print("\n| measure | least | median | most | where |\n| --- | ---: | ---: | ---: | --- |")
    for title, form, values in rows:
        summary = (f"{f(values.values()):{form}}" for f in (min, statistics.median, max))
        print(f"| {title} | {' | '.join(summary)} | {max(values, key=values.__getitem__)} |")
