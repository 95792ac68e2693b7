"""Counts how often a call reads its input, from the emulator's report of loads."""

import math
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from unittest import mock

import numpy as np

from bench.gpu.cases import GpuCase, Operand, list_cases
from bench.support.reduction import DTYPES

# Enough to fill some blocks, and few enough to emulate in about a second.
_ELEMENTS = 300_000


def report_loads(call: Callable[[], object]) -> str:
    """What the emulator prints of the launches of `call`, which must wait for them."""
    with tempfile.TemporaryFile("w+") as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            with mock.patch.dict(os.environ, RED_EMULATOR_REPORT="reads"):
                call()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        return log.read()


def count_reads_of(size: int, report: str, field: str = "load_bytes") -> float:
    """How often the launches have loaded the allocations that have `size` bytes."""
    return sum(map(int, re.findall(rf"allocation_bytes={size} .*?{field}=(\d+)", report))) / size


def _shrink(case: GpuCase) -> list[Operand]:
    """A staged case keeps the length of its slices, since that decides how it reads them."""
    if not case.is_staged:
        return list(next(each for each in list_cases(_ELEMENTS) if each.name == case.name).operands)
    x, *others = case.operands
    shape = list(x.shape)
    for axis in set(range(len(shape))) - set(case.axes):
        shape[axis] = min(shape[axis], max(_ELEMENTS * shape[axis] // math.prod(shape), 2))
    labelled = [replace(each, shape=(shape[0],)) if each.classes else each for each in others]
    return [replace(x, shape=tuple(shape)), *labelled]


def count_reads(case: GpuCase) -> float:
    """For a smaller case like it, through Python's function."""
    arrays = [
        np.ones(each.shape, DTYPES[each.dtype], order="F" if each.is_transposed else "C")
        for each in _shrink(case)
    ]
    size, report = arrays[0].nbytes, report_loads(lambda: case.bind("emulator")(*arrays))
    # No barrier lies between a plain kernel's loads, so what a warp loads again is still in L1.
    return count_reads_of(size, report, "load_bytes" if case.is_staged else "warp_bytes")
