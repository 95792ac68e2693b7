"""`red.softmax` and `red.normalize`, against their formulas in higher precision."""

import math

import ml_dtypes
import numpy as np

import generate
from case import Case, hide, tensor
from generate import pick
from guarded import guarded
from red_harness import DTYPES


def _log_softmax(x, axes):
    shifted = x - x.max(axes, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))


def _rms(x, axes):
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + 1e-5)


FORMULAS = {
    "softmax %x": lambda x, axes: np.exp(_log_softmax(x, axes)),
    "softmax %x log": _log_softmax,
    "normalize rms %x": _rms,
    "normalize standard %x": lambda x, axes: _rms(x - x.mean(axes, keepdims=True), axes),
}


def layer_case(op, dtype, shape, axes, stated):
    """`stated` is the shape as the types have it."""
    kind = tensor(stated, dtype)
    words = op.replace("%x", f"%x axis = {list(axes)}")

    def make_inputs(rng):
        x = rng.standard_normal(shape) * 3 + pick(rng, [0, 0, 100])
        if x.size and rng.random() < 0.3:
            x.flat[rng.integers(x.size)] = pick(rng, [np.nan, np.inf, -np.inf])
        return [guarded(x.astype(DTYPES[dtype]))]

    def check(x, found):
        assert found.shape == x.shape
        if x.size == 0:
            return
        with np.errstate(all="ignore"):
            expected = FORMULAS[op](x.astype(np.float64), tuple(axes))
        info = ml_dtypes.finfo(x.dtype)
        slack = 1e-13 if dtype == "f64" else 4e-6
        least = float(info.smallest_subnormal) if op == "softmax %x" else slack
        np.testing.assert_allclose(
            found.astype(np.float64), expected, float(info.eps) + slack, least
        )

    body = f"%y = red.{words} : {kind} -> {kind}\nreturn %y : {kind}"
    return Case(f"(%x: {kind}) -> {kind}", body, [(dtype, len(shape))], make_inputs, check)


def random_layer_case(rng, hidden=0, most_elements=60_000):
    while math.prod(shape := generate.random_shape(rng, int(rng.integers(1, 5)))) > most_elements:
        pass
    axes = [axis for axis in range(len(shape)) if rng.random() < 0.4] or [len(shape) - 1]
    dtype = pick(rng, ["f32", "f32", "f16", "bf16", "f64"])
    return layer_case(pick(rng, list(FORMULAS)), dtype, shape, axes, hide(rng, shape, hidden))
