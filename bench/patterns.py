"""Times order statistics on data that slows other selections down, beside random data."""

import functools
import statistics
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import red
from bench.families import FAMILY_CASES, FORMULAS, FamilyCase
from bench.speed import print_row, three_digits
from bench.ways import keep_freed_memory

PATTERN_CASES = [*FAMILY_CASES["quantiles"], *FAMILY_CASES["quantile-shapes"]]
# Each takes random data, and the places along its slices.
_PATTERNS: dict[str, Callable[[NDArray[Any], NDArray[Any]], Any]] = {
    "equal": lambda _, places: places * 0 + 3,
    "ascending": lambda _, places: places * (100 / places.size),
    "descending": lambda _, places: 100 - places * (100 / places.size),
    "two values": lambda x, _: x > np.nanmedian(x.ravel()[:100_000]),
    "period 2": lambda _, places: places % 2,
    "period 64": lambda _, places: places % 64,
    "period 4,096": lambda _, places: places % 4096,
}


def report_patterns(cases: Sequence[FamilyCase], rounds: int) -> None:
    """Each pattern's column has its time as a multiple of that on random data."""
    keep_freed_memory()
    print_row("case", ["random µs", *_PATTERNS])
    print_row("---", ["---:"] * (1 + len(_PATTERNS)))
    for case in cases:
        formula = FORMULAS[case.op](case)
        (x,), call = formula.operands, functools.partial(formula.spellings["red"][0], red)
        places: NDArray[Any] = np.indices(x.shape, sparse=True)[case.axis]
        inputs = [x, *(np.full(x.shape, each(x, places), x.dtype) for each in _PATTERNS.values())]
        # The first round compiles, and is dropped.
        times = [
            [timeit.timeit(functools.partial(call, each), number=1) for each in inputs]
            for _ in range(rounds + 1)
        ]
        random, *others = map(statistics.median, zip(*times[1:], strict=True))
        print_row(case.name, [three_digits(random * 1e6), *(f"{t / random:.2f}" for t in others)])
