"""What the tests of the front ends share."""

import re
import subprocess

import numpy as np

import red
from red_harness import Toolchain

rng = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return rng.normal(size=shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int64):
    return rng.integers(low, high, shape).astype(dtype)


def with_corners(x):
    """With ties, both zeros, infinities and NaNs in it."""
    corners = np.array([0.0, -0.0, 1, 1, np.inf, -np.inf, np.nan], x.dtype)
    return np.where(rng.random(x.shape) < 0.4, rng.choice(corners, x.shape), x)


def list_scalar_ops(source):
    """Why ops become no kernels. Single elements, and an argmax that meets a NaN, need none."""
    command = [Toolchain.find().red_opt, "--red-explain"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    reasons = re.findall("stays scalar, because (.*)", done.stderr)
    return [each for each in reasons if not re.search("one element|one with a NaN", each)]


def run_main(source, arguments, target="cpu"):
    """The results of the one public function, as a list."""
    module = red.compile(source, target)
    results = module[module.functions[0]](*arguments)
    return list(results) if isinstance(results, tuple) else [results]


def assert_close(found, expected, tolerance=1e-5):
    assert len(found) == len(expected)
    for own, other in zip(map(np.asarray, found), map(np.asarray, expected), strict=True):
        if other.dtype.kind in "biu":
            # torch-mlir's integers have no sign.
            assert own.itemsize == other.itemsize
            np.testing.assert_array_equal(own.view(other.dtype), other, strict=True)
        else:
            assert own.dtype == other.dtype
            own, other = (each.astype(np.result_type(each, np.float32)) for each in (own, other))
            np.testing.assert_allclose(own, other, tolerance, tolerance, strict=True)
