"""The order in which `red` adds the terms of a contraction, on every device."""

import functools

import numpy as np

from examples.order import Array, cut, in_turn, pairwise


def multiply_add(total: Array, factors: Array) -> Array:
    """a * b + total for `float32`, rounded once."""
    product = factors[0].astype(np.float64) * factors[1]
    near = product + total
    # An inexact sum gets an odd last bit, so that rounding it again does no harm.
    lost = (product - (near - (near - product))) + (total - (near - product))
    is_even = near.view(np.int64) % 2 == 0
    odd = np.where(is_even & (lost != 0), np.nextafter(near, np.copysign(np.inf, lost)), near)
    return np.asarray(odd, np.float32)


def add_products(a: Array, b: Array) -> Array:
    """The sum of `a * b` over axis 0, which is not empty."""
    factors = np.stack(np.broadcast_arrays(a, b), axis=1)

    def add_run(run: Array) -> Array:
        return functools.reduce(multiply_add, run, np.array(-0.0, np.float32))

    leaves = cut(factors, 1024)
    return pairwise([in_turn([add_run(run) for run in cut(leaf, 64)]) for leaf in leaves])
