"""The tables of family-cases.tsv, and their contenders.

To add a case, add its row. A new `op` also needs a function in `FORMULAS`, and a new `table` its
peers in `FAMILY_PEERS`.
"""

import csv
import functools
import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.contraction_formulas import CONTRACTION_FORMULAS
from bench.formula import Formula, Row
from bench.group_formulas import GROUP_FORMULAS
from bench.quantile_formulas import QUANTILE_FORMULAS
from bench.scan_formulas import SCAN_FORMULAS
from bench.support.reduction import DTYPES
from bench.ways import Way, checked, from_torch, jit, to_torch
from bench.window_formulas import WINDOW_FORMULAS

FORMULAS = (
    CONTRACTION_FORMULAS | SCAN_FORMULAS | WINDOW_FORMULAS | GROUP_FORMULAS | QUANTILE_FORMULAS
)
# Each peer has the name of its top module.
FAMILY_PEERS = {
    "linear": ("numpy", "torch", "jax"),
    "nearest": ("numpy", "torch", "jax", "sklearn"),
    "contractions": ("numpy", "torch", "jax", "sklearn"),
    "scans": ("numpy", "torch", "jax"),
    "scan-shapes": ("numpy", "torch", "jax"),
    "windows": ("bottleneck", "numbagg", "torch", "jax"),
    "window-shapes": ("bottleneck", "numbagg", "torch", "jax"),
    "groups": ("numpy", "torch", "jax", "numbagg"),
    "group-shapes": ("numpy", "torch", "jax", "numbagg"),
    "quantiles": ("numpy", "torch", "bottleneck", "numbagg"),
    "quantile-shapes": ("numpy", "torch", "bottleneck", "numbagg"),
}
# These tables also time a copy of as many bytes as a case moves. Its result is as large as its
# first operand.
COPYING_TABLES = ("scans", "scan-shapes")
SAMPLED_ROWS = 100


@functools.lru_cache(maxsize=1)
def _get_formula(row: Row) -> Formula:
    return FORMULAS[row.op](row)


class FamilyCase(Row):
    # These tables have no mean of their large cases alone.
    is_large = False

    @property
    def input_bytes(self) -> int:
        formula = _get_formula(self)
        return sum(each.nbytes for each in formula.operands[: -formula.unread or None])

    @property
    def moved_bytes(self) -> int:
        return self.input_bytes + _get_formula(self).operands[0].nbytes

    def sample(self, result: NDArray[Any]) -> NDArray[Any]:
        if not _get_formula(self).is_by_rows:
            return result
        return result.take(np.linspace(0, len(result) - 1, SAMPLED_ROWS).astype(int), 0)

    def reference(self) -> NDArray[Any]:
        formula = _get_formula(self)
        first, *rest = (each.astype(np.float64) for each in formula.operands)
        return formula.reference(self.sample(first), *rest)

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        dtype = DTYPES[self.dtype]
        is_exact = dtype.kind in "iu" or reference.dtype.kind == "i"
        tolerance = 0 if is_exact else {2: 1e-2, 4: 1e-5, 8: 1e-13}[dtype.itemsize]
        bound = tolerance * np.nanmax(abs(reference))
        return result.shape == reference.shape and np.allclose(result, reference, 0, bound, True)

    def list_ways(self, library: str, flags: str) -> list[Way]:
        os.environ["RED_CPU_OPTIONS"] = flags
        formula, module = _get_formula(self), importlib.import_module(library)
        functions = [functools.partial(each, module) for each in formula.spellings.get(library, ())]
        if library == "jax":
            return [way for each in functions for way in jit(each, formula.operands)]
        if library == "torch":
            tensors = list(map(to_torch, formula.operands))
            return [checked(functools.partial(each, *tensors), from_torch) for each in functions]
        return [checked(functools.partial(each, *formula.operands)) for each in functions]


def _read_cases() -> dict[str, list[FamilyCase]]:
    tables: dict[str, list[FamilyCase]] = {table: [] for table in FAMILY_PEERS}
    with Path(__file__).with_name("family-cases.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            op, kind, size = f"{row['op']}::".split(":")[:3]
            shape = tuple(map(int, row["shape"].split("x")))
            axes = tuple(map(int, row["axes"].split(",")))
            case = FamilyCase(row["name"], op, kind, int(size or 0), row["dtype"], shape, axes)
            tables[row["table"]].append(case)
    return tables


FAMILY_CASES = _read_cases()
