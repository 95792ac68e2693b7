"""Writes programs that move data, and works out their results with NumPy as it goes."""

from dataclasses import dataclass

import numpy as np

from guarded import guarded
from red_harness import DTYPES


@dataclass
class Tensor:
    name: str
    values: np.ndarray
    element: str
    type: str


def _list(items):
    return ", ".join(map(str, items))


class Program:
    """One function. If it `is_dynamic`, the compiler knows no extent, offset or padding."""

    def __init__(self, rng, is_dynamic):
        self.rng, self.is_dynamic = rng, is_dynamic
        self.arguments = [Tensor("%unit", np.zeros(1, np.float32), "f32", "tensor<?xf32>")]
        self.lines = [
            "%c0 = arith.constant 0 : index",
            "%one = tensor.dim %unit, %c0 : tensor<?xf32>",
        ]
        self.results = []

    def _emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def _spell(self, shape, element):
        return f"tensor<{''.join('?x' if self.is_dynamic else f'{n}x' for n in shape)}{element}>"

    def _numbers(self, numbers):
        if not self.is_dynamic:
            return _list(numbers)
        constants = [self._emit(f"arith.constant {n} : index") for n in numbers]
        return _list(self._emit(f"arith.muli %one, {each} : index") for each in constants)

    def _make(self, values, element, text):
        """`text` is an op that lacks only the type of its result."""
        spelled = self._spell(values.shape, element)
        return Tensor(self._emit(f"{text} {spelled}"), values, element, spelled)

    def _scalar(self, number, element):
        return self._emit(f"arith.constant {number}{'.0' * ('f' in element)} : {element}")

    def _empty(self, shape, element):
        sizes = self._numbers(shape) if self.is_dynamic else ""
        return self._make(np.empty(shape), element, f"tensor.empty({sizes}) :")

    def _locate(self, window):
        """The offsets, sizes and steps of a tuple of slices."""
        sizes = [len(range(each.start, each.stop, each.step)) for each in window]
        offsets = self._numbers([each.start for each in window])
        return f"[{offsets}] [{self._numbers(sizes)}] [{_list(each.step for each in window)}]"

    def argument(self, shape, element="f32"):
        """Small integers, whose sums are exact in any order."""
        values = self.rng.integers(*((0, 2) if element == "i1" else (-15, 16)), shape)
        name, spelled = f"%a{len(self.arguments)}", self._spell(shape, element)
        self.arguments.append(Tensor(name, values.astype(DTYPES[element]), element, spelled))
        return self.arguments[-1]

    def fill(self, shape, element, number):
        empty, scalar = self._empty(shape, element), self._scalar(number, element)
        text = f"linalg.fill ins({scalar} : {element}) outs({empty.name} : {empty.type}) ->"
        return self._make(np.full(shape, number, DTYPES[element]), element, text)

    def transpose(self, x, order):
        values = x.values.transpose(order)
        # The same dynamic function then serves every shape.
        axes = [self._emit(f"arith.constant {axis} : index") for axis in order]
        sizes = [self._emit(f"tensor.dim {x.name}, {axis} : {x.type}") for axis in axes]
        empty = self._make(values, x.element, f"tensor.empty({_list(sizes * self.is_dynamic)}) :")
        name = self._emit(
            f"linalg.transpose ins({x.name} : {x.type}) outs({empty.name} : {empty.type})"
            f" permutation = [{_list(order)}]"
        )
        return Tensor(name, values, x.element, empty.type)

    def subtract(self, x, y):
        op = "subf" if "f" in x.element else "subi"
        return self._make(x.values - y.values, x.element, f"arith.{op} {x.name}, {y.name} :")

    def to_f32(self, x):
        op = {"f64": "truncf", "f16": "extf", "i1": "uitofp"}.get(x.element, "sitofp")
        return self._make(x.values.astype(np.float32), "f32", f"arith.{op} {x.name} : {x.type} to")

    def matmul(self, x, y):
        text = f"red.matmul {x.name}, {y.name} : {x.type}, {y.type} ->"
        return self._make(x.values @ y.values, x.element, text)

    def slice(self, x, window):
        text = f"tensor.extract_slice {x.name}{self._locate(window)} : {x.type} to"
        return self._make(x.values[window], x.element, text)

    def insert(self, x, whole, window):
        values = whole.values.copy()
        values[window] = x.values
        where = self._locate(window)
        text = f"tensor.insert_slice {x.name} into {whole.name}{where} : {x.type} into"
        return self._make(values, x.element, text)

    def flatten(self, x):
        text = f"tensor.collapse_shape {x.name} [[{_list(range(x.values.ndim))}]] : {x.type} into"
        return self._make(x.values.reshape(-1), x.element, text)

    def concat(self, pieces, axis):
        names, types = _list(x.name for x in pieces), _list(x.type for x in pieces)
        values = np.concatenate([x.values for x in pieces], axis)
        text = f"tensor.concat dim({axis}) {names} : ({types}) ->"
        return self._make(values, pieces[0].element, text)

    def pad(self, x, low, high, number=1):
        values = np.pad(x.values, list(zip(low, high, strict=True)), constant_values=number)
        indices = _list(f"%i{axis}: index" for axis in range(values.ndim))
        text = (
            f"tensor.pad {x.name} low[{self._numbers(low)}] high[{self._numbers(high)}] {{\n"
            f"^bb0({indices}):\ntensor.yield {self._scalar(number, x.element)} : {x.element}\n"
            f"}} : {x.type} to"
        )
        return self._make(values, x.element, text)

    def function(self, name):
        arguments = _list(f"{x.name}: {x.type}" for x in self.arguments)
        types = _list(x.type for x in self.results)
        return "\n".join(
            [
                f"func.func @{name}({arguments}) -> ({types})",
                "attributes {llvm.emit_c_interface} {",
                *self.lines,
                f"return {_list(x.name for x in self.results)} : {types}\n}}\n",
            ]
        )

    def check(self, call):
        """`call` takes the arguments, and gives a list of the results."""
        for at_end in (True, False):
            found = call(*(guarded(x.values, at_end) for x in self.arguments))
            for values, result in zip(found, self.results, strict=True):
                np.testing.assert_array_equal(
                    values, result.values, self.function("f"), strict=True
                )


def _draw_window(rng, shape):
    def draw(extent):
        start = int(rng.integers(0, extent // 3 + 1))
        stop = extent - int(rng.integers(0, extent // 3 + 1))
        return slice(start, stop, 2 if rng.random() < 0.15 else 1)

    return tuple(map(draw, shape))


def _draw_move(program, x):
    """Some op on `x`. Its other operands are made from `x`, so that buffers get shared."""
    rng, shape = program.rng, x.values.shape
    choice = rng.choice(["pad", "concat", "insert", "shift", "slice", "transpose", "subtract"])
    if choice == "pad":
        return program.pad(x, *rng.choice([0, 0, 1, 2, 5], (2, len(shape))).tolist())
    if choice == "transpose":
        return program.transpose(x, rng.permutation(len(shape)).tolist())
    other = program.subtract(program.argument(shape, x.element), x)
    if choice == "subtract":
        return other
    if choice == "concat":
        pieces = [x, other, program.fill(shape, x.element, 1)]
        chosen = [pieces[i] for i in rng.integers(0, 3, rng.integers(2, 4))]
        return program.concat(chosen, rng.integers(len(shape)))
    window = _draw_window(rng, shape)
    if choice == "slice":
        return program.slice(other, window)
    piece = program.slice(other if rng.random() < 0.7 else x, window)
    if choice == "insert":
        return program.insert(piece, program.fill(shape, x.element, 1), window)
    return program.insert(piece, x, tuple(slice(0, n, 1) for n in piece.values.shape))


def draw_program(rng, element, is_dynamic):
    """A chain of moves, some of whose tensors are used again later."""
    program = Program(rng, is_dynamic)
    shape = [*rng.integers(2, 12, rng.integers(1, 3)).tolist(), int(rng.choice([7, 14, 70, 300]))]
    tensors = [program.argument(shape, element)]
    for _ in range(4):
        tensors.append(_draw_move(program, tensors[-1]))
    earlier = tensors[rng.integers(1, 4)]
    program.results = [tensors[-1], program.flatten(earlier)][: rng.integers(1, 3)]
    return program
