"""Maps the speed over (outer, reduced, inner), at a fixed number of bytes."""

import functools
import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cases import Case
from bench.contenders import PEERS
from bench.speed import HOPELESS
from bench.support.reduction import DTYPES
from bench.worker import Worker

KINDS = ("sum", "max", "argmax", "var")
TYPES = ("f32", "bf16", "i8")
SIZES = {"cached": 1 << 20, "memory": 64 << 20}
_PRIMES = (11, 23, 47, 97, 193, 769, 3079, 12289, 49157, 196613, 786433, 3145739, 12582917)
_NEAR_POWERS = {(1 << n) + step for n in range(25) for step in (-1, 0, 1)}
GRIDS = {
    "coarse": (1, 2, 3, 8, 17, 127, 1024, 65537, 1 << 24),
    "fine": tuple(sorted(n for n in {*_NEAR_POWERS, *_PRIMES} if 1 <= n <= 1 << 24)),
}
# How many times as long the array that is viewed is, along its last axis that is not 1.
VIEWS = {"sliced": 2, "stepped": 3}
# Only code that compares could depend on the data. These get every other extent of the grid.
HARD_DATA = ("ascending", "runs", "constant", "nans", *VIEWS)
# The rest would get a dense copy of a view, before the clock starts or by their types.
TAKE_VIEWS = ("red", "torch", "numpy", "ort", "read")
HARD_KINDS = ("max", "argmax")
TURN_SECONDS = 0.01
# Short turns are often disturbed, which only slows them, so the fastest of these counts.
ROUNDS = 3
# A cell that seems lost gets this many more, for `red` and its best peer alike.
RETRIES = 6
# A cell counts as lost below this share of its best peer's speed.
NOISE = 0.9
WORST_SHOWN = 8
PAGE_BYTES = 4096


@functools.lru_cache(maxsize=1)
def _get_flat(dtype: str, size: int, data: str) -> NDArray[Any]:
    count = size // DTYPES[dtype].itemsize
    flat = Case("", "", dtype, (count,), (), transposed=False).data()
    if data == "ascending":
        return np.linspace(-1, 1, count, dtype=np.float32).astype(flat.dtype)
    if data == "runs":
        flat.reshape(-1, 256).sort()
    if data == "constant":
        flat[:] = 1
    if data == "nans":
        flat[np.random.default_rng(1).integers(count, size=count // 100)] = np.nan
    return flat


@dataclass(frozen=True)
class Cell(Case):
    size: str = "memory"
    flavour: str = "random"

    def data(self) -> NDArray[Any]:
        flat = _get_flat(self.dtype, SIZES[self.size], self.flavour)
        if self.flavour not in VIEWS:
            return flat[: math.prod(self.shape)].reshape(self.shape)
        axis, times = 1 if self.shape[2] == 1 else 2, VIEWS[self.flavour]
        whole = [extent * (times if i == axis else 1) for i, extent in enumerate(self.shape)]
        cut = slice(self.shape[axis]) if self.flavour == "sliced" else slice(None, None, times)
        return flat[: math.prod(whole)].reshape(whole)[(slice(None),) * axis + (cut,)]

    @property
    def input_bytes(self) -> int:
        """With the gaps of a view, unless they are long enough to skip."""
        size = DTYPES[self.dtype].itemsize
        row = self.shape[1 if self.shape[2] == 1 else 2] * size
        skips = self.flavour == "sliced" and row >= PAGE_BYTES
        return math.prod(self.shape) * size * (1 if skips else VIEWS.get(self.flavour, 1))

    def sample(self, array: NDArray[Any]) -> NDArray[Any]:
        """The first and last slices: checking all would take longer than timing them."""
        return array[:: max(len(array) - 1, 1), ..., :: max(array.shape[-1] - 1, 1)]

    def reference(self) -> NDArray[Any]:
        return self.compute(self.sample(self.data()))

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        # A few sums may all be near 0.
        slack = 0 if "max" in self.kind else 1e-2 if self.dtype == "bf16" else 1e-4
        return bool(np.allclose(result, reference, slack, slack, equal_nan=True))


@dataclass(frozen=True)
class Result:
    cell: Cell
    seconds: dict[str, float]

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in PEERS if self.seconds.get(name, math.inf) < math.inf]
        return min(peers, key=self.seconds.__getitem__, default=None)

    @property
    def hopeless(self) -> set[str]:
        best = self.best_peer
        return {name for name in PEERS if best and self.ratio(best, name) > HOPELESS}

    def ratio(self, name: str, other: str | None) -> float:
        """How many times as fast `name` is. NaN unless both were timed."""
        return self.seconds.get(other or "", math.nan) / self.seconds.get(name, math.nan)

    def is_lost(self, name: str) -> bool:
        return self.ratio(name, self.best_peer) < NOISE


def list_cells(grid: Sequence[int]) -> Iterator[Cell]:
    """Those in the cache come first, and those with the same data together."""
    for size, dtype in itertools.product(SIZES, TYPES):
        count = SIZES[size] // DTYPES[dtype].itemsize
        for flavour in ("random", *HARD_DATA * (dtype == "f32")):
            kinds, extents = (KINDS, grid) if flavour == "random" else (HARD_KINDS, grid[::2])
            for kind, reduced, inner in itertools.product(kinds, extents, extents):
                if outer := count // (reduced * inner * VIEWS.get(flavour, 1)):
                    name = f"{size} {dtype} {kind} {flavour} {outer}x{reduced}x{inner}"
                    yield Cell(
                        name, kind, dtype, (outer, reduced, inner), (1,), False, size, flavour
                    )


def _measure(cell: Cell, workers: dict[str, Worker]) -> Result:
    reference = cell.reference()
    for name, worker in workers.items():
        if not worker.prepare(cell, reference, TURN_SECONDS) and name not in PEERS:
            raise SystemExit(f"red computed {cell.name} wrongly")
    result = Result(cell, dict.fromkeys(workers, math.inf))

    def take_turns(names: Sequence[str], rounds: int) -> None:
        for name in [*names] * rounds:
            result.seconds[name] = min([result.seconds[name], *workers[name].time()])

    take_turns(list(workers), 1)
    take_turns([name for name in workers if name not in result.hopeless], ROUNDS - 1)
    if (best := result.best_peer) and result.ratio("red", best) < 1:
        take_turns(("red", best), RETRIES)
    return result


def run_sweep(
    cells: Sequence[Cell], names: Sequence[str], folder: Path, flags: str
) -> Iterator[Result]:
    # The peers that were far behind in the cache, and are not tried out of it.
    hopeless: dict[tuple[Any, ...], set[str]] = {}
    with ExitStack() as stack:
        workers = {n: stack.enter_context(closing(Worker(n, folder, flags))) for n in names}
        for cell in cells:
            twin = (cell.kind, cell.dtype, cell.flavour, cell.shape[1:])
            skipped = hopeless.get(twin, set())
            if cell.flavour in VIEWS:
                skipped = skipped | (workers.keys() - TAKE_VIEWS)
            result = _measure(cell, {n: each for n, each in workers.items() if n not in skipped})
            hopeless[twin] = result.hopeless
            yield result


def _mean(ratios: Iterable[float]) -> str:
    known = [each for each in ratios if not math.isnan(each)]
    return f"{statistics.geometric_mean(known):.2f}" if known else "-"


def report_sweep(results: Sequence[Result]) -> None:
    print(
        "| size | data | cells | of read | best peer of read | vs peer | dyn/static | cells lost |"
    )
    print("| --- | --- |" + " ---: |" * 6)
    for size, flavour in itertools.product(SIZES, ("random", *HARD_DATA)):
        if own := [r for r in results if (r.cell.size, r.cell.flavour) == (size, flavour)]:
            means = [
                _mean(r.ratio("red", "read") for r in own),
                _mean(r.ratio(r.best_peer or "", "read") for r in own),
                _mean(r.ratio("red", r.best_peer) for r in own),
                _mean(r.ratio("dynamic", "static") for r in own),
            ]
            lost = sum(r.is_lost("red") for r in own)
            print(f"| {size} | {flavour} | {len(own)} | {' | '.join(means)} | {lost} |")
    for title, has_nans in (("without NaNs", False), ("with NaNs", True)):
        own = [r for r in results if r.best_peer and (r.cell.flavour == "nans") == has_nans]
        if own:
            print(f"\n| worst cells {title} | best peer | vs peer |\n| --- | --- | ---: |")
        for r in sorted(own, key=lambda r: r.ratio("red", r.best_peer))[
            : WORST_SHOWN // (1 + has_nans)
        ]:
            print(f"| {r.cell.name} | {r.best_peer} | {r.ratio('red', r.best_peer):.2g} |")
