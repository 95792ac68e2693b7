"""Contractions as `linalg.generic` ops, each with the result that NumPy gives for it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from examples.contraction_order import add_products
from guarded import guarded
from red_harness import DTYPES


@dataclass(frozen=True)
class Formula:
    """`body` makes %next of %a, %b and %total. `model` reduces axis 0 of the two inputs."""

    body: str
    model: Callable
    input: str = "f32"
    result: str = "f32"
    start: float = 0
    is_bit_exact: bool = True


def _add(product, kind="f", type="f32"):
    return f"%p = arith.mul{kind} {product} : {type}\n %next = arith.add{kind} %total, %p : {type}"


def _widen(op, narrow, wide):
    return "".join(f"%w{x} = arith.{op} %{x} : {narrow} to {wide}\n" for x in "ab")


def _add_halves(a, b):
    return add_products(a.astype(np.float32), b.astype(np.float32))


def _add_bytes(a, b):
    return (a.astype(np.int32) * b).sum(0, np.int32)


FORMULAS = {
    "f32": Formula(_add("%a, %b"), add_products),
    "f64": Formula(
        _add("%a, %b", type="f64"), lambda a, b: (a * b).sum(0), "f64", "f64", is_bit_exact=False
    ),
    "f16": Formula(_widen("extf", "f16", "f32") + _add("%wa, %wb"), _add_halves, "f16"),
    "bf16": Formula(_widen("extf", "bf16", "f32") + _add("%wa, %wb"), _add_halves, "bf16"),
    "i8": Formula(
        _widen("extsi", "i8", "i32") + _add("%wa, %wb", "i", "i32"),
        _add_bytes,
        "i8",
        "i32",
    ),
    "index": Formula(
        _widen("index_cast", "i8", "index")
        + """%product = arith.muli %wa, %wb : index
        %p = arith.index_cast %product : index to i32
        %next = arith.addi %total, %p : i32""",
        _add_bytes,
        "i8",
        "i32",
    ),
    "i1": Formula(
        "%p = arith.andi %a, %b : i1\n %next = arith.ori %total, %p : i1",
        lambda a, b: (a & b).any(0),
        "i1",
        "i1",
    ),
    "distance": Formula(
        "%d = arith.subf %a, %b : f32\n" + _add("%d, %d"), lambda a, b: add_products(a - b, a - b)
    ),
    "min-plus": Formula(
        "%p = arith.addf %a, %b : f32\n %next = arith.minimumf %total, %p : f32",
        lambda a, b: (a + b).min(0),
        start=1000,
    ),
}


@dataclass(frozen=True)
class Contraction:
    """`indices` are spelled as in "m, k; k, n -> m, n". The loops that the result lacks are summed.

    The loops run in the order of `extents`.
    """

    indices: str
    extents: dict
    formula: Formula = FORMULAS["f32"]
    is_dynamic: bool = False

    @property
    def operands(self):
        return [
            [index.strip() for index in operand.split(",") if index.strip()]
            for operand in re.split(";|->", self.indices)
        ]

    @property
    def shapes(self):
        last = {loop: extent - 1 for loop, extent in self.extents.items()}
        return [[eval(index, {}, last) + 1 for index in operand] for operand in self.operands]

    def function(self, name, constant=None):
        """The second input is the array `constant`, if there is one."""
        elements = self.formula.input, self.formula.input, self.formula.result
        a, b, y = (
            f"tensor<{''.join('?x' if self.is_dynamic else f'{n}x' for n in shape)}{element}>"
            for shape, element in zip(self.shapes, elements, strict=True)
        )
        loops = ", ".join(self.extents)
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(x)})>" for x in self.operands)
        kinds = ['"parallel"' if x in self.operands[2] else '"reduction"' for x in self.extents]
        second = "%given" if constant is None else "%constant"
        stored = ""
        if constant is not None:
            stored = f'%constant = arith.constant dense<"0x{constant.tobytes().hex()}"> : {b}'
        return f"""
func.func @{name}(%x: {a}, %given: {b}, %start: {y}) -> {y} attributes {{llvm.emit_c_interface}} {{
  {stored}
  %y = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{", ".join(kinds)}]}}
      ins(%x, {second} : {a}, {b}) outs(%start : {y}) {{
  ^bb0(%a: {elements[0]}, %b: {elements[1]}, %total: {elements[2]}):
    {self.formula.body}
    linalg.yield %next : {elements[2]}
  }} -> {y}
  return %y : {y}
}}"""

    def draw(self, rng):
        def draw_one(shape):
            dtype = DTYPES[self.formula.input]
            if self.formula.input == "i1":
                return rng.random(shape) < 0.1
            if self.formula.input == "i8":
                return rng.integers(-128, 128, shape, np.int8)
            return rng.standard_normal(shape).astype(dtype)

        start = np.full(self.shapes[2], self.formula.start, DTYPES[self.formula.result])
        return [*map(draw_one, self.shapes[:2]), start]

    def expect(self, a, b):
        kept = self.operands[2]
        order = [loop for loop in self.extents if loop not in kept] + kept
        grid = np.indices([self.extents[loop] for loop in order], sparse=True)
        point = dict(zip(order, grid, strict=True))
        whole = [self.extents[loop] for loop in order]

        def spread(array, indices):
            picked = array[tuple(eval(index, {}, point) for index in indices)]
            summed = math.prod(whole[: len(order) - len(kept)])
            return np.broadcast_to(picked, whole).reshape(summed, *self.shapes[2])

        return self.formula.model(spread(a, self.operands[0]), spread(b, self.operands[1]))

    def check(self, library, name, arrays):
        kernel = library.function(name, self.formula.result, len(self.shapes[2]))
        found, expected = kernel(*map(guarded, arrays)), self.expect(*arrays[:2])
        where = f"{self.indices} of {self.extents}"
        if self.formula.is_bit_exact:
            np.testing.assert_array_equal(found, expected, where)
        else:
            np.testing.assert_allclose(found, expected, 0, 1e-11, err_msg=where)

    def but(self, **extents):
        return replace(self, extents=self.extents | extents)


_MNK = {"m": 19, "n": 83, "k": 70}
_IMAGE = {"b": 2, "f": 20, "y": 5, "x": 19}
_WINDOW = {"i": 3, "j": 2}
LAYOUTS = {
    "matmul": Contraction("m, k; k, n -> m, n", _MNK),
    "linear": Contraction("m, k; n, k -> m, n", _MNK),
    "gram": Contraction("k, m; k, n -> m, n", _MNK),
    "transposed-result": Contraction("m, k; n, k -> n, m", _MNK),
    "batch": Contraction("b, m, k; b, n, k -> b, m, n", {"b": 3, **_MNK}),
    "shared-batch": Contraction("b, m, k; k, n -> m, b, n", {"b": 3, **_MNK}),
    "nchw": Contraction(
        "b, c, y + i, x + j; f, c, i, j -> b, f, y, x", {**_IMAGE, "c": 13, **_WINDOW}
    ),
    "nhwc-strided": Contraction(
        "b, y * 2 + i, x * 3 + j, c; i, j, c, f -> b, y, x, f", {**_IMAGE, **_WINDOW, "c": 13}
    ),
    "grouped-dilated": Contraction(
        "b, g, c, y + i * 2, x + j * 3; g, f, c, i, j -> b, g, f, y, x",
        {**_IMAGE, "g": 2, "f": 3, "c": 5, **_WINDOW},
    ),
    "depthwise-nchw": Contraction(
        "b, f, y * 2 + i, x * 2 + j; f, i, j -> b, f, y, x", {**_IMAGE, **_WINDOW}
    ),
    "depthwise-nhwc": Contraction(
        "b, y + i, x + j, f; i, j, f -> b, y, x, f", {**_IMAGE, **_WINDOW}
    ),
}


def check_all(compiler, passes, cases, rng):
    """Compiles `cases` as one module, and checks each."""
    library = compiler.module("".join(x.function(f"f{i}") for i, x in enumerate(cases)), passes)
    for i, case in enumerate(cases):
        case.check(library, f"f{i}", case.draw(rng))
