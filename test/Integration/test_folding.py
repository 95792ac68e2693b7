"""A folded reduction has the bits that its kernel would give."""

from dataclasses import replace

import numpy as np

import generate
import oracle
from red_harness import DTYPES


def constant(x, reduction):
    if x.size == 0:
        return f"dense<> : {reduction.input_type}"
    if reduction.dtype == "i1":
        return f"dense<{str(x.tolist()).lower()}> : {reduction.input_type}"
    return f'dense<"0x{x.tobytes().hex()}"> : {reduction.input_type}'


def test_folding_changes_no_bit(compiler, share, seed):
    rng = np.random.default_rng(seed)
    cases, source = [], ""
    for number, kind in enumerate(share(generate.KINDS * 12, one_in=2)):
        shape = (3, generate.pick(rng, [0, 1, 2, 5, 19] if kind[:3] != "arg" else [1, 5, 19]), 2)
        reduction = replace(generate.random_operation(rng, kind), shape=shape, axes=(1,))
        x = generate.random_values(rng, reduction, np.prod(shape)).reshape(shape)
        if number % 2:
            x = rng.integers(0, 4, shape).astype(DTYPES[reduction.dtype])
        cases.append((reduction, x))
        source += (
            f"func.func @f{number}() -> {reduction.result_type}"
            " attributes {llvm.emit_c_interface} {\n"
            f"  %x = arith.constant {constant(x, reduction)}\n"
            f"  %y = {reduction.op('%x')}\n  return %y : {reduction.result_type}\n}}\n"
        )
    folded = compiler.toolchain.optimize(source, ["--canonicalize"])
    assert folded.count(" red.") < len(cases) / 2

    library = compiler.module(folded)
    kernels = compiler.reductions([reduction for reduction, _ in cases])
    for number, ((reduction, x), kernel) in enumerate(zip(cases, kernels, strict=True)):
        result = library.reduction(f"f{number}", reduction)()
        assert oracle.same(result, kernel(x)).all(), (reduction, x)
