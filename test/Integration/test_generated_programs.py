"""Random whole programs against stock mlir-opt. A crash, a hang, a leak or another value fails.

Program N depends on N alone. Each round of `--rounds` takes the next hundred.
"""

import multiprocessing
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import pytest

import pipelines
import red
import upstream
from guarded import guarded
from programs import Program
from red_harness import Toolchain

PER_ROUND = 100
MOST_SECONDS = 120
# Our passes in a host's pipeline, which frees nothing here.
RECIPE = (
    "--convert-linalg-to-red",
    "--red-fuse",
    "--convert-red-to-vector",
    *upstream.PASSES[:2],
    "--red-lower-to-llvm",
)
# The passes of each way to compile, and its programs in a round.
WAYS = {
    "cpu": (pipelines.CPU, range(40)),
    "python": (None, range(40, 70)),
    "gpu": (pipelines.GPU, range(70, 80)),
    "loops": (pipelines.LOOPS, range(80, 90)),
    "recipe": (RECIPE, range(90, PER_ROUND)),
}
# What a forked child is to run.
_task = None


@pytest.fixture(scope="module")
def toolchain():
    """A whole program always gets -O3."""
    return Toolchain.find()


def _run_task():
    signal.alarm(MOST_SECONDS)
    return _task()


def find_fault(task):
    """Runs `task` in a process of its own, and says how it failed, if it did."""
    global _task
    _task = task
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            child.submit(_run_task).result()
    except BrokenExecutor:
        return "it crashed or hung"
    except Exception as error:
        return f"{type(error).__name__}: {str(error)[:1500]}"
    return None


def run(program, function):
    """Its results, and then the arguments that it wrote."""
    arguments = [
        guarded(each) if number not in program.written and each.flags.c_contiguous else each
        for number, each in enumerate(program.arguments())
    ]
    results = function(*arguments)
    results = results if isinstance(results, list | tuple) else [results]
    return [*results, *(arguments[number] for number in program.written)]


def find(library, program):
    results = [(program.element, each.rank) for each in program.results]
    return library.with_results(program.name, results).call


def check(compiler, passes, programs, reference):
    # A host's pipeline has upstream's faults, with or without our passes.
    source = "".join(each.text(for_upstream=passes is RECIPE) for each in programs)
    if passes is None:
        module = red.compile(source)
    elif passes is RECIPE:
        path = next(compiler.paths)
        compiler.toolchain.build(source, path, passes)
        library = upstream.LeakingLibrary(path)
    else:
        library = compiler.module(source, passes)
    for program in programs:
        found = run(program, find(library, program) if passes else module[program.name])
        for result, expected in zip(found, run(program, find(reference, program)), strict=True):
            np.testing.assert_array_equal(result, expected, strict=True)
    compiler.check_heaps()


@pytest.mark.parametrize("way", WAYS)
def test_programs_match_upstream(compiler, share, seed, way):
    passes, numbers = WAYS[way]
    programs = [Program(seed * PER_ROUND + number) for number in share(numbers, one_in=3)]
    source = "".join(each.text(for_upstream=True) for each in programs)
    reference = upstream.build(compiler.toolchain, source, next(compiler.paths))
    if not (fault := find_fault(lambda: check(compiler, passes, programs, reference))):
        return
    reports = [
        f"{each.name}: {own}\n{each.text()}"
        for each in programs
        if (own := find_fault(lambda each=each: check(compiler, passes, [each], reference)))
    ]
    pytest.fail("\n".join(reports) or fault, pytrace=False)
