"""`red.argsort` and `red.topk`, against NumPy's stable sort."""

import math

import numpy as np

import generate
import oracle
from case import Case, hide, tensor
from generate import pick
from red_harness import DTYPES, Reduction


def stable_order(x, axis, descending):
    if x.dtype.kind not in "iub":
        x = x.astype(np.float64)
    # Equal values, both zeros and all NaNs share a rank.
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, axis, kind="stable")


def sort_case(
    dtype,
    shape,
    axis,
    k=None,
    descending=False,
    position="i64",
    known=None,
    strides=None,
):
    """Without `k`, an argsort. `known` is what the types say of the shape."""
    known = shape if known is None else known
    x_type = tensor(known, dtype)
    kept = list(known)
    kept[axis] = known[axis] if k is None else k
    types = [tensor(kept, dtype)] * (k is not None) + [tensor(kept, position)]
    clauses = f"axis = {axis}" + " unsigned" * dtype.startswith("u")
    op = f"%p = red.argsort %x {clauses}{' descending' * descending}"
    if k is not None:
        op = f"%v, %p = red.topk {'max' if descending else 'min'} %x k = {k} {clauses}"
    lines, argument = [f"{op} : {x_type} -> {', '.join(types)}"], f"%x: {x_type}"
    if strides is not None:
        layout = f", strided<[{', '.join('?' * len(shape))}], offset: ?>>"
        view = "memref" + x_type[len("tensor") : -1] + layout
        lines.insert(0, f"%x = bufferization.to_tensor %m restrict : {view} to {x_type}")
        argument = f"%m: {view}"
    count = 2 if k is not None else 1
    returned = ", ".join(types[-count:])
    lines.append(f"return {', '.join(['%v', '%p'][-count:])} : {returned}")

    def check(x, *results):
        expected = stable_order(x, axis, descending)
        expected = expected if k is None else expected.take(range(k), axis)
        np.testing.assert_array_equal(results[-1], expected)
        if count == 2:
            assert results[0].tobytes() == np.take_along_axis(x, expected, axis).tobytes()

    return Case(
        f"({argument}) -> ({returned})",
        "\n".join(lines),
        [(dtype, len(shape)), (position, len(shape))][-count:],
        lambda rng: [generate.random_input(rng, Reduction("max", dtype, ()), shape, strides)],
        check,
    )


def random_sort_case(rng, most_elements):
    while (
        math.prod(shape := generate.random_shape(rng, pick(rng, [1, 2, 2, 2, 3, 4])))
        > most_elements
    ):
        pass
    axis = int(rng.integers(-len(shape), len(shape)))
    length = shape[axis]
    k = pick(rng, [None, None, None, 0, 1, 2, 3, 8, 9, 50, length // 5, length])
    narrowest = [each for each in ("i8", "i16", "i32") if length <= 2 ** (oracle.bits(each) - 1)]
    return sort_case(
        pick(rng, [*DTYPES, "f32", "f32"]),
        shape,
        axis,
        None if k is None else min(k, length),
        bool(rng.integers(2)),
        pick(rng, ["i64", "i64", narrowest[0]]),
        hide(rng, shape, pick(rng, [0, 0.5, 1])),
        generate.random_strides(rng, shape) if rng.random() < 0.3 else None,
    )
