"""A contender in a process of its own, which is stopped between its turns."""

import multiprocessing
import os
import signal
import statistics
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from bench.contenders import CONTENDERS, AnyCase
from bench.families import FamilyCase
from bench.jobs import Job
from bench.model_cases import ModelCase
from bench.ways import Call, Way, keep_freed_memory, plain_copy

_Timed = AnyCase | ModelCase | Job

# A sample is long against the clock's resolution, and a turn holds several.
SAMPLE_SECONDS = 0.001
TURN_SECONDS = 0.025
# Of many ways, this many go on from a trial to the rounds.
FINALISTS = 3

# The option of --red-to-cpu for AVX2, and the variables that then hold the peers' libraries to it.
# ONNX Runtime has none, and that of XLA is only known to hold for the code that it generates.
AVX2 = "cpu=x86-64-v3"
_PEERS_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def time_call(call: Call, turn: float = TURN_SECONDS) -> float:
    """The median seconds of a call, over one turn."""

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    calls = 1
    while (seconds := sample(calls)) * calls < SAMPLE_SECONDS:
        calls *= 2
    # One call of a slow contender outlasts a turn, and needs no warming up.
    samples = [seconds] if seconds > turn else []
    while sum(samples) * calls < turn:
        samples.append(sample(calls))
    return statistics.median(samples)


class _Contender:
    def __init__(self, name: str, folder: Path, flags: str) -> None:
        self._name, self._folder, self._flags = name, folder, flags
        self._ways: list[Way] = []
        self._turn = TURN_SECONDS

    def prepare(self, case: _Timed, reference: NDArray[Any], turn: float) -> bool:
        self._ways, self._turn = [], turn
        if isinstance(case, FamilyCase) and self._name == "copy":
            ways = plain_copy(case.moved_bytes, self._folder, is_large=True)
        elif isinstance(case, FamilyCase | ModelCase | Job):
            ways = case.list_ways(self._name, self._flags)
        else:
            ways = CONTENDERS[self._name](case, self._folder, self._flags)
        results = (getattr(case, "sample", np.asarray)(way.result()) for way in ways if way.result)
        agrees = all(case.agrees(np.asarray(each, reference.dtype), reference) for each in results)
        if len(ways) > FINALISTS:
            ways = sorted(ways, key=lambda way: time_call(way.call, turn / 2))[:FINALISTS]
        self._ways = ways
        return agrees

    def time(self) -> list[float]:
        return [time_call(way.call, self._turn) for way in self._ways]

    def compile_seconds(self) -> float:
        return sum(way.compile_seconds for way in self._ways)


def _serve(pipe: Connection, name: str, folder: Path, flags: str) -> None:
    keep_freed_memory()
    contender = _Contender(name, folder, flags)
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(getattr(contender, method)(*arguments))
        except Exception:
            pipe.send(RuntimeError(f"{name} failed:\n{traceback.format_exc()}"))


class Worker:
    """With `package`, it imports `red` from that folder: the `python` of another build."""

    def __init__(self, name: str, folder: Path, flags: str, package: Path | None = None) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, name, folder, flags))
        # The new process starts with a copy of this one's path and environment.
        with (
            mock.patch.object(sys, "path", [str(package)] * bool(package) + sys.path),
            mock.patch.dict(os.environ, _PEERS_ON_AVX2 if AVX2 in flags.split() else {}),
        ):
            self._process.start()
        theirs.close()

    def prepare(self, case: _Timed, reference: NDArray[Any], turn: float = TURN_SECONDS) -> bool:
        """Sets a case up, and says whether the results are right."""
        return bool(self._ask("prepare", case, reference, turn))

    def time(self) -> list[float]:
        """The seconds of each way."""
        return list(self._ask("time"))

    def compile_seconds(self) -> float:
        """How long the present case took to compile, if its contender has measured that."""
        return float(self._ask("compile_seconds"))

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, method: str, *arguments: Any) -> Any:
        assert self._process.pid is not None
        os.kill(self._process.pid, signal.SIGCONT)
        self._pipe.send((method, arguments))
        answer = self._pipe.recv()
        # Its idle threads would spin through the next contender's turn.
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(answer, Exception):
            raise answer
        return answer
