"""Chains of tensor views are read in place, with the right values."""

import math

import numpy as np
import pytest

import oracle
from generate import pick, random_axes
from guarded import guarded
from red_harness import Reduction


class Chain:
    """Builds views in MLIR and in NumPy side by side."""

    def __init__(self, x, is_dynamic):
        self.x, self.is_dynamic, self.lines = x, is_dynamic, []
        self.value, self.argument_type = "%x", self.type_of(x)

    def type_of(self, x):
        return "tensor<" + "".join("?x" if self.is_dynamic else f"{n}x" for n in x.shape) + "f32>"

    def emit(self, text):
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def numbers(self, values):
        """As operands if the chain is dynamic, and opaque to constant folding."""
        if self.is_dynamic:
            values = [
                self.emit(f"arith.addi %zero, {self.emit(f'arith.constant {v} : index')} : index")
                for v in values
            ]
        return ", ".join(map(str, values))

    def linalg(self, op, y, clause):
        empty = self.emit(
            f"tensor.empty({self.numbers(y.shape) if self.is_dynamic else ''}) : {self.type_of(y)}"
        )
        operands = f"ins({self.value} : {self.type_of(self.x)}) outs({empty} : {self.type_of(y)})"
        self.value, self.x = self.emit(f"linalg.{op} {operands} {clause}"), y

    def tensor(self, op, y, clause, arrow="into"):
        types = f"{self.type_of(self.x)} {arrow} {self.type_of(y)}"
        self.value, self.x = self.emit(f"tensor.{op} {self.value} {clause} : {types}"), y

    def transpose(self, rng):
        order = rng.permutation(self.x.ndim).tolist()
        self.linalg("transpose", self.x.transpose(order), f"permutation = {order}")

    def broadcast(self, rng):
        axis = int(rng.integers(self.x.ndim + 1))
        y = np.repeat(np.expand_dims(self.x, axis), 3, axis)
        self.linalg("broadcast", y, f"dimensions = [{axis}]")

    def slice(self, rng):
        starts = [int(rng.integers(min(n, 2))) for n in self.x.shape]
        steps = [pick(rng, [1, 1, 2]) for _ in starts]
        y = self.x[tuple(np.s_[start::step] for start, step in zip(starts, steps, strict=True))]
        lists = (f"[{self.numbers(each)}]" for each in (starts, y.shape, steps))
        self.tensor("extract_slice", y, " ".join(lists), "to")

    def groups(self, rank, axis):
        return [[a, a + 1] if a == axis else [a] for a in range(rank) if a != axis + 1]

    def expand(self, rng):
        axis, shape = int(rng.integers(self.x.ndim)), self.x.shape
        factor = math.gcd(shape[axis], 2)
        y = self.x.reshape(*shape[:axis], shape[axis] // factor, factor, *shape[axis + 1 :])
        self.tensor(
            "expand_shape", y, f"{self.groups(y.ndim, axis)} output_shape [{self.numbers(y.shape)}]"
        )

    def collapse(self, rng):
        if self.x.ndim > 1:
            axis, shape = int(rng.integers(self.x.ndim - 1)), self.x.shape
            y = self.x.reshape(*shape[:axis], -1, *shape[axis + 2 :])
            self.tensor("collapse_shape", y, self.groups(self.x.ndim, axis))


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_random_chains(compiler, share, seed, is_dynamic):
    rng = np.random.default_rng(seed)
    cases, source = [], ""
    numbers = share(range(16 if is_dynamic else 60), one_in=4)
    for number in numbers:
        x = guarded(rng.integers(0, 50, (6, 20, 34)).astype(np.float32))
        chain = Chain(x, is_dynamic)
        # Only a collapse that is then cut up again needs a copy, so collapses come last.
        views = [chain.transpose, chain.broadcast, chain.slice, chain.expand]
        for step in [
            *(pick(rng, views) for _ in range(3)),
            *[chain.collapse] * int(rng.integers(3)),
        ]:
            step(rng)
        if rng.random() < 0.3:
            chain.transpose(rng)
        shape = (None,) * chain.x.ndim if is_dynamic else chain.x.shape
        reduction = Reduction(
            pick(rng, ["sum", "argmax"]), "f32", shape, random_axes(rng, len(shape))
        )
        cases.append((reduction, x, chain.x))
        source += "\n".join(
            [
                f"func.func @f{number}(%x: {chain.argument_type}, %zeros: tensor<index>)",
                f"    -> {reduction.result_type} attributes {{llvm.emit_c_interface}} {{",
                "  %zero = tensor.extract %zeros[] : tensor<index>",
                *chain.lines,
                f"  %y = {reduction.op(chain.value)}",
                f"  return %y : {reduction.result_type}\n}}\n",
            ]
        )

    for passes in (["--red-canonicalize-layout"], ["--red-generalize", "--red-bufferize"]):
        normal = compiler.toolchain.optimize(source, passes)
        assert normal.count("memref.alloc") == len(cases)
        assert "linalg." not in normal
        assert "memref.copy" not in normal
    library = compiler.module(source)
    for number, (reduction, x, viewed) in zip(numbers, cases, strict=True):
        result = library.reduction(f"f{number}", reduction)(x, np.zeros((), np.int64))
        oracle.check(reduction, viewed, result)
