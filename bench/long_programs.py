"""How compile time and memory grow with the length of a function."""

import os
import time
from collections.abc import Callable

import red
from bench.support.memory import peak_resident_bytes
from bench.support.new_process import call_in_new_process

OPS = (1_000, 10_000)

# Each makes the ops of layer i, which compute %x{i + 1} from %x{i}. X is their type, and Y that of
# a row's result. A layer may use %x0, %flag, %zero, %one, and the empty tensors %rows and %whole.
Layer = Callable[[int], list[str]]


def _center(i: int) -> list[str]:
    return [
        f"%m{i} = red.reduce mean %x{i} axis = 1 : X -> Y",
        f"%b{i} = linalg.broadcast ins(%m{i} : Y) outs(%whole : X) dimensions = [1]",
        f"%x{i + 1} = arith.subf %x{i}, %b{i} : X",
    ]


def _elementwise(i: int) -> list[str]:
    return [f"%x{i + 1} = arith.{('addf', 'mulf', 'subf')[i % 3]} %x{i}, %x{i // 2} : X"]


def _siblings(i: int) -> list[str]:
    return [
        f"%f{i} = linalg.fill ins(%one : f32) outs(%rows : Y) -> Y",
        f"%m{i} = linalg.reduce {{ arith.addf }} ins(%x0 : X) outs(%f{i} : Y) dimensions = [1]",
        f"%b{i} = linalg.broadcast ins(%m{i} : Y) outs(%whole : X) dimensions = [1]",
        f"%x{i + 1} = arith.addf %x{i}, %b{i} : X",
    ]


def _inserts(i: int) -> list[str]:
    return [
        f"%c{i} = arith.constant {i % 8} : index",
        f"%e{i} = tensor.extract %x{i}[%zero, %c{i}] : X",
        f"%s{i} = arith.addf %e{i}, %one : f32",
        f"%x{i + 1} = tensor.insert %s{i} into %x{i}[%c{i}, %zero] : X",
    ]


def _branches(i: int) -> list[str]:
    return [
        f"%x{i + 1} = scf.if %flag -> X {{",
        f"%t = arith.mulf %x{i}, %x0 : X",
        "scf.yield %t : X } else {",
        f"scf.yield %x{i // 2} : X }}",
        f"%u{i} = tensor.extract %x{i + 1}[%zero, %zero] : X",
    ]


FAMILIES: dict[str, tuple[Layer, bool]] = {
    "mean, broadcast and subtract": (_center, False),
    "the same with dynamic extents": (_center, True),
    "elementwise ops": (_elementwise, True),
    "sums of one input": (_siblings, False),
    "updates of one element": (_inserts, False),
    "branches": (_branches, False),
}


def write_program(family: str, ops: int) -> str:
    layer, is_dynamic = FAMILIES[family]
    count = ops // len(layer(0))
    rows = "%n" if is_dynamic else ""
    lines = [
        "func.func @f(%x0: X, %flag: i1, %one: f32) -> X {",
        "%zero = arith.constant 0 : index",
        "%n = tensor.dim %x0, %zero : X",
        f"%rows = tensor.empty({rows}) : Y",
        f"%whole = tensor.empty({rows}) : X",
        *(line for i in range(count) for line in layer(i)),
        f"return %x{count} : X }}",
    ]
    extent = "?" if is_dynamic else "64"
    return (
        "\n".join(lines)
        .replace("X", f"tensor<{extent}x768xf32>")
        .replace("Y", f"tensor<{extent}xf32>")
    )


def _measure(family: str, ops: int) -> tuple[float, float]:
    """The seconds of a compile, and the peak megabytes of its process."""
    os.environ["RED_CACHE_DIR"] = ""
    source = write_program(family, ops)
    start = time.process_time()
    red.compile(source)
    return time.process_time() - start, peak_resident_bytes() / 1e6


def report_long_programs() -> None:
    short, long = (f"{ops:,} ops" for ops in OPS)
    print(f"| compiling a function of | {short}: s | MB | {long}: s | MB | time | memory |")
    print(f"| --- |{' ---: |' * 6}")
    for family in FAMILIES:
        costs = [call_in_new_process(_measure, family, ops) for ops in OPS]
        cells = [f"{seconds:.1f} | {megabytes:.0f}" for seconds, megabytes in costs]
        cells += [f"{after / before:.1f}x" for before, after in zip(*costs, strict=True)]
        print(f"| {family} | {' | '.join(cells)} |", flush=True)
