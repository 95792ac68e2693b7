"""The text of a function under construction, and the tensors that are in scope."""

import contextlib
import itertools
from dataclasses import dataclass

import numpy as np

from generate import pick

EXTENTS = [1, 2, 2, 3, 3, 3, 4, 4, 6, 17]


@dataclass(frozen=True)
class Tensor:
    name: str
    # Its extents in the run, and which of them its type hides.
    shape: tuple
    hidden: tuple
    element: str

    @property
    def rank(self):
        return len(self.shape)

    @property
    def extents(self):
        return "".join(f"{'?' if h else n}x" for h, n in zip(self.hidden, self.shape, strict=True))

    @property
    def type(self):
        return f"tensor<{self.extents}{self.element}>"

    def named(self, name):
        return Tensor(name, self.shape, self.hidden, self.element)


def names(values):
    return ", ".join(each.name for each in values)


def types(values):
    return ", ".join(each.type for each in values)


def typed(values):
    return ", ".join(f"{each.name}: {each.type}" for each in values)


class Body:
    """All values are small whole numbers or wrap around, so every order gives the same."""

    def __init__(self, rng, element, hiding, steps):
        self.rng, self.element, self.hiding, self.steps = rng, element, hiding, steps
        self.is_float = element.startswith("f")
        # Each line as red gets it, and as upstream does.
        self.lines = []
        # The declaration and the array of each. `%probe` has one element.
        self.arguments = [("%probe: tensor<?xi8> {bufferization.writable = false}", np.int8([0]))]
        self.written = []
        self.scope = []
        self.depth = 0
        self.numbers = itertools.count()
        self.one = self.emit(f"tensor.dim %probe, {self.index(0)} : tensor<?xi8>")

    def chance(self, probability):
        return self.rng.random() < probability

    def below(self, end):
        return int(self.rng.integers(end))

    def fresh(self, sigil="%"):
        return f"{sigil}v{next(self.numbers)}"

    def line(self, text, for_upstream=None):
        self.lines.append((text, text if for_upstream is None else for_upstream))

    def emit(self, op):
        name = self.fresh()
        self.line(f"{name} = {op}")
        return name

    def index(self, number):
        return self.emit(f"arith.constant {number} : index")

    def size(self, number):
        """An index, which the compiler mostly cannot know."""
        known = self.index(number)
        return known if self.chance(0.2) else self.emit(f"arith.muli {known}, {self.one} : index")

    def scalar(self, number):
        return self.emit(
            f"arith.constant {float(number) if self.is_float else number} : {self.element}"
        )

    def from_index(self, index):
        if not self.is_float:
            return self.emit(f"arith.index_cast {index} : index to {self.element}")
        wide = self.emit(f"arith.index_cast {index} : index to i64")
        return self.emit(f"arith.sitofp {wide} : i64 to {self.element}")

    def condition(self):
        """Either way, known or not."""
        return self.emit(f"arith.cmpi ult, {self.size(self.below(2))}, {self.index(1)} : index")

    def describe(self, shape, hidden=None):
        if hidden is None:
            hidden = [self.chance(self.hiding) for _ in shape]
        return Tensor("", tuple(map(int, shape)), tuple(map(bool, hidden)), self.element)

    def add(self, op, model):
        self.scope.append(model.named(self.emit(op)))
        return self.scope[-1]

    def sizes(self, model):
        return ", ".join(self.size(n) for n, h in zip(model.shape, model.hidden, strict=True) if h)

    def empty(self, model):
        return model.named(self.emit(f"tensor.empty({self.sizes(model)}) : {model.type}"))

    def draw(self, shape):
        return self.rng.integers(-9, 10, shape).astype(
            self.element.replace("i", "int").replace("f", "float")
        )

    def argument(self, model):
        value = model.named(self.fresh())
        declaration = f"{value.name}: {value.type} {{bufferization.writable = false}}"
        self.arguments.append((declaration, self.draw(model.shape)))
        self.scope.append(value)
        return value

    def memref(self, model):
        """A new argument, dense or strided, and its type."""
        name, array, layout = self.fresh(), self.draw(model.shape), ""
        if model.rank and self.chance(0.5):
            array = self.draw([2 * n for n in model.shape[::-1]]).T[
                (slice(None, None, 2),) * model.rank
            ]
            layout = f", strided<[{', '.join('?' * model.rank)}], offset: ?>"
        memref = f"memref<{model.extents}{self.element}{layout}>"
        self.arguments.append((f"{name}: {memref}", array))
        return name, memref

    def fill(self, model, number):
        operands = f"ins({self.scalar(number)} : {self.element})"
        return self.add(
            f"linalg.fill {operands} outs({self.empty(model).name} : {model.type}) -> {model.type}",
            model,
        )

    def create(self, model):
        way = self.below(7)
        if way == 0:
            return self.fill(model, self.below(5))
        if way == 1:
            sizes = f"[{self.sizes(model)}]" if any(model.hidden) else ""
            return self.add(f"tensor.splat {self.scalar(2)}{sizes} : {model.type}", model)
        if way == 2 and 0 < np.prod(model.shape) < 50:
            static = self.describe(model.shape, [False] * model.rank)
            text = f"arith.constant dense<{self.draw(model.shape).tolist()}> : {static.type}"
            return self.cast(self.add(text, static), model)
        if way == 3:
            name, memref = self.memref(model)
            text = f"bufferization.to_tensor {name} restrict : {memref} to {model.type}"
            return self.add(text, model)
        return self.argument(model)

    def cast(self, x, model):
        if x.type == model.type:
            return x
        return self.add(f"tensor.cast {x.name} : {x.type} to {model.type}", model)

    def like(self, model):
        """A tensor of that type and shape, mostly one that exists."""
        fitting = [each for each in self.scope if each.shape == model.shape]
        if fitting and self.chance(0.85):
            return self.cast(self.recent(fitting), model)
        return self.create(model)

    def recent(self, values):
        return values[-1] if self.chance(0.5) else pick(self.rng, values)

    def any(self):
        if self.scope and self.chance(0.95):
            return self.recent(self.scope)
        extents = [0 if self.chance(0.02) else pick(self.rng, EXTENTS) for _ in range(3)]
        return self.create(self.describe(extents[: pick(self.rng, [1, 2, 2, 2, 3])]))

    def take_steps(self, count):
        for _ in range(count):
            x = self.any()
            # Without a limit, broadcasts and concatenations would grow in each step.
            if np.prod(x.shape) < 2000 and x.rank < 5:
                pick(self.rng, self.steps)(self, x)

    @contextlib.contextmanager
    def nested(self, *arguments):
        """A region or a block, whose values are out of scope after it."""
        outer = self.scope
        self.scope, self.depth = [*outer, *arguments], self.depth + 1
        yield
        self.scope, self.depth = outer, self.depth - 1
