"""What each reduction must give, from NumPy in higher precision."""

import math
from dataclasses import replace

import ml_dtypes
import numpy as np

from red_harness import DTYPES

FLOATS = ("f16", "bf16", "f32", "f64")
FLOAT8S = ("f8E4M3FN", "f8E5M2")
ALL_FLOATS = (*FLOATS, *FLOAT8S)
WIDE = np.longdouble


def bits(dtype):
    return 1 if dtype == "i1" else DTYPES[dtype].itemsize * 8


def slices_of(reduction, x):
    """One row for each result, in the order of logical positions."""
    reduced = reduction.reduced_axes
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    counts = [math.prod(x.shape[axis] for axis in axes) for axes in (kept, reduced)]
    return x.transpose(kept + reduced).reshape(counts)


def widen(x):
    is_narrow = x.dtype in [DTYPES[each] for each in ("f16", "bf16", *FLOAT8S)]
    # A signalling NaN would warn.
    with np.errstate(invalid="ignore"):
        return (x.astype(np.float32) if is_narrow else x).astype(WIDE)


def accumulator(reduction):
    if reduction.acc:
        return reduction.acc
    source, result = reduction.dtype, reduction.result_dtype
    if reduction.kind == "count_nonzero":
        source = "i1"
    if result in ALL_FLOATS:
        is_wide = "f64" in (source, result) or (source not in ALL_FLOATS and bits(source) >= 32)
        return "f64" if is_wide else "f32"
    return "i64" if reduction.kind == "mean" else max(source, result, key=bits)


def positions(reduction, rows):
    if reduction.last_tie:
        rows = rows[:, ::-1]
    values = widen(rows) if reduction.dtype in ALL_FLOATS else rows
    is_nan = values != values
    extreme = np.fmax if reduction.kind == "argmax" else np.fmin
    wins = values == extreme.reduce(values, axis=1, keepdims=True)
    if not reduction.ignore_nan:
        wins = np.where(is_nan.any(axis=1, keepdims=True), is_nan, wins)
    first = wins.argmax(axis=1)
    return rows.shape[1] - 1 - first if reduction.last_tie else first


def extremes(reduction, rows):
    is_max = reduction.kind == "max"
    if reduction.dtype not in ALL_FLOATS:
        low, high = (
            (False, True)
            if rows.dtype == bool
            else (np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
        )
        return rows.max(axis=1, initial=low) if is_max else rows.min(axis=1, initial=high)
    values = widen(rows) if is_max else -widen(rows)
    if rows.shape[1] == 0:
        top = np.full(len(rows), -np.inf)
    else:
        top = (np.fmax if reduction.ignore_nan else np.maximum).reduce(values, axis=1)
    has_plus_zero = ((values == 0) & ~np.signbit(values)).any(axis=1)
    top = np.where(top == 0, np.where(has_plus_zero, 0.0, -0.0), top).astype(np.float64)
    # A type without infinities has a NaN in their place.
    return (top if is_max else -top).astype(DTYPES[reduction.result_dtype])


def truths(reduction, rows):
    values = widen(rows)
    if reduction.kind == "all":
        return (values != 0).all(axis=1)
    return ((values != 0) & ~(np.isnan(values) & reduction.ignore_nan)).any(axis=1)


def integer_totals(reduction, rows):
    """Modulo 2^64, which has the low bits of every narrower accumulator."""
    terms = rows.astype(np.uint64)
    if reduction.kind == "prod":
        return terms.prod(axis=1)
    if reduction.kind == "sum_sq":
        terms = terms * terms
    if reduction.kind == "l1":
        terms = np.where(rows < 0, -terms, terms)
    totals = terms.sum(axis=1)
    if reduction.kind != "mean":
        return totals
    count = np.uint64(max(rows.shape[1], 1))
    is_negative = (totals.view(np.int64) < 0) & (not reduction.dtype.startswith("u"))
    return np.where(is_negative, -(-totals // count), totals // count)


def float_totals(reduction, rows, epsilon):
    """The results, and how far from them rounding in the accumulator may lead."""
    kind = reduction.kind
    x = widen(rows)
    present = ~(np.isnan(x) & reduction.ignore_nan)
    count = present.sum(axis=1).astype(WIDE)

    def total(terms):
        return np.where(present, terms, 0).sum(axis=1)

    if kind == "prod":
        product = np.where(present, x, 1).prod(axis=1)
        return product, (1 + total(abs(x) != 1)) * epsilon * abs(product)
    if kind == "logsumexp":
        top = np.where(present, x, -np.inf).max(axis=1, initial=-np.inf)
        result = np.where(np.isfinite(top), top + np.log(total(np.exp(x - top[:, None]))), top)
        return result, 16 * epsilon * (1 + abs(result) + abs(top))
    if kind in ("var", "std"):
        deviations = x - (total(x) / count)[:, None]
        squares = total(deviations**2) - total(deviations) ** 2 / count
        divisor = count - (reduction.correction or 0)
        variance = np.where((divisor > 0) & (count > 0), squares / divisor, np.nan)
        result = np.sqrt(variance) if kind == "std" else variance
        return result, 32 * epsilon * result

    terms = {"sum_sq": x * x, "l2": x * x, "l1": abs(x)}.get(kind, x)
    result, slack = total(terms), 16 * epsilon * total(abs(terms))
    if kind == "mean":
        return result / count, slack / count
    if kind == "l2":
        return np.sqrt(result), 16 * epsilon * np.sqrt(result)
    if kind == "log_sum":
        return np.log(result), slack / abs(result) + 4 * epsilon * abs(np.log(result))
    return result, slack


def within(actual, expected, slack, dtype):
    info = ml_dtypes.finfo(DTYPES[dtype])
    slack = slack + abs(expected) * WIDE(float(info.eps)) / 2 + WIDE(float(info.smallest_subnormal))
    overflows = np.isinf(actual) & (expected * np.sign(actual) + slack >= float(info.max))
    is_close = (abs(actual - expected) <= slack) | overflows
    return np.where(np.isfinite(expected), is_close, same(actual, expected))


def same(a, b):
    """Whether the bits agree, but for those of a NaN."""
    a, b = widen(np.asarray(a)), widen(np.asarray(b))
    return ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))


def check(reduction, x, result):
    assert result.shape == reduction.result_shape(x.shape), reduction
    actual = result.reshape(-1)
    if actual.size == 0:
        return
    rows = slices_of(reduction, x)
    if reduction.kind == "count_nonzero":
        with np.errstate(all="ignore"):
            values = widen(rows)
        rows = (values != 0) & ~(np.isnan(values) & reduction.ignore_nan)
        reduction = replace(reduction, kind="sum", dtype="i1")
    with np.errstate(all="ignore"):
        if reduction.finds_position:
            expected = positions(reduction, rows)
            is_right = actual == expected
        elif reduction.kind in ("min", "max"):
            expected = extremes(reduction, rows)
            is_right = same(actual, expected)
        elif reduction.kind in ("any", "all"):
            expected = truths(reduction, rows)
            is_right = actual.view(np.uint8) == expected
        elif reduction.result_dtype not in ALL_FLOATS:
            expected = integer_totals(reduction, rows).astype(actual.dtype)
            is_right = actual == expected
        else:
            acc = DTYPES[accumulator(reduction)]
            if reduction.dtype not in ALL_FLOATS:
                rows = rows.astype(acc)
            expected, slack = float_totals(reduction, rows, WIDE(np.finfo(acc).eps))
            is_right = within(widen(actual), expected, slack, reduction.result_dtype)
    wrong = np.flatnonzero(~is_right)
    assert wrong.size == 0, (
        f"{reduction} on shape {x.shape}, byte strides {x.strides}: {wrong.size} of {actual.size} "
        f"wrong; at {wrong[:4]} expected {expected[wrong[:4]]}, found {actual[wrong[:4]]}"
    )
