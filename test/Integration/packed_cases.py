"""Reductions between a `linalg.unpack` and perhaps a `linalg.pack`."""

import math
from dataclasses import replace

import numpy as np

import generate
import oracle
from bench.support.packing import NCHW8C, NCHW16C, NHWC4, Packing
from case import Case, tensor
from generate import pick
from guarded import guarded
from red_harness import DTYPES

NCHW_AS_NHWC4 = Packing((1,), (4,), (0, 2, 3, 1))
TWO_TILES = Packing((3, 1), (2, 4), (1, 0, 2, 3))


def _emit_empty(name, known, shape, element):
    """Dynamic extents come from `%zero`, which is opaque to folding."""
    lines, sizes = [], []
    for axis in (axis for axis, extent in enumerate(known) if extent is None):
        lines.append(f"{name}c{axis} = arith.constant {shape[axis]} : index")
        lines.append(f"{name}n{axis} = arith.addi %zero, {name}c{axis} : index")
        sizes.append(f"{name}n{axis}")
    return [*lines, f"{name} = tensor.empty({', '.join(sizes)}) : {tensor(known, element)}"]


def packed_case(reduction, shape, packing, result_packing=None):
    """`reduction` has what the types say of `shape`. A packed result is padded with 1."""
    dtype, result = reduction.dtype, reduction.result_dtype
    packed_type = tensor(packing.shape(reduction.shape), dtype)
    lines = [
        "%origin = arith.constant 0 : index",
        f"%batch = tensor.dim %packed, %origin : {packed_type}",
        f"%given = arith.constant {packing.shape(shape)[0]} : index",
        "%zero = arith.subi %batch, %given : index",
        *_emit_empty("%plain", reduction.shape, shape, dtype),
        f"%x = linalg.unpack %packed {packing} into %plain"
        f" : {packed_type} -> {reduction.input_type}",
        f"%y = {reduction.op('%x')}",
    ]
    y_known, y_shape = reduction.result_shape(reduction.shape), reduction.result_shape(shape)
    returned, y_type, rank = "%y", reduction.result_type, len(y_shape)
    if result_packing:
        known, element = result_packing.shape(y_known), result.replace("u", "i")
        returned, y_type, rank = "%z", tensor(known, result), len(known)
        lines += [
            *_emit_empty("%blocks", known, result_packing.shape(y_shape), result),
            f"%one = arith.constant 1{'.0' * (result in oracle.ALL_FLOATS)} : {element}",
            f"%z = linalg.pack %y padding_value(%one : {element}) {result_packing} into %blocks"
            f" : {reduction.result_type} -> {y_type}",
        ]

    def make_inputs(rng):
        x = generate.random_values(rng, reduction, math.prod(shape)).reshape(shape)
        if dtype in oracle.ALL_FLOATS:
            padding = pick(rng, [np.nan, np.nan, np.inf, -np.inf])
        else:
            padding = pick(
                rng, [0, 1] if dtype == "i1" else [np.iinfo(x.dtype).min, np.iinfo(x.dtype).max]
            )
        return [guarded(packing.pack(x, padding))]

    def check(packed, y):
        if result_packing:
            y, padding = result_packing.unpack(y, y_shape)
            assert (padding == DTYPES[result].type(1)).all()
        oracle.check(reduction, packing.unpack(packed, shape)[0], y)

    return Case(
        f"(%packed: {packed_type}) -> {y_type}",
        "\n".join([*lines, f"return {returned} : {y_type}"]),
        [(result, rank)],
        make_inputs,
        check,
    )


def random_packed_case(rng, kind, is_dynamic=False):
    packing = pick(rng, [NHWC4, NCHW8C, NCHW16C, NCHW_AS_NHWC4, TWO_TILES])
    shape = [pick(rng, [1, 2, 3]), *(pick(rng, [1, 2, 7, 19]) for _ in range(3))]
    shape[packing.axes[0]] = pick(rng, [1, 3, 5, 17, 32])
    axes = tuple(axis for axis in range(4) if rng.random() < 0.5)
    known = (None,) * 4 if is_dynamic else tuple(shape)
    reduction = replace(generate.random_operation(rng, kind), shape=known, axes=axes)
    if reduction.finds_position and is_dynamic:
        reduction = replace(reduction, result="i64")
    is_repacked = reduction.keepdim or rng.random() < 0.3
    reduction = replace(reduction, keepdim=is_repacked)
    return packed_case(reduction, tuple(shape), packing, packing if is_repacked else None)
