"""A call does not depend on its thread's floating-point mode, stack or pinning, or on its end."""

import os

import pytest
from processes import finish, run, start

# Each route from Python to compiled code, on subnormals and on sums that must be rounded.
CALLS = '''
import numpy as np, red

tiny = np.full((64, 8192), 3, np.uint32).view(np.float32)
ramp = np.arange(1000, 0, -1, dtype=np.uint32).view(np.float32)
noise = np.random.default_rng(0).normal(size=(300, 9000)).astype(np.float32)
SOURCE = """
func.func @f(%x: tensor<?x?xf32>, %s: f32) -> (tensor<?xf32>, f32, f32) {
  %y = red.reduce sum %x axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  %twice = arith.addf %s, %s : f32
  %c = arith.constant dense<[1.0e-40, 2.0e-40, 3.0e-40]> : tensor<3xf32>
  %folded = red.reduce mean %c : tensor<3xf32> -> tensor<f32>
  %z = tensor.extract %folded[] : tensor<f32>
  return %y, %twice, %z : tensor<?xf32>, f32, f32
}"""


def call_all():
    results = [
        red.sum(tiny, 1),
        red.var(noise, 0),
        red.sum(tiny[:2, :9], 1, target="emulator"),
        *(red.max(ramp, initial=1e-40) for _ in range(2)),
        red.sum(np.float64([1e-40]), out=np.zeros((), np.float32)),
        red.mean(np.int8([1, 2, 4]), scale=ramp[0], dtype=np.float32),
        red.argsort(ramp),
        red.topk(noise, 16, 0)[1],
        red.reduce_grad("mean", noise[0], 1e-36),
        *red.compile(SOURCE).f(tiny, 1e-40),
    ]
    assert all(np.frombuffer(each.tobytes(), np.uint8).any() for each in results)
    return [each.tobytes() for each in results]
'''


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="has the constants of x86")
def test_the_floating_point_mode():
    """The pool starts, and all is compiled, in the other mode."""
    script = """
import ctypes
libm, MXCSR = ctypes.CDLL("libm.so.6"), 7
mode = (ctypes.c_uint32 * 8)()
libm.fegetenv(mode)
default = mode[MXCSR]
# Flushes results and inputs, rounds up, and traps overflow and division by zero.
mode[MXCSR] = other = (0x1F80 | 0x8040 | 0x4000) & ~0x600
libm.fesetenv(mode)
found = call_all()
assert red.log_sum(np.zeros(3)) == -np.inf
libm.fegetenv(mode)
assert mode[MXCSR] >> 6 == other >> 6

mode[MXCSR] = default
libm.fesetenv(mode)
red.set_tuning(None)
red.set_num_threads(1)
assert found == call_all()
"""
    finish(start(CALLS + script, ""))


def test_a_small_stack():
    script = """
import threading
from concurrent.futures import ThreadPoolExecutor
threading.stack_size(64 << 10)
deep = "func.func @f(%c: i1) {" + "scf.if %c {" * 500 + "}" * 500 + "return }"
with ThreadPoolExecutor(1) as pool:
    found = pool.submit(call_all).result()
    assert pool.submit(red.compile, deep).result().functions == ["f"]
assert found == call_all()
"""
    finish(start(CALLS + script, ""))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("pinner", ["OpenMP", "the thread itself"])
def test_a_pinned_caller_gets_the_threads_of_the_process(pinner):
    script = f"""
        import os, threading
        from concurrent.futures import ThreadPoolExecutor
        cpus, by_openmp = os.sched_getaffinity(0), {pinner == "OpenMP"}
        if by_openmp:
            import torch

        def call():
            if not by_openmp:
                os.sched_setaffinity(0, [min(cpus)])
            assert len(os.sched_getaffinity(0)) == 1
            x, before = np.ones((64, 100_000)), set(os.listdir("/proc/self/task"))
            assert red.get_num_threads() > 1
            assert red.sum(x) == x.size
            workers = set(os.listdir("/proc/self/task")) - before
            assert workers and all(os.sched_getaffinity(int(each)) == cpus for each in workers)

        ThreadPoolExecutor().submit(call).result()
    """
    run(script, OMP_PROC_BIND="true", OMP_PLACES="threads")


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "work",
    [
        "red.sum(x)",
        "red.argsort(x)",
        "red.mean(np.int8([1]), scale=2)",
        "red.var(x, ddof=next(counter))",
        "red.compile(Reduction('var', 'f32', (None, None), (0,)).function('f'))",
    ],
)
def test_exit_while_a_daemon_thread_works(work):
    script = f"""
        import itertools, threading, time
        import numpy as np
        from bench.support.reduction import Reduction
        x, counter, started = np.ones(100_000), itertools.count(), threading.Event()

        def work():
            import red
            for round in itertools.count():
                if round == ROUNDS:
                    started.set()
                {work}

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)

        # So that the thread comes back for the GIL while Python is exiting.
        slow = Slow()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    for rounds in (0, 2):
        finish(start(script.replace("ROUNDS", str(rounds)), ""))
