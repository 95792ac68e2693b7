import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bench import page
from bench.cases import CASES_FILE, read_cases
from bench.contenders import (
    FOR_CASES,
    FOR_FUSED_CASES,
    FOR_LAYER_CASES,
    FOR_SORT_CASES,
    FOR_VIEW_CASES,
    AnyCase,
)
from bench.costs import report_costs
from bench.families import COPYING_TABLES, FAMILY_CASES, FAMILY_PEERS
from bench.feature_cases import GRADIENT_CASES, PACKED_CASES, QUANTIZED_CASES, SORT_CASES
from bench.frameworks import TINY_CASES, TRAINING_CASES, report_torch
from bench.fused import FUSED_CASES
from bench.gpu.cases import list_cases as list_gpu_cases
from bench.instructions import COUNTED_CASES, report_instructions
from bench.job_report import report_jobs
from bench.jobs import JOBS
from bench.layer_cases import BACKWARD_CASES, LAYER_CASES, LAYER_SHAPE_CASES
from bench.merges import MERGE_CASES, report_merges
from bench.opencl import OPENCL_CASES, report_opencl
from bench.patterns import PATTERN_CASES, report_patterns
from bench.plots import plot_cases, plot_sweep
from bench.speed import report_speed
from bench.states import DASK_CASES, PARTIAL_CASES, report_dask, report_partial
from bench.summary import write_summary
from bench.support.new_process import report_in_new_process
from bench.support.toolchain import Toolchain
from bench.sweep import GRIDS, list_cells, report_sweep, run_sweep
from bench.tuning import report_tuning
from bench.view_cases import VIEW_CASES
from bench.worker import AVX2

# The cases and contenders of each. Those of the first come from a file.
SPEED_TABLES: dict[str, tuple[Sequence[AnyCase], Sequence[str]]] = {
    "speed": ([], FOR_CASES),
    "shapes": (read_cases(CASES_FILE.with_name("shape-cases.tsv")), ("red", "avx2", "read")),
    "fused": (FUSED_CASES, FOR_FUSED_CASES),
    "layers": (LAYER_CASES, FOR_LAYER_CASES),
    "layer-shapes": (LAYER_SHAPE_CASES, FOR_LAYER_CASES),
    # `torch.compile` would find its AVX-512 code in its cache.
    "layer-shapes-avx2": (LAYER_SHAPE_CASES, [n for n in FOR_LAYER_CASES if n != "compile.layer"]),
    "backward": (BACKWARD_CASES, ("layer", "torch.layer", "copy")),
    "quantized": (QUANTIZED_CASES, ("quantized", "read")),
    "packed": (PACKED_CASES, ("packed", "read")),
    "gradients": (GRADIENT_CASES, ("gradient", "write")),
    "sorts": (SORT_CASES, FOR_SORT_CASES),
    "views": (VIEW_CASES, FOR_VIEW_CASES),
    # A family has a second table, in which `red` and its peers are held to AVX2.
    **{
        table + suffix: (
            FAMILY_CASES[table],
            ("red", *peers, *["copy"] * (table in COPYING_TABLES)),
        )
        for table, peers in FAMILY_PEERS.items()
        for suffix in ("", "-avx2")
    },
}


# Each has a process to itself, with a stand-in for the CUDA driver.
GPU_TABLES = {"gpu-counts": "bench.gpu.counts", "gpu-host": "bench.gpu.host_cost"}
# Each is a program of its own. Most need torch-mlir, so they run only for the manual or by name.
PROGRAM_TABLES = {
    "models": "bench.models",
    "models-avx2": "bench.models --cpu x86-64-v3",
    "exported-ops": "bench.exported_ops",
    "exported-layers": "bench.exported_layers",
    "fuse-calls": "bench.fuse_calls",
}
# The cases of each, and what prints it.
OWN_TABLES: dict[str, tuple[Sequence[Any], Callable[[Any, int], None]]] = {
    "opencl": (OPENCL_CASES, report_opencl),
    "merges": (MERGE_CASES, report_merges),
    "partial": (PARTIAL_CASES, report_partial),
    "training": (TRAINING_CASES, report_torch),
    "torch-calls": (TINY_CASES, report_torch),
    "dask": (DASK_CASES, report_dask),
    "patterns": (PATTERN_CASES, report_patterns),
}
TABLES = [
    "jobs",
    *PROGRAM_TABLES,
    *SPEED_TABLES,
    *OWN_TABLES,
    *("costs", "tuning", "instructions"),
    *GPU_TABLES,
    "sweep",
]


def _parse() -> argparse.Namespace:
    others = sorted({name for _, names in SPEED_TABLES.values() for name in names[1:]})
    parser = argparse.ArgumentParser("python -m bench", description="Prints Markdown tables.")
    parser.add_argument("--cases", type=Path, default=CASES_FILE)
    parser.add_argument("--only", default="", help="a regular expression for case names")
    parser.add_argument("--against", nargs="*", choices=others, default=others)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--flags", default="", help="options of --red-to-cpu")
    parser.add_argument("--baseline", type=Path, help="also time the `red` of this build folder")
    is_x86 = platform.machine() == "x86_64"
    runnable = [
        table for table in TABLES if is_x86 or not table.endswith(("-avx2", "instructions"))
    ]
    parser.add_argument("--tables", nargs="+", choices=runnable)
    parser.add_argument("--grid", choices=GRIDS, default="coarse", help="the sweep's extents")
    parser.add_argument("--plots", type=Path, default=Toolchain.find().red_opt.parents[1] / "plots")
    parser.add_argument("--page", action="store_true", help="also rewrite the manual's figures")
    arguments = parser.parse_args()
    # The manual leaves out some of the tables for AVX2.
    in_manual = [table for table in runnable if page.has_section(_find_page(table), table)]
    quick = [table for table in runnable if table not in PROGRAM_TABLES]
    arguments.tables = arguments.tables or (in_manual if arguments.page else quick)
    if arguments.page and (missing := sorted({*arguments.tables} - {*in_manual})):
        parser.error(f"expected tables that the manual has with --page, found {missing}")
    if arguments.rounds < 1:
        parser.error("expected at least one round")
    if arguments.baseline and not (arguments.baseline / "python/red").is_dir():
        parser.error(f"expected a build with the Python package in {arguments.baseline}")
    if arguments.page:
        arguments.plots = page.PLOTS
        if arguments.only or arguments.flags or arguments.baseline or arguments.against != others:
            parser.error("expected no --only, --flags, --baseline or --against with --page")
    return arguments


def _list_cases(table: str, arguments: argparse.Namespace) -> list[Any]:
    own: Iterable[AnyCase] = SPEED_TABLES.get(table, SPEED_TABLES["speed"])[0] or read_cases(
        arguments.cases
    )
    if table in GPU_TABLES:
        return [case for case in list_gpu_cases() if re.search(arguments.only, case.name)]
    if table in PROGRAM_TABLES:
        return [table]
    if table == "jobs":
        return [job for job in JOBS if re.search(arguments.only, job.name)]
    if table == "sweep":
        own = list_cells(GRIDS[arguments.grid])
    if table == "instructions":
        return [case for case in COUNTED_CASES if re.search(arguments.only, case.name)]
    if table in OWN_TABLES:
        own = OWN_TABLES[table][0]
    return [case for case in own if re.search(arguments.only, case.name)]


def _report(table: str, cases: list[Any], arguments: argparse.Namespace, folder: Path) -> None:
    first, *others = SPEED_TABLES.get(table, SPEED_TABLES["speed"])[1]
    names = [first, *(name for name in others if name in arguments.against)]
    if program := (GPU_TABLES | PROGRAM_TABLES).get(table):
        only = ["--only", arguments.only] if table == "gpu-counts" else []
        command = [sys.executable, "-m", *program.split(), *only]
        print(subprocess.check_output(command, cwd=page.ROOT, text=True), end="")
    elif table == "jobs":
        report_jobs(cases, arguments.rounds, folder, arguments.flags)
    elif table in OWN_TABLES:
        # In a process that had run the earlier tables, PyTorch was up to seven times slower.
        report_in_new_process(OWN_TABLES[table][1], cases, arguments.rounds)
    elif table in ("costs", "tuning"):
        (report_costs if table == "costs" else report_tuning)(cases, folder, arguments.flags)
    elif table == "instructions":
        report_instructions(cases, folder)
    elif table == "sweep":
        names = [name for name in names if name != "avx2"]
        results = list(
            tqdm(run_sweep(cases, names, folder, arguments.flags), total=len(cases), disable=None)
        )
        report_sweep(results)
        plot_sweep(results, arguments.plots)
    else:
        flags = f"{AVX2} {arguments.flags}" if table.endswith("-avx2") else arguments.flags
        timings = report_speed(cases, names, arguments.rounds, folder, flags, arguments.baseline)
        if table == "speed" and {"vs peer", "of read"} <= timings[0].ratios().keys():
            plot_cases(timings, arguments.plots / "cases.png")
        if table == "speed" and arguments.page:
            for each in (page.README, page.PAGE):
                page.replace_section(each, "headline", page.write_headline(timings))


def _find_page(table: str) -> Path:
    if table in GPU_TABLES:
        return page.GPU_PAGE
    return page.PAGE if table == "sweep" else page.TABLES_PAGE


def _names_its_machine(table: str, arguments: argparse.Namespace) -> bool:
    """The manual's machine is that of the headline. A table measured apart may be from another."""
    is_apart = arguments.page and "speed" not in arguments.tables
    return (
        is_apart and table not in {"instructions", *GPU_TABLES, *OWN_TABLES, *PROGRAM_TABLES}
    ) or table == "gpu-host"


def main() -> None:
    arguments = _parse()
    chosen = {table: _list_cases(table, arguments) for table in arguments.tables}
    if not any(chosen.values()):
        raise SystemExit(f"expected a case whose name matches {arguments.only!r}")
    manual = page.PAGE if arguments.page else None
    with page.recorded("machine", manual if "speed" in chosen else None):
        print(f"{page.describe_machine()}; {page.describe_peers()}.")
    with tempfile.TemporaryDirectory() as folder:
        # Hundreds of static kernels are of no use in the user's cache.
        os.environ.setdefault("RED_CACHE_DIR", folder)
        for table, cases in chosen.items():
            if cases:
                with page.recorded(table, manual and _find_page(table)):
                    if _names_its_machine(table, arguments):
                        held = ", **held to AVX2**" * table.endswith("-avx2")
                        print(f"On {page.describe_machine()}{held}:\n")
                    _report(table, cases, arguments, Path(folder))
    if arguments.page:
        write_summary()
    if {"speed", "sweep"} & {*arguments.tables}:
        print(f"Plots go to {arguments.plots}.")


if __name__ == "__main__":
    main()
