"""`red.reduce_grad`, against the formulas in higher precision."""

import math

import numpy as np

import generate
import oracle
from case import Case, hide
from generate import pick
from guarded import guarded
from red_harness import DTYPES, Reduction

WITHOUT_GRADIENT = ("any", "all", "count_nonzero", "argmin", "argmax")
KINDS = [kind for kind in generate.KINDS if kind not in WITHOUT_GRADIENT]


def product_of_others(x):
    ones = np.ones((len(x), 1), x.dtype)
    before = np.cumprod(np.hstack([ones, x]), 1)[:, :-1]
    return before * np.cumprod(np.hstack([x, ones])[:, ::-1], 1)[:, -2::-1]


def derivatives(reduction, x):
    """Of each row's result, by each of its elements."""
    kind, present = reduction.kind, ~(np.isnan(x) & reduction.ignore_nan)

    def total(terms):
        return np.where(present, terms, 0).sum(1, keepdims=True)

    def extreme(sign):
        return sign * np.where(present, sign * x, -np.inf).max(1, keepdims=True)

    count = total(np.ones_like(x))
    if kind in ("min", "max"):
        y = extreme(1 if kind == "max" else -1)
        slopes = np.where(np.isnan(y), y, (x == y) / total(x == y))
    elif kind == "logsumexp":
        slopes = np.exp(x - extreme(1)) / total(np.exp(x - extreme(1)))
    elif kind in ("var", "std"):
        deviations = x - total(x) / count
        divisor = count - (reduction.correction or 0)
        divisor = np.where(divisor > 0, divisor, np.nan)
        spread = np.sqrt(total(deviations**2) / divisor)
        slopes = (
            deviations / divisor * (2 if kind == "var" else np.where(spread == 0, 0, 1 / spread))
        )
    else:
        slopes = {
            "sum": lambda: 1,
            "mean": lambda: 1 / count,
            "prod": lambda: product_of_others(np.where(present, x, 1)),
            "sum_sq": lambda: 2 * x,
            "l1": lambda: np.sign(x),
            "l2": lambda: np.where(total(x * x) == 0, 0, x / np.sqrt(total(x * x))),
            "log_sum": lambda: 1 / total(x),
        }[kind]()
    return np.where(present, slopes, 0)


def check_gradient(reduction, x, dy, found):
    assert found.shape == x.shape
    if x.size == 0:
        return
    rows, found = (oracle.widen(oracle.slices_of(reduction, each)) for each in (x, found))
    with np.errstate(all="ignore"):
        expected = derivatives(reduction, rows) * oracle.widen(dy).reshape(-1, 1)
        scale = np.where(np.isfinite(expected), abs(expected), 0).max(1, keepdims=True)
        slack = 64 * np.finfo(DTYPES[oracle.accumulator(reduction)]).eps * scale
        is_right = oracle.within(found, expected, slack, reduction.dtype)
    assert is_right.all(), f"expected {expected[~is_right][:4]}, found {found[~is_right][:4]}"


def make_input(rng, reduction, shape):
    """Small multiples of a power of two: with ties and zeros, and whose means are exact."""
    count = math.prod(shape)
    if reduction.kind == "prod":
        x = generate.random_floats(rng, "prod", max(count, 1))[:count]
    else:
        x = rng.integers(1 if reduction.kind == "log_sum" else -8, 9, count) / pick(rng, [1, 4])
    if count and rng.random() < 0.6:
        specials = [0, np.nan] + [np.inf, -np.inf] * (reduction.kind not in ("var", "std"))
        x[rng.integers(count, size=3)] = rng.choice(specials, 3)
    return guarded(x.reshape(shape).astype(DTYPES[reduction.dtype]))


def gradient_case(reduction, shape):
    x_type, dy_type = reduction.input_type, reduction.result_type
    op = reduction.op("%x, %dy").replace("red.reduce", "red.reduce_grad").rpartition(":")[0]
    body = f"%g = {op} : {x_type}, {dy_type} -> {x_type}\nreturn %g : {x_type}"
    dy_shape, dy_dtype = reduction.result_shape(shape), DTYPES[reduction.result_dtype]

    def make_inputs(rng):
        dy = np.asarray(rng.uniform(0.5, 2, dy_shape) * rng.choice([-1, 1], dy_shape))
        return [make_input(rng, reduction, shape), guarded(dy.astype(dy_dtype))]

    return Case(
        f"(%x: {x_type}, %dy: {dy_type}) -> {x_type}",
        body,
        [(reduction.dtype, len(shape))],
        make_inputs,
        lambda x, dy, found: check_gradient(reduction, x, dy, found),
    )


def random_gradient_case(rng, kind, hidden=0):
    while math.prod(shape := generate.random_shape(rng, int(rng.integers(5)))) > 20_000:
        pass
    reduction = Reduction(
        kind,
        pick(rng, oracle.FLOATS),
        hide(rng, shape, hidden),
        generate.random_axes(rng, len(shape)),
        pick(rng, [None, None, "f32"]),
        keepdim=rng.random() < 0.3,
        ignore_nan=rng.random() < 0.4,
        correction=pick(rng, [None, 1, 2.5]) if kind in ("var", "std") else None,
    )
    return gradient_case(reduction, shape)
