"""Calls with every option that a state can have, for the tests of states and their engines."""

import ml_dtypes
import numpy as np

import red

QUANTIZED = {"scale": 0.5, "zero_point": 3}
CALLS = [
    ("sum", "f4", {}),
    ("sum", "f2", {"initial": 2.5}),
    ("sum", "u1", {"dtype": np.uint8}),
    ("sum", "?", {"dtype": bool}),
    ("prod", "i2", {"initial": 3, "where": ...}),
    ("nansum", "f8", {"where": ...}),
    ("nanprod", "f4", {}),
    ("min", "u8", {}),
    ("max", ml_dtypes.float8_e4m3fn, {"where": ..., "initial": 1}),
    ("nanmax", "f2", {"initial": np.nan}),
    ("nanmin", "f4", {"keepdims": True}),
    ("mean", "i4", {}),
    ("mean", "i1", {"dtype": np.int8, "where": ...}),
    ("mean", "f4", {"where": ...}),
    ("nanmean", ml_dtypes.bfloat16, {}),
    ("var", "f4", {"ddof": 1}),
    ("nanvar", "f8", {"keepdims": True}),
    ("std", "u2", {"where": ..., "correction": 0.5}),
    ("nanstd", "f4", {"where": ...}),
    ("any", "f4", {}),
    ("all", "i1", {"where": ...}),
    ("count_nonzero", "f8", {}),
    ("argmin", "u1", {"tie": "last"}),
    ("argmax", "f2", {"keepdims": True}),
    ("argmax", "?", {}),
    ("nanargmin", "f8", {}),
    ("nanargmax", ml_dtypes.bfloat16, {"tie": "last"}),
    ("argmin", "i2", {"where": ..., "tie": "last"}),
    ("ptp", "f4", {}),
    ("sum_sq", "i2", {}),
    ("l1", "f4", {"dtype": np.float64}),
    ("l2", "i4", {}),
    ("log_sum", "u1", {}),
    ("logsumexp", "f4", {"where": ...}),
    ("mean", "u1", QUANTIZED),
    ("max", "i1", {**QUANTIZED, "out_scale": 0.25}),
    ("sum", "i2", {**QUANTIZED, "dtype": np.float32}),
]


def name_call(call):
    return "-".join([call[0], np.dtype(call[1]).name, *call[2]])


def draw(rng, call, shape):
    """The input and the options, with a mask for `...`. Values are small and often equal."""
    name, dtype, options = call
    x = rng.integers(-3 * (np.dtype(dtype).kind not in "ub"), 4, shape).astype(float)
    if name.startswith("nan"):
        x[rng.random(shape) < 0.1] = np.nan
    if "prod" in name:
        x = np.where(abs(x) < 3, 1, x / 3)
    mask = {"where": rng.random(shape) < 0.7} if "where" in options else {}
    return x.astype(dtype), options | mask


def assert_close(found, expected):
    assert (type(found), found.dtype, found.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    if found.dtype.kind in "iub":
        np.testing.assert_array_equal(found, expected)
    else:
        tolerance = 8 * float(ml_dtypes.finfo(found.dtype).eps)
        np.testing.assert_allclose(np.float64(found), np.float64(expected), tolerance, tolerance)


def make_chunks():
    """Uneven ones, of values that round at each step, so that any other order shows."""
    rng = np.random.default_rng(0)
    lengths = [5, 300, 0, 77, 1, 129, 64, 0, 0, 1000, 3, 41, 250, 19]
    return [rng.normal(size=(n, 37)).astype(np.float32) for n in lengths]


ENGINE_CALLS = {"sum": {}, "var": {"ddof": 1}, "logsumexp": {}, "argmax": {}}


def merge_here(kind):
    states = (red.partial(kind, x, axis=0, **ENGINE_CALLS[kind]) for x in make_chunks())
    return red.merge(states).result()
