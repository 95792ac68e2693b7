"""The bundle's timings. Every contender is timed alike: on the host, over a batch of calls.

The calls of a batch take several copies of the operands in turn, so that none is in the cache.
"""

import ctypes
import importlib.util
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from bench.gpu import arrays, cases, peers
from bench.gpu.arrays import describe_device as describe_device
from bench.gpu.cases import GpuCase

PEERS = ("eager", "compile", "jax", "cub")
# The first columns, and the field of a case that each shows.
LABELS = {"case": "name"}
HEADINGS = ["red µs", "GB/s", "spread", *(f"{who} µs" for who in PEERS), "of limit", "vs peer"]
ROUNDS, CALLS = 9, 32
# Several times any L2 cache. Tiny operands stay in the cache, as they would in a program.
ROTATED_BYTES = 512 << 20
# With less time than this left for each case, the peers that compile are left out.
SECONDS_TO_COMPILE = 4
# One for each way in which kernels use the device: a sum that blocks share, short rows, columns,
# rows held in registers, and rows held by a crew of blocks, with and without a large result.
MOST_TELLING = (
    "full-sum",
    "layernorm-mean",
    "bias-grad",
    "rms-norm-bf16",
    "vocab-softmax",
    "cross-entropy-bf16",
)


def list_cases(is_emulated: bool, _is_sanitized: bool) -> list[GpuCase]:
    """A first look at a few. Then the staged cases, since `torch.compile` matters most there."""
    every = cases.list_cases(most_elements=20_000 if is_emulated else None)
    by_name = {case.name: case for case in every}
    first = [
        replace(by_name[name], name=f"{name}, first look", is_first_look=True)
        for name in MOST_TELLING
    ]
    side = 64 if is_emulated else 2048
    every += [
        *cases.list_torch_cases(every),
        cases.create_matmul("f32", side, side, side),
        cases.create_matmul("bf16", 1, 7 * side, 2 * side, is_transposed=True),
    ]
    return first + sorted(every, key=lambda case: not case.is_staged)


@dataclass
class _Contender:
    name: str
    function: Callable[..., Any]
    copies: Sequence[Sequence[Any]]
    seconds: list[float] = field(default_factory=list)

    def _call_and_wait(self, copies: Iterable[Sequence[Any]]) -> None:
        for operands in copies:
            result = self.function(*operands)
        if self.name == "jax":
            result.block_until_ready()
        elif self.copies[0][0].is_cuda:
            torch.cuda.synchronize()

    def take_turn(self, calls: int) -> float:
        # After the others' turns the host's caches are cold, and a first call takes up to 400 µs.
        # The GPU would wait for it, which adds a quarter to the time of a short kernel.
        self._call_and_wait(self.copies[-1:])
        start = time.perf_counter()
        self._call_and_wait(itertools.islice(itertools.cycle(self.copies), calls))
        return (time.perf_counter() - start) / calls


def _agrees(found: Any, expected: Any, scale: int) -> bool:
    found, expected = (arrays.as_list(each)[0] for each in (found, expected))
    found = (found if isinstance(found, torch.Tensor) else torch.from_dlpack(found)).cpu().double()
    tolerance = (2e-2 if expected.element_size() == 2 else 1e-4) * expected.is_floating_point()
    right = expected.double() * scale
    return bool((found - right).abs().max() <= tolerance * right.abs().max())


def _list_peers(
    case: GpuCase, copies: list[list[Any]], expected: Any, baselines: Any, has_time: bool
) -> list[_Contender]:
    found = [_Contender("eager", peers.get_eager(case), copies)]
    if has_time and not case.is_sort:
        found.append(_Contender("compile", peers.get_compiled(case), copies))
    is_plain = not (case.is_sort or case.is_staged or case.reduction or case.kind == "matmul")
    if has_time and is_plain and importlib.util.find_spec("jax"):
        take = importlib.import_module("jax.numpy").from_dlpack
        own = [[take(x.T if case.operands[0].is_transposed else x)] for (x,) in copies]
        found.append(_Contender("jax", peers.get_jax(case), own))
    if baselines and (cub := peers.get_cub(baselines, case, expected)):
        found.append(_Contender("cub", cub, copies))
    return found


def run_case(case: GpuCase, bundle: Path, is_emulated: bool, seconds: float) -> dict[str, Any]:
    count = 2 if is_emulated else min(ROTATED_BYTES // case.operands[0].bytes + 1, CALLS)
    copies = [arrays.draw(case, is_emulated) for _ in range(count)]
    if case.torch_pass:
        own = _Contender("red", peers.get_red_torch(case), copies)
        expected = own.function(*(each.cpu() for each in copies[0]))
    else:
        own = _Contender("red", case.bind("emulator" if is_emulated else "cuda"), copies)
        expected = arrays.compute_on_cpu(case, copies[0])
    arrays.check_twice(own.function, copies[0], expected)

    library, x = bundle / "baselines.so", copies[0][0]
    baselines = ctypes.CDLL(str(library)) if library.exists() and not is_emulated else None
    contenders, inaccurate = [own], []
    has_time = seconds >= SECONDS_TO_COMPILE and not case.is_first_look
    for peer in _list_peers(case, copies, expected, baselines, has_time):
        try:
            result = peer.function(*peer.copies[0])
        except Exception as error:
            print(f"{peer.name} is left out of {case.name}: {repr(error)[:200]}")
            continue
        is_sum = peer.name == "cub" and case.kind == "mean"
        if not _agrees(result, expected, x.numel() // expected.numel() if is_sum else 1):
            inaccurate.append(peer.name)
        contenders.append(peer)
    firsts = [each[:1] for each in copies]
    limits = [_Contender("limit", way, firsts) for way in peers.list_limits(baselines, case, x)]

    # The first round only warms up.
    for _ in range(1 + (2 if is_emulated else ROUNDS)):
        for each in contenders + limits:
            each.seconds.append(each.take_turn(count if is_emulated else CALLS))
    medians = {each.name: statistics.median(each.seconds[1:]) for each in contenders}
    low, _, high = statistics.quantiles(own.seconds[1:], method="inclusive")
    row: dict[str, Any] = {"seconds": medians, "inaccurate": inaccurate}
    # A first look is repeated later.
    row["is_in_mean"] = case.is_large and not case.is_first_look
    row |= {"GB/s": case.bytes / medians["red"] / 1e9, "spread": (high - low) / medians["red"]}
    if limits:
        moved = x.nbytes * (2 if case.is_like_copy else 1)
        fastest = min(statistics.median(each.seconds[1:]) for each in limits)
        row["of limit"] = fastest * case.bytes / moved / medians["red"]
    if others := [medians[who] for who in PEERS if who in medians]:
        row["vs peer"] = min(others) / medians["red"]
    return row


def format_row(row: dict[str, Any]) -> list[str]:
    def spell(who: str) -> str:
        seconds = row["seconds"].get(who)
        return f"{seconds * 1e6:.1f}" + "*" * (who in row["inaccurate"]) if seconds else ""

    ratios = (f"{row[key]:.2f}" if key in row else "" for key in ("of limit", "vs peer"))
    return [spell("red"), f"{row['GB/s']:.0f}", f"{row['spread']:.0%}", *map(spell, PEERS), *ratios]


def summarize(rows: list[dict[str, Any]], _is_emulated: bool) -> str:
    lines = ["The spread is between the quartiles. * marks a result beyond the tolerance."]
    for key in ("of limit", "vs peer"):
        if values := [row[key] for row in rows if row["is_in_mean"] and key in row]:
            mean = statistics.geometric_mean(values)
            lines.append(f"From 48 MB, {key}: geometric mean {mean:.2f}, worst {min(values):.2f}.")
    return "\n".join(lines)
