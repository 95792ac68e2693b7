"""A function, and maybe a second one that calls it, with the arguments to run it on."""

import numpy as np

from generate import pick
from programs import control, structured, views
from programs.body import Body, names, types

STEPS = [*structured.STEPS, *views.STEPS, *control.STEPS]


class Program:
    def __init__(self, number):
        rng = np.random.default_rng(number)
        self.name = f"program_{number}"
        self.element = pick(rng, ["i32", "i32", "i8", "i64", "f64"])
        self._body = body = Body(rng, self.element, pick(rng, [0, 0, 0, 0.15, 0.5]), STEPS)
        while len(body.scope) < 2:
            body.take_steps(2 + body.below(8))
        self.results = [body.scope[-1], *(body.recent(body.scope) for _ in range(body.below(4)))]
        self.has_caller = body.chance(0.2)
        # The arguments that it writes, by number.
        self.written = body.written

    def arguments(self):
        """New arrays, with the strides of those that were drawn."""

        def copy(array):
            if array.flags.c_contiguous:
                return array.copy()
            return np.ndarray(array.shape, array.dtype, array.base.copy(), strides=array.strides)

        return [copy(array) for _, array in self._body.arguments]

    def text(self, for_upstream=False):
        declarations = [each for each, _ in self._body.arguments]
        signature = f"({', '.join(declarations)}) -> ({types(self.results)})"
        public = f"func.func @{self.name}{signature} attributes {{llvm.emit_c_interface}} {{"
        lines = [each[for_upstream] for each in self._body.lines if each[for_upstream]]
        lines.append(f"return {names(self.results)} : {types(self.results)}\n}}\n")
        if for_upstream or not self.has_caller:
            return "\n".join([public, *lines])
        operands, operand_types = zip(
            *(each.partition(" {")[0].split(": ", 1) for each in declarations), strict=True
        )
        results = ", ".join(f"%r{i}" for i in range(len(self.results)))
        return "\n".join(
            [
                f"func.func private @{self.name}_callee{signature} {{",
                *lines,
                public,
                f"{results} = call @{self.name}_callee({', '.join(operands)})"
                f" : ({', '.join(operand_types)}) -> ({types(self.results)})",
                f"return {results} : {types(self.results)}\n}}\n",
            ]
        )
