"""What a reduction costs besides time per byte: memory, growth and compile time."""

import ctypes
import os
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import red
from bench.cases import Case
from bench.contenders import CONTENDERS
from bench.long_programs import report_long_programs
from bench.support.memory import peak_resident_bytes
from bench.support.new_process import call_in_new_process
from bench.support.reduction import Reduction
from bench.worker import time_call


def _extra_memory(case: Case, folder: Path, flags: str) -> int:
    """The growth of the process's peak in a call that compiles nothing, less the result."""
    call = CONTENDERS["red"](case, folder, flags)[0].call
    call()
    # Memory that the first call has freed would hide what the second takes.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_resident_bytes()
    call()
    return max(peak_resident_bytes() - before - case.result_bytes, 0)


def _growth(case: Case, folder: Path, flags: str) -> float:
    """The time of ten times the input, as a multiple."""
    longest = case.shape.index(max(case.shape))
    shape = tuple(extent * (10 if axis == longest else 1) for axis, extent in enumerate(case.shape))
    cases = (case, replace(case, name=f"{case.name}-x10", shape=shape))
    small, large = (CONTENDERS["red"](each, folder, flags)[0].call for each in cases)
    return statistics.median(time_call(large) / time_call(small) for _ in range(5))


def _compile_seconds(reduction: Reduction, flags: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        red.compile(reduction.function("f"), options=flags)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(3))


def _first_call_seconds(case: Case, folder: Path, flags: str) -> float:
    """What the first call of a process takes beyond a later one."""
    call = CONTENDERS["red"](case, folder, flags)[0].call
    start = time.perf_counter()
    call()
    return time.perf_counter() - start - time_call(call)


def report_costs(cases: Sequence[Case], folder: Path, flags: str) -> None:
    os.environ["RED_CACHE_DIR"] = ""
    large = [case for case in cases if case.is_large]
    rows: list[tuple[str, str, dict[str, float]]] = []
    if large:
        memory = {
            case.name: call_in_new_process(_extra_memory, case, folder, flags) / case.input_bytes
            for case in large
        }
        growth = {case.name: _growth(case, folder, flags) for case in large}
        rows.append(("memory beyond the result, of the input", ".2%", memory))
        rows.append(("time for ten times the input", ".1f", growth))
    first = {
        case.name: call_in_new_process(_first_call_seconds, case, folder, flags) for case in cases
    }
    rows.append(("seconds to compile in a first call", ".2f", first))
    static = {case.name: _compile_seconds(case.reduction(), flags) for case in cases}
    dynamic = {
        f"{kind} {dtype} {list(axes)}": _compile_seconds(
            Reduction(kind, dtype, (None,) * 4, axes), flags
        )
        for kind, dtype in (("sum", "f32"), ("argmax", "f16"), ("var", "f32"), ("logsumexp", "f64"))
        for axes in ((3,), (0, 2))
    }
    rows.append(("seconds to compile a module, static", ".2f", static))
    rows.append(("seconds to compile a module, dynamic rank 4", ".2f", dynamic))

    print("| measure | least | median | most | where |\n| --- | ---: | ---: | ---: | --- |")
    for title, form, values in rows:
        summary = (f"{f(values.values()):{form}}" for f in (min, statistics.median, max))
        print(f"| {title} | {' | '.join(summary)} | {max(values, key=values.__getitem__)} |")
    print()
    report_long_programs()
