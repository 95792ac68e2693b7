"""Cases for a real GPU: random inputs, with results from the emulator that the oracle accepts."""

import math
from dataclasses import replace

import numpy as np

import generate
import gradient_cases
import oracle
from guarded import span, view
from layer_cases import random_layer_case
from packed_cases import random_packed_case
from quantized_cases import random_quantized_case
from red_harness import DTYPES, Reduction
from sort_cases import random_sort_case

MOST_ELEMENTS = 60_000
# (outer, reduced, inner) for each kind of kernel, and for each stage of merging.
LAYOUTS = [
    *[(37, reduced, 1) for reduced in (3, 4, 16, 49, 256, 1000)],
    *[(3, 3000, 1), (2, 20001, 1), (1, 300_000, 1)],
    *[(5, 3, 64), (2, 21, 101), (2, 300, 132), (1, 9001, 3), (3, 1024, 4)],
]


def random_reductions(rng, count):
    """Pairs of a reduction and a shape that it takes."""
    pairs = []
    for kind, dtype in [("sum", "f32"), ("var", "f16"), ("argmax", "i8")]:
        pairs += [(Reduction(kind, dtype, (None,) * 3, (1,)), shape) for shape in LAYOUTS]
    for kind in (generate.KINDS * count)[:count]:
        while math.prod((reduction := generate.random_static(rng, kind)).shape) > MOST_ELEMENTS:
            pass
        pairs.append((reduction, reduction.shape))
    return pairs


def record(rng, device, name, reduction, shape):
    """A description of one run, its input and its result."""
    strides = reduction.strides or generate.dense_strides(shape)
    buffer = generate.random_values(rng, reduction, span(shape, strides))
    x = view(buffer, shape, strides)
    result_type = DTYPES[reduction.result_dtype]
    result_shape = reduction.result_shape(shape)
    call = {
        "name": name,
        "rank": len(result_shape),
        "itemsize": result_type.itemsize,
        "first": x.ctypes.data - buffer.ctypes.data if x.size else 0,
        "shape": shape,
        "strides": strides,
    }
    result = device.run_on_copy(data=buffer.tobytes(), **call)
    oracle.check(reduction, x, np.frombuffer(result, result_type).reshape(result_shape))
    description = {
        "call": call,
        "op": replace(reduction, shape=shape).op("%x"),
        "input_itemsize": buffer.itemsize,
        "result_type": reduction.result_dtype,
    }
    return description, buffer.tobytes(), result


def random_feature_cases(rng, count):
    """`count` each of sorts, gradients, layers, quantized and packed reductions, of one result."""
    cases = []
    for _ in range(count):
        kind = generate.pick(rng, gradient_cases.KINDS)
        cases += [
            random_sort_case(rng, MOST_ELEMENTS // 10, values=False),
            gradient_cases.random_gradient_case(rng, kind, takes_dy=False),
            random_layer_case(rng),
            random_quantized_case(rng, generate.pick(rng, ["min", "max", "sum", "mean"])),
            random_packed_case(rng, generate.pick(rng, generate.KINDS)),
        ]
    return cases


def record_case(rng, device, name, case):
    """As `record`."""
    (x,) = case.make_inputs(rng)
    # Dense, which a function that takes a view accepts too.
    x = x.copy()
    ((dtype, rank),) = case.results
    call = {
        "name": name,
        "rank": rank,
        "itemsize": DTYPES[dtype].itemsize,
        "first": 0,
        "shape": x.shape,
        "strides": generate.dense_strides(x.shape),
    }
    result = device.run_on_copy(data=x.tobytes(), **call)
    case.check(x, np.frombuffer(result, DTYPES[dtype]).reshape(device.last_shape))
    description = {
        "call": call,
        "op": case.body,
        "input_itemsize": x.itemsize,
        "result_type": dtype,
    }
    return description, x.tobytes(), result
