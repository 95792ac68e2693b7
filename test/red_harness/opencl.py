"""Which OpenCL drivers this machine has."""

import shutil
from pathlib import Path

import pyopencl as cl
import pytest

needs_pocl = pytest.mark.skipif(
    not Path("/etc/OpenCL/vendors/pocl.icd").exists(), reason="needs PoCL"
)
needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")


def create_queue(**options: int) -> cl.CommandQueue:
    """In a new context of PoCL."""
    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]), **options)
