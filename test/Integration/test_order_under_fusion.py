"""Fusion changes no bit: each graph gives the same with `fuse=false`."""

import numpy as np
import pytest

from case import tensor
from generate import pick

# Shapes and axes: rows, columns, narrow columns, and several groups of each.
LAYOUTS = [
    ((20, 10, 1000), (2,)),
    ((3, 2, 2500), (2,)),
    ((130, 9, 30), (0,)),
    ((1100, 5, 8), (0,)),
    ((6, 40, 50), (1, 2)),
    ((9, 4, 150), (0, 2)),
]
KINDS = ("sum", "mean", "sum_sq", "var", "logsumexp", "max", "argmax", "count_nonzero")


class Graph:
    """A function of `%x`, with more arguments and results as they are asked for."""

    def __init__(self, shape, axes, dtype="f32"):
        self.shape, self.axes, self.lines, self.results = shape, axes, [], []
        self.arguments = {"%x": (shape, dtype)}
        self.whole = tensor(shape, "f32")
        self.kept = [extent for axis, extent in enumerate(shape) if axis not in axes]

    def add(self, op):
        self.lines.append(f"%v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}"

    def argument(self, shape):
        name = f"%a{len(self.arguments)}"
        self.arguments[name] = (shape, "f32")
        return name

    def broadcast(self, shape, along):
        """A new argument that has only the axis `along`."""
        source, empty = self.argument([shape[along]]), self.empty(shape)
        others = [axis for axis in range(len(shape)) if axis != along]
        return self.add(
            f"linalg.broadcast ins({source} : {tensor([shape[along]], 'f32')})"
            f" outs({empty} : {tensor(shape, 'f32')}) dimensions = {others}"
        )

    def empty(self, shape):
        return self.add(f"tensor.empty() : {tensor(shape, 'f32')}")

    def transposed(self, order):
        """`%x`, whose axes lie in memory in another order."""
        stored = [self.shape[order.index(axis)] for axis in range(len(order))]
        self.arguments["%x"] = (stored, "f32")
        return self.add(
            f"linalg.transpose ins(%x : {tensor(stored, 'f32')})"
            f" outs({self.empty(self.shape)} : {self.whole}) permutation = {list(order)}"
        )

    def reduce(self, kind, value, clauses=""):
        op = "argreduce max" if kind == "argmax" else f"reduce {kind}"
        result = "i64" if kind in ("argmax", "count_nonzero") else "f32"
        self.results.append(result)
        return self.add(
            f"red.{op} {value} axis = {list(self.axes)} {clauses}"
            f" : {self.whole} -> {tensor(self.kept, result)}"
        )

    def finish(self, *values):
        arguments = ", ".join(f"{name}: {tensor(*each)}" for name, each in self.arguments.items())
        types = ", ".join(tensor(self.kept, each) for each in self.results)
        self.text = (
            f"({arguments}) -> ({types}) attributes {{llvm.emit_c_interface}} {{\n"
            + "\n".join([*self.lines, f"return {', '.join(values)} : {types}\n}}\n"])
        )
        return self


def siblings(rng, shape, axes):
    graph = Graph(shape, axes)
    kinds = ["var", "logsumexp", *rng.choice(KINDS, 2)]
    clauses = [pick(rng, ["", "", "nan = ignore"]) for _ in kinds]
    return graph.finish(*(graph.reduce(k, "%x", c) for k, c in zip(kinds, clauses, strict=True)))


def transposed_beside_a_position(rng, shape, axes):
    graph = Graph(shape, axes)
    x = graph.transposed([2, 1, 0] if axes == (0, 2) else [0, 2, 1])
    return graph.finish(graph.reduce("sum", x), graph.reduce("argmax", x))


def widened_exponentials(rng, shape, axes):
    graph = Graph(shape, axes, "f16")
    wide = graph.add(f"arith.extf %x : {tensor(shape, 'f16')} to {graph.whole}")
    total = graph.reduce("sum", graph.add(f"math.exp {wide} : {graph.whole}"))
    return graph.finish(graph.add(f"math.log {total} : {tensor(graph.kept, 'f32')}"))


def weighted(rng, shape, axes):
    """The weights have one kept axis, or the only reduced one."""
    graph = Graph(shape, axes)
    along = pick(rng, [axis for axis in range(3) if axis not in axes or len(axes) == 1])
    product = graph.add(f"arith.mulf {graph.broadcast(shape, along)}, %x : {graph.whole}")
    return graph.finish(graph.reduce(pick(rng, ["sum", "var"]), product))


def beside_a_masked_maximum(rng, shape, axes):
    graph = Graph(shape, axes)
    masked = graph.add(f"arith.addf %x, {graph.broadcast(shape, axes[0])} : {graph.whole}")
    return graph.finish(graph.reduce("sum", "%x"), graph.reduce("max", masked))


def with_a_bias(rng, shape, axes):
    graph = Graph(shape, axes)
    total, kept = graph.reduce("mean", "%x"), graph.kept
    bias = graph.broadcast(kept, 0) if len(kept) > 1 else graph.argument(kept)
    return graph.finish(graph.add(f"arith.addf {total}, {bias} : {tensor(kept, 'f32')}"))


@pytest.mark.sampled
@pytest.mark.parametrize(
    "pipeline", ["--red-to-cpu=", "--red-to-nvvm=emulate "], ids=["cpu", "gpu"]
)
@pytest.mark.parametrize(
    "write",
    [
        siblings,
        transposed_beside_a_position,
        widened_exponentials,
        weighted,
        beside_a_masked_maximum,
        with_a_bias,
    ],
)
def test_fusion_changes_no_bit(compiler, rng, share, pipeline, write):
    graphs = [write(rng, *layout) for layout in share(LAYOUTS, one_in=2)]
    source = "".join(f"func.func @f{i}{graph.text}" for i, graph in enumerate(graphs))
    if write not in (transposed_beside_a_position, beside_a_masked_maximum):
        fused = compiler.toolchain.optimize(source, ["--red-fuse"])
        assert fused.count("red.generic") == len(graphs)
    libraries = [compiler.module(source, [f"{pipeline}fuse={each}"]) for each in ("true", "false")]
    for number, graph in enumerate(graphs):
        inputs = [
            rng.normal(size=shape).astype(f"float{dtype[1:]}")
            for shape, dtype in graph.arguments.values()
        ]
        results = [(each, len(graph.kept)) for each in graph.results]
        fused, apart = (
            each.with_results(f"f{number}", results).call(*inputs) for each in libraries
        )
        for found, expected in zip(fused, apart, strict=True):
            np.testing.assert_array_equal(found, expected, err_msg=graph.text)
