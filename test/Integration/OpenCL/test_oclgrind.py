"""Oclgrind finds races, divergent barriers and stray accesses, but exits with 0 all the same."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from red_harness.opencl import needs_oclgrind

pytestmark = needs_oclgrind

SAMPLES = Path(__file__).with_name("samples.py")
WITHOUT_F64 = ["--disable-pch", "--build-options", "-cl-ext=-cl_khr_fp64"]
MOBILE = ["--max-wgsize", "128", "--local-mem-size", "32768", *WITHOUT_F64]


def simulate(flags, *arguments, options=""):
    command = ["oclgrind", "--data-races", "--check-api", *flags, sys.executable, *arguments]
    environment = {**os.environ, "RED_OPENCL_OPTIONS": options, "RED_OPENCL_DEVICE": "Oclgrind"}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False, timeout=600
    )


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("flags", "options"), [(MOBILE, "f64=false"), ([], "")], ids=["mobile", "large"]
)
def test_each_kind_of_kernel_is_clean(flags, options):
    done = simulate(flags, SAMPLES, options=options)
    assert (done.returncode, done.stderr[:3000]) == (0, "")


def test_a_race_would_be_found():
    script = """
import pyopencl as cl
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
program = cl.Program(queue.context, "kernel void f(global int *x) { *x = get_local_id(0); }")
program.build().f(queue, (2,), (2,), cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)).wait()
"""
    assert "data race" in simulate([], "-c", script).stderr


def test_a_device_without_f64_says_so_and_shows_its_log():
    script = "import red; red.sum([1.0, 2.0], target='opencl')"
    errors = simulate(MOBILE, "-c", script, options="f64=false").stderr
    assert "RuntimeError: clBuildProgram failed" in errors
    assert "this op computes in f64, but the device lacks cl_khr_fp64" in errors
