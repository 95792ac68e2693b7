import ctypes
import os
import subprocess
import sys
import threading

import pytest

from red_harness import Toolchain

TaskRange = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
ParallelFor = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, TaskRange, ctypes.c_void_p
)


def count_threads(requested, cap=None, cpus=None):
    runtime = Toolchain.find().runtime
    script = f"import ctypes; print(ctypes.CDLL('{runtime}').redGetThreadCount({requested}))"
    environment = {**os.environ, "RED_NUM_THREADS": cap or ""}
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=environment,
        preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), done.stderr


def test_thread_count():
    assert count_threads(0, cpus={min(os.sched_getaffinity(0))}) == (1, "")
    assert count_threads(0, cap="1") == (1, "")
    assert count_threads(5) == (5, "")
    assert count_threads(5, cap="3") == (3, "")


@pytest.mark.parametrize("cap", ["many", "0", "-2", "3x"])
def test_a_bad_cap_is_reported_and_ignored(cap):
    count, message = count_threads(5, cap)
    assert count == 5
    assert f"expected a positive integer, found '{cap}'" in message


@pytest.mark.parametrize(("threads", "tasks"), [(1, 5), (3, 2), (3, 1000), (7, 100)])
def test_each_task_runs_once(threads, tasks):
    ran, runners = [], set()

    def run(_closure, begin, end):
        ran.extend(range(begin, end))
        runners.add(threading.get_ident())

    parallel_for = ParallelFor(("redParallelFor", ctypes.CDLL(str(Toolchain.find().runtime))))
    parallel_for(None, threads, tasks, TaskRange(run), None)
    assert sorted(ran) == list(range(tasks))
    assert len(runners) <= threads


def test_a_host_can_supply_the_loop():
    calls = []
    context = ParallelFor(
        lambda _context, threads, tasks, _run, _closure: calls.append((threads, tasks))
    )
    parallel_for = ParallelFor(("redParallelFor", ctypes.CDLL(str(Toolchain.find().runtime))))
    parallel_for(ctypes.addressof(context), 4, 9, TaskRange(lambda *_: calls.append("ran")), None)
    assert calls == [(4, 9)]
