"""Kinds and element types, for the tests of windows and of groups."""

import numpy as np

# For each kind: what it gives for some elements, and pairs of types.
KINDS = {
    "sum": (np.sum, ["f16 f16", "bf16 f32", "f64 f64", "i1 i32", "u8 u64", "i32 f64"]),
    "mean": (np.mean, ["f32 f32", "f16 f16", "f64 f64", "i8 f32", "u8 u8"]),
    "prod": (np.prod, ["f32 f32", "f64 f64", "i16 i64"]),
    "max": (np.max, ["f32 f32", "bf16 bf16", "i8 i8", "u32 u32", "i1 i1", "f64 f64"]),
    "min": (np.min, ["f16 f32", "f8E5M2 f8E5M2", "i64 i64"]),
    "var": (np.var, ["f32 f32", "f64 f64", "u8 f32"]),
    "std": (np.std, ["bf16 f32", "f16 f16", "i32 f64"]),
    "l2": (np.linalg.norm, ["f32 f32", "f64 f64", "i8 f32"]),
    "log_sum": (lambda x: np.log(x.sum()), ["f32 f32"]),
    "logsumexp": (np.logaddexp.reduce, ["f32 f32", "f64 f64"]),
    "any": (np.any, ["f32 i1", "i1 i1"]),
    "count_nonzero": (np.count_nonzero, ["f16 i32", "i64 i64"]),
    "argmax": (np.argmax, ["f32 i64", "f16 i32", "u8 i8", "i1 i64"]),
    "argmin": (np.argmin, ["f64 i64", "bf16 i16", "i32 i32"]),
}


def draw_terms(rng, shape, dtype):
    """Few distinct values, which give ties."""
    x = rng.integers(0, 4, shape).astype(np.float64)
    if dtype.kind not in "iub":
        x[rng.random(shape) < 0.1] = np.nan
    return x.astype(dtype)
