"""Times `red` and its peers in turns, on a flushed cache."""

import ctypes
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from bench.gpu import peers
from bench.gpu.peers import DTYPES, Call, Case
from bench.support.device import Device, describe

PEERS = ("eager", "compile", "jax", "cub")
COLUMNS = ("red", *PEERS, "read")
# Several times any L2 cache, and long enough to read that a call is queued before it ends.
FLUSH_BYTES = 1 << 30


class Clock:
    def __init__(self, emulated: bool) -> None:
        self.rounds = 1 if emulated else 25
        self._flush = None if emulated else torch.ones(FLUSH_BYTES // 4, device="cuda")

    def measure(self, call: Call, is_blocking: bool) -> tuple[float, float]:
        """The seconds on the device, and those that the host spends in the call."""
        if self._flush is not None:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            # Reading leaves no dirty lines for the timed call to write back.
            self._flush.sum()
            if is_blocking:
                torch.cuda.synchronize()
            start.record()
        before = time.perf_counter()
        call()
        on_host = time.perf_counter() - before
        if self._flush is None or is_blocking:
            return on_host, on_host
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000, on_host


def _make_input(case: Case, where: str) -> Any:
    shape, dtype = (
        case["shape"][::-1] if case["transposed"] else case["shape"],
        DTYPES[case["dtype"]],
    )
    torch.manual_seed(0)
    if dtype.is_floating_point:
        x = (torch.rand(shape, device=where) - 0.5).to(dtype)
    elif dtype == torch.bool:
        x = torch.rand(shape, device=where) < 1e-4
    else:
        x = torch.randint(0, 100, shape, dtype=dtype, device=where)
        x.view(-1)[-1] = 101
    return x.T if case["transposed"] else x


def _agrees(found: Any, reference: Any) -> bool:
    tolerance = 0.0
    if found.is_floating_point():
        tolerance = (2e-2 if found.element_size() == 2 else 1e-4) * float(reference.abs().max())
    error = (found.cpu().double() - reference.cpu().double()).abs().max()
    return found.shape == reference.shape and bool(error <= tolerance)


def _get_peers(
    case: Case, x: Any, baselines: ctypes.CDLL | None
) -> dict[str, tuple[Call, Callable[[], Any]]]:
    """Each peer's call, and a way to its result."""

    def run_eagerly() -> Any:
        return peers.eager(case, x, DTYPES[case["result"]])

    found: dict[str, tuple[Call, Callable[[], Any]]] = {"eager": (run_eagerly, run_eagerly)}
    try:
        in_torch = peers.compiled(case, x)
        in_torch()
        found["compile"] = (in_torch, in_torch)
    except Exception as error:
        print(f"torch.compile is left out of {case['name']}: {str(error).splitlines()[0]}")
    if not case.get("is_plain", True):
        return found
    try:
        in_jax = peers.with_jax(case, x)
        found["jax"] = (in_jax, lambda: torch.from_dlpack(in_jax()))
    except ImportError:
        pass
    except RuntimeError as error:
        print(f"JAX is left out of {case['name']}: {str(error).splitlines()[0]}")
    if baselines and (cub := peers.with_cub(baselines, case, x)):
        found["cub"] = cub
    return found


def _time_case(
    case: Case, name: str, device: Device, baselines: ctypes.CDLL | None, emulated: bool
) -> dict[str, float] | None:
    """Prints a row and returns its ratios, or None if `red` is wrong."""
    x = _make_input(case, "cpu" if emulated else "cuda")
    address = x.data_ptr()
    if emulated:
        address = device.allocate(x.nbytes)
        device.write(address, ctypes.string_at(x.data_ptr(), x.nbytes))
    wide = x.double() if x.is_floating_point() else x
    reference = peers.eager(case, wide, None)
    del wide
    argument, dtype = describe(address, x.shape, x.stride()), DTYPES[case["result"]]
    result = device.run(name, reference.ndim, dtype.itemsize, argument)
    if not _agrees(
        torch.frombuffer(bytearray(result), dtype=dtype).reshape(reference.shape), reference
    ):
        print(f"WRONG: {case['name']}")
        return None
    if not case["is_timed"]:
        print(f"{case['name']} is right.")
        return {}

    others = _get_peers(case, x, baselines)
    ways = {"red": [device.bind(name, reference.ndim, argument)]} | {
        peer: [call] for peer, (call, _) in others.items()
    }
    inaccurate = [peer for peer, (_, get) in others.items() if not _agrees(get(), reference)]
    if baselines:
        ways["read"] = peers.plain_reads(baselines, x.nbytes + len(result))
    clock = Clock(emulated)
    turns = [
        {who: [clock.measure(call, who == "jax") for call in calls] for who, calls in ways.items()}
        for _ in range(clock.rounds)
    ]
    seconds = {
        who: min(
            statistics.median(turn[who][way][0] for turn in turns) for way in range(len(calls))
        )
        for who, calls in ways.items()
    }
    ratios = {"vs peer": min(seconds[peer] for peer in others) / seconds["red"]}
    if baselines:
        ratios["of read"] = seconds["read"] / seconds["red"]
    cells = [
        f"{seconds[who] * 1e6:.1f}" + "*" * (who in inaccurate) if who in seconds else ""
        for who in COLUMNS
    ]
    cells += [
        f"{statistics.median(turn[who][0][1] for turn in turns) * 1e6:.1f}"
        for who in ("red", "eager")
    ]
    cells += [f"{ratios[key]:.2f}" if key in ratios else "" for key in ("of read", "vs peer")]
    print(f"| {case['name']} | {' | '.join(cells)} |", flush=True)
    return ratios if case["is_large"] else {}


def time_all(bundle: Path, name: str, emulated: bool) -> bool:
    device, library = Device(bundle / f"lib/{name}.so"), bundle / "lib/baselines.so"
    baselines = ctypes.CDLL(str(library)) if library.exists() and not emulated else None
    print(
        "EMULATED: these times say nothing of a GPU." if emulated else torch.cuda.get_device_name()
    )
    headings = [
        *(f"{who} µs" for who in COLUMNS),
        "red host µs",
        "eager host µs",
        "of read",
        "vs peer",
    ]
    print(f"\n| case | {' | '.join(headings)} |\n| --- |{' ---: |' * len(headings)}")
    cases = json.loads((bundle / f"{name}.json").read_text())
    results = [
        _time_case(case, f"case_{i}", device, baselines, emulated) for i, case in enumerate(cases)
    ]
    large = [ratios for ratios in results if ratios]
    for key in large[0] if large else ():
        values = [ratios[key] for ratios in large]
        mean = statistics.geometric_mean(values)
        print(f"From 48 MB, {key}: geometric mean {mean:.2f}, worst {min(values):.2f}")
    print("JAX is timed on the host, so its launch counts. * marks a result beyond the tolerance.")
    return None not in results
