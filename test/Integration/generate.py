"""Random reductions, layouts and data, with a taste for the awkward."""

import math
from dataclasses import replace

import ml_dtypes
import numpy as np

from guarded import guarded, span, view
from oracle import ALL_FLOATS, FLOATS, accumulator, bits
from red_harness import DTYPES, Reduction

FLOAT_KINDS = ("l2", "log_sum", "logsumexp", "var", "std")
KINDS = (
    *("sum", "prod", "min", "max", "mean", "sum_sq", "l1"),
    *FLOAT_KINDS,
    *("any", "all", "count_nonzero", "argmin", "argmax"),
)
WIDTHS = (8, 16, 32, 64)


def around(*sizes):
    return [size + step for size in sizes for step in (-1, 0, 1)]


SHORT = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 11, 12, 13, *around(16)]
MEDIUM = [23, 49, 97, 211, 769, *around(32, 64, 128, 256, 512, 1024)]
LONG = [3001, 10007, 50257, 140009, *around(2048, 4096, 8192, 32768, 65536)]
MOST_ELEMENTS = 300_000


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def result_types(kind, dtype):
    sign = "u" if dtype.startswith("u") else "i"
    integers = [f"{sign}{width}" for width in WIDTHS]
    if kind in ("any", "all"):
        return ["i1"]
    if kind in ("argmin", "argmax"):
        return ["i32", "i64"]
    if kind in ("min", "max"):
        if dtype in ALL_FLOATS:
            return [dtype, dtype, *(t for t in FLOATS if bits(t) > bits(dtype))]
        floats = [t for t in FLOATS if ml_dtypes.finfo(DTYPES[t]).nmant + 1 >= bits(dtype)]
        return [dtype, dtype, *(t for t in integers if bits(t) > bits(dtype)), *floats[-2:]]
    if (dtype in ALL_FLOATS and kind != "count_nonzero") or kind in FLOAT_KINDS:
        return [*FLOATS, "f32", "f32"]
    return [*integers, *integers, *FLOATS]


def random_operation(rng, kind):
    """A reduction without a shape."""
    dtype = pick(rng, [*DTYPES, *FLOATS, "f32", "f32"])
    reduction = Reduction(
        kind,
        dtype,
        (),
        result=pick(rng, result_types(kind, dtype)),
        keepdim=rng.random() < 0.3,
        ignore_nan=rng.random() < 0.35,
        last_tie=kind.startswith("arg") and rng.random() < 0.5,
        correction=pick(rng, [None, 1, 2.5, -1]) if kind in ("var", "std") else None,
    )
    if kind not in ("any", "all", "argmin", "argmax") and rng.random() < 0.15:
        return replace(reduction, acc="f64" if accumulator(reduction) in FLOATS else "i64")
    return reduction


def random_shape(rng, rank):
    while True:
        shape = [pick(rng, pick(rng, [SHORT, SHORT, MEDIUM, MEDIUM, LONG])) for _ in range(rank)]
        if math.prod(shape) <= MOST_ELEMENTS:
            break
    if rank and rng.random() < 0.04:
        shape[rng.integers(rank)] = 0
    return tuple(shape)


def random_axes(rng, rank):
    if rng.random() < 0.12:
        return None
    count = rng.integers(rank + 1) if rng.random() < 0.5 else min(rank, 1)
    return tuple(int(a) - rank * int(rng.integers(2)) for a in rng.permutation(rank)[:count])


def dense_strides(shape):
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def random_strides(rng, shape):
    """Transposed, padded, stepped, reversed and broadcast, in any mix."""
    strides, step = [0] * len(shape), 1
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else reversed(range(len(shape)))
    for axis in order:
        if rng.random() < 0.1:
            continue
        step *= pick(rng, [1, 1, 1, 1, 2])
        strides[axis] = step * pick(rng, [1, 1, 1, -1])
        step = step * max(shape[axis], 1) + pick(rng, [0, 0, 0, 1, 5])
    return tuple(strides)


def random_floats(rng, kind, count):
    if kind == "prod":
        values = rng.choice([-1.0, 1.0], count)
        values[rng.integers(count, size=8)] = rng.uniform(0.5, 2, 8)
        return values
    flavour = pick(rng, ["normal", "normal", "ties", "zeros", "negative", "rising", "constant"])
    values = {
        "normal": lambda: rng.normal(size=count) * pick(rng, [1, 30]),
        "ties": lambda: rng.integers(-3, 4, count).astype(float),
        "zeros": lambda: rng.choice([-0.0, -0.0, -0.0, 0.0, pick(rng, [-1.0, 1.0, 0.0])], count),
        "negative": lambda: -rng.uniform(1, 100, count),
        "rising": lambda: np.linspace(-50, 50, count),
        "constant": lambda: np.full(count, pick(rng, [0.0, 0.1, -np.inf, np.inf, np.nan])),
    }[flavour]()
    # A sum that cancels has no well-conditioned logarithm.
    return abs(values) if kind == "log_sum" else values


def random_integers(rng, kind, dtype, count, as_floats):
    low, high = (
        (0, 1) if dtype == "i1" else (np.iinfo(DTYPES[dtype]).min, np.iinfo(DTYPES[dtype]).max)
    )
    wide = np.uint64 if low == 0 else np.int64
    if kind == "prod" and as_floats:
        values = np.ones(count, wide)
        values[rng.integers(count, size=6)] = rng.integers(max(low, -2), min(high, 2) + 1, 6)
        return values
    if kind == "log_sum":
        low = 0
    flavour = pick(rng, ["any", "any", "ties", "limits", "constant", "rare"])
    if flavour == "any":
        values = rng.integers(low, high, count, wide, endpoint=True)
        return values | wide(1) if kind == "prod" else values
    if flavour == "ties":
        return rng.integers(max(low, -3), min(high, 3), count, wide, endpoint=True)
    limits = np.array([low, high, 0], wide)
    if flavour == "limits":
        return rng.choice(limits, count)
    values = np.full(count, rng.choice(limits))
    if flavour == "rare":
        values[rng.integers(count, size=3)] = rng.choice(limits)
    return values


def random_values(rng, reduction, count):
    dtype = DTYPES[reduction.dtype]
    if count == 0:
        return np.empty(0, dtype)
    if reduction.dtype not in ALL_FLOATS:
        as_floats = reduction.result_dtype in FLOATS
        return random_integers(rng, reduction.kind, reduction.dtype, count, as_floats).astype(dtype)
    values = random_floats(rng, reduction.kind, count)
    if rng.random() < 0.5:
        specials = rng.permutation([np.nan, -np.nan, np.inf, -np.inf])[: rng.integers(1, 5)]
        amount = pick(rng, [1, 3, 1 + count // 50, count])
        values[rng.integers(count, size=amount)] = rng.choice(specials, amount)
    return values.astype(dtype)


def random_input(rng, reduction, shape, strides=None):
    if strides is None:
        strides = dense_strides(shape)
    values = random_values(rng, reduction, span(shape, strides))
    return view(guarded(values, at_end=rng.random() < 0.8), shape, strides)


def is_valid(reduction, shape):
    return not reduction.finds_position or all(shape[axis] for axis in reduction.reduced_axes)


def random_static(rng, kind):
    while True:
        rank = pick(rng, [0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6])
        shape = random_shape(rng, rank)
        reduction = replace(
            random_operation(rng, kind),
            shape=shape,
            axes=random_axes(rng, rank),
            strides=random_strides(rng, shape) if rng.random() < 0.35 else None,
        )
        if is_valid(reduction, shape):
            return reduction
