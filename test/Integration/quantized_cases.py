"""Quantized reductions, against exact fractions."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

import generate
import oracle
from case import Case, hide, tensor
from generate import pick
from red_harness import DTYPES, Reduction


@dataclass(frozen=True)
class Quantized:
    dtype: str
    scale: float
    zero_point: int

    def __str__(self):
        return f"!quant.uniform<{self.dtype}:f32, {self.scale:.17e}:{self.zero_point}>"

    def store(self, real):
        """The stored integer of `real`, which is None for a NaN."""
        if real is None:
            return self.zero_point
        limits, steps = np.iinfo(DTYPES[self.dtype]), real / Fraction(self.scale)
        rounded = math.floor(abs(steps) + Fraction(1, 2)) * (1 if steps > 0 else -1)
        return min(max(rounded + self.zero_point, limits.min), limits.max)


def real_answers(kind, source, rows):
    """None for a NaN."""
    limits, length = np.iinfo(rows.dtype), rows.shape[1]
    if kind in ("min", "max"):
        extremes = getattr(rows, kind)(1, initial=limits.max if kind == "min" else limits.min)
        steps = [int(each) - source.zero_point for each in extremes]
    else:
        steps = [int(each) - length * source.zero_point for each in rows.sum(1, np.int64)]
    if kind == "mean":
        steps = [Fraction(each, length) if length else None for each in steps]
    return [None if each is None else each * Fraction(source.scale) for each in steps]


def check_quantized(reduction, source, result, x, found):
    assert found.shape == reduction.result_shape(x.shape)
    reals = real_answers(reduction.kind, source, oracle.slices_of(reduction, x))
    if not isinstance(result, Quantized):
        expected = np.array([np.nan if each is None else float(each) for each in reals])
        with np.errstate(all="ignore"):
            assert oracle.within(
                oracle.widen(found.ravel()), expected, abs(expected) * 2**-51, result
            ).all()
        return
    slack = Fraction(result.scale) / 2**20 * (result.scale != source.scale)
    for real, stored in zip(reals, found.ravel().tolist(), strict=True):
        near = [None] if real is None else [real - slack, real + slack]
        assert stored in map(result.store, near), f"{stored} for {real}"


def quantized_case(reduction, shape, source, result):
    """`result` is quantized or a float type. `reduction` has the kind, axes and known shape."""
    x_type = tensor(reduction.shape, str(source))
    y_type = tensor(reduction.result_shape(reduction.shape), str(result))
    clauses = f"axis = {reduction.reduced_axes}" + " keepdim" * reduction.keepdim
    return Case(
        f"(%x: {x_type}) -> {y_type}",
        f"%y = red.reduce {reduction.kind} %x {clauses} : {x_type} -> {y_type}\n"
        f"return %y : {y_type}",
        [(getattr(result, "dtype", result), len(reduction.result_shape(shape)))],
        lambda rng: [generate.random_input(rng, reduction, shape)],
        lambda x, found: check_quantized(reduction, source, result, x, found),
    )


def random_quantized(rng, dtypes):
    dtype = pick(rng, dtypes)
    limits = np.iinfo(DTYPES[dtype])
    zero_point = int(rng.integers(limits.min, limits.max, endpoint=True))
    return Quantized(
        dtype, pick(rng, [0.5, 0.1, 0.0235, 3.0, 100.0]), pick(rng, [0, zero_point, zero_point])
    )


def random_quantized_case(rng, kind):
    while True:
        shape = generate.random_shape(rng, int(rng.integers(5)))
        source = random_quantized(rng, ["i8", "u8", "i8", "u8", "i16", "u16"])
        known = hide(rng, shape, pick(rng, [0, 0, 1]))
        reduction = Reduction(
            kind,
            source.dtype,
            known,
            generate.random_axes(rng, len(shape)),
            keepdim=rng.random() < 0.3,
        )
        if math.prod(reduction.result_shape(shape)) <= 1000 and math.prod(shape) <= 60_000:
            break
    other = random_quantized(rng, ["i8", "u8", "i8", "u8", "i16", "i32", "u32"])
    shifted = Quantized(other.dtype, source.scale, other.zero_point)
    return quantized_case(
        reduction, shape, source, pick(rng, [source, other, shifted, pick(rng, oracle.FLOATS)])
    )
