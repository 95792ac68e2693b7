"""Random graphs of views, elementwise ops and reductions, raised and fused, against NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest

import pipelines
from generate import pick
from guarded import guarded

BINARY = {"addi": np.add, "subi": np.subtract, "muli": np.multiply, "maxsi": np.maximum}
REDUCTIONS = {"sum": "addi", "max": "maxsi"}


@dataclass
class Node:
    name: str
    value: np.ndarray
    # Which extents the type hides.
    hidden: tuple

    @property
    def type(self):
        extents = ("?" if h else n for h, n in zip(self.hidden, self.value.shape, strict=True))
        return f"tensor<{''.join(f'{each}x' for each in extents)}i32>"


class Graph:
    """Wrapping `i32` arithmetic, so that every order gives the same."""

    def __init__(self, rng):
        self.rng, self.lines = rng, []
        shape = [pick(rng, [1, 2, 3, 3, 5, 17, 40]) for _ in range(rng.integers(1, 4))]
        hidden = tuple(rng.random() < 0.15 for _ in shape)
        self.inputs = [Node(f"%x{i}", rng.integers(-9, 9, shape, np.int32), hidden) for i in (0, 1)]
        self.nodes = list(self.inputs)
        steps = [self.binary] * 4 + [self.reduce, self.reduce, self.raised, self.position]
        steps += [self.transpose, self.broadcast, self.add_unit_axis, self.splat]
        for _ in range(rng.integers(4, 11)):
            pick(rng, steps)(self.nodes[-1] if rng.random() < 0.6 else pick(rng, self.nodes))
        self.results = [self.nodes[-1], *(pick(rng, self.nodes) for _ in range(rng.integers(3)))]

    def emit(self, op):
        self.lines.append(f"%v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}"

    def add(self, op, value, hidden):
        """`op` has {t} for the type of the result, and {init} for an empty tensor of it."""
        node = Node("", np.asarray(value, np.int32), tuple(hidden))
        extents = (n for h, n in zip(hidden, node.value.shape, strict=True) if h)
        sizes = ", ".join(self.emit(f"arith.constant {n} : index") for n in extents)
        init = self.emit(f"tensor.empty({sizes}) : {node.type}")
        node.name = self.emit(op.replace("{t}", node.type).replace("{init}", init))
        self.nodes.append(node)
        return node

    def binary(self, x):
        op = pick(self.rng, list(BINARY))
        y = pick(
            self.rng, [n for n in self.nodes if (n.type, n.value.shape) == (x.type, x.value.shape)]
        )
        text = f"arith.{op} {x.name}, {y.name} : {{t}}"
        if self.rng.random() < 0.5:
            operands = f"ins({x.name}, {y.name} : {{t}}, {{t}}) outs({{init}} : {{t}})"
            text = f"linalg.map {{ arith.{op} }} {operands}"
        self.add(text, BINARY[op](x.value, y.value), x.hidden)

    def splat(self, x):
        three = self.emit("arith.constant 3 : i32")
        text = f"linalg.fill ins({three} : i32) outs({{init}} : {{t}}) -> {{t}}"
        self.add(text, np.full_like(x.value, 3), x.hidden)
        self.binary(x)

    def axes(self, x):
        # Few choices, so that siblings are common.
        return sorted({*pick(self.rng, [[0], [x.value.ndim - 1] * 2, range(x.value.ndim)])})

    def reduce(self, x):
        if x.value.ndim:
            axes, kind, keep = (
                self.axes(x),
                pick(self.rng, list(REDUCTIONS)),
                self.rng.random() < 0.3,
            )
            value = BINARY[REDUCTIONS[kind]].reduce(x.value, tuple(axes), np.int32, keepdims=keep)
            hidden = [h and a not in axes for a, h in enumerate(x.hidden) if keep or a not in axes]
            clauses = f"axis = {axes} {'keepdim' * keep}"
            self.add(f"red.reduce {kind} {x.name} {clauses} : {x.type} -> {{t}}", value, hidden)

    def position(self, x):
        if x.value.ndim:
            text = f"red.argreduce max {x.name} axis = -1 : {x.type} -> {{t}}"
            self.add(text, x.value.argmax(-1), x.hidden[:-1])

    def raised(self, x):
        if x.value.ndim:
            axes, op = self.axes(x), pick(self.rng, list(REDUCTIONS.values()))
            value = np.asarray(BINARY[op].reduce(x.value, tuple(axes), np.int32))
            hidden = tuple(h for a, h in enumerate(x.hidden) if a not in axes)
            starts = [n for n in self.nodes if (n.hidden, n.value.shape) == (hidden, value.shape)]
            if not starts:
                one = self.emit("arith.constant 1 : i32")
                text = f"linalg.fill ins({one} : i32) outs({{init}} : {{t}}) -> {{t}}"
                starts = [self.add(text, np.ones_like(value), hidden)]
            start = pick(self.rng, starts)
            operands = f"ins({x.name} : {x.type}) outs({start.name} : {{t}}) dimensions = {axes}"
            self.add(
                f"linalg.reduce {{ arith.{op} }} {operands}", BINARY[op](value, start.value), hidden
            )

    def transpose(self, x):
        if x.value.ndim:
            order = self.rng.permutation(x.value.ndim).tolist()
            operands = f"ins({x.name} : {x.type}) outs({{init}} : {{t}}) permutation = {order}"
            self.add(
                f"linalg.transpose {operands}",
                x.value.transpose(order),
                [x.hidden[a] for a in order],
            )

    def broadcast(self, x):
        """To the shape of the inputs, if that is possible."""
        whole = self.inputs[0]
        for axis in range(whole.value.ndim):
            rest = [(*each[:axis], *each[axis + 1 :]) for each in (whole.value.shape, whole.hidden)]
            if rest == [x.value.shape, x.hidden]:
                operands = f"ins({x.name} : {x.type}) outs({{init}} : {{t}}) dimensions = [{axis}]"
                value = np.broadcast_to(np.expand_dims(x.value, axis), whole.value.shape)
                return self.binary(self.add(f"linalg.broadcast {operands}", value, whole.hidden))

    def add_unit_axis(self, x):
        if x.value.ndim and not any(x.hidden):
            groups = [[0, 1], *([axis + 1] for axis in range(1, x.value.ndim))]
            shape = f"{groups} output_shape {[1, *x.value.shape]}"
            text = f"tensor.expand_shape {x.name} {shape} : {x.type} into {{t}}"
            self.add(text, x.value[None], (False, *x.hidden))

    def function(self, name):
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.inputs)
        types = ", ".join(each.type for each in self.results)
        head = (
            f"func.func @{name}({arguments}) -> ({types}) attributes {{llvm.emit_c_interface}} {{"
        )
        last = f"return {', '.join(each.name for each in self.results)} : {types}"
        return "\n".join([head, *self.lines, last, "}\n"])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("passes", "count"), [(pipelines.CPU, 50), (pipelines.GPU, 8)], ids=["cpu", "gpu"]
)
def test_random_graphs(compiler, share, seed, passes, count):
    rng = np.random.default_rng([seed, count])
    graphs = share((Graph(rng) for _ in range(count)), one_in=3)
    library = compiler.module("".join(g.function(f"f{n}") for n, g in enumerate(graphs)), passes)
    for n, graph in enumerate(graphs):
        kernel = library.with_results(f"f{n}", [("i32", each.value.ndim) for each in graph.results])
        found = kernel.call(*(guarded(each.value) for each in graph.inputs))
        for result, expected in zip(found, graph.results, strict=True):
            np.testing.assert_array_equal(result, expected.value, graph.function("f"), strict=True)
