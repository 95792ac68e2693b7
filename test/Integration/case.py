"""A function under test, with a way to make its inputs and to judge its results."""

from collections.abc import Callable
from dataclasses import dataclass


def tensor(shape, element):
    """None is dynamic. A `u` type is the signless one."""
    element = element if element.startswith("!") else element.replace("u", "i")
    return "tensor<" + "".join(f"{'?' if n is None else n}x" for n in shape) + element + ">"


def hide(rng, shape, share):
    return tuple(None if rng.random() < share else extent for extent in shape)


@dataclass(frozen=True)
class Case:
    # From the parameters to the result types, and then the body.
    signature: str
    body: str
    # The dtype and rank of each.
    results: list[tuple[str, int]]
    make_inputs: Callable
    # Takes the inputs, and then the results.
    check: Callable

    def function(self, name):
        attributes = "attributes {llvm.emit_c_interface}"
        return f"func.func @{name}{self.signature} {attributes} {{\n{self.body}\n}}\n"


def run_cases(compiler, rng, cases, passes, trials=3):
    source = "".join(case.function(f"f{i}") for i, case in enumerate(cases))
    library = compiler.module(source, passes)
    for i, case in enumerate(cases):
        for _ in range(trials):
            inputs = case.make_inputs(rng)
            results = library.with_results(f"f{i}", case.results).call(*inputs)
            try:
                case.check(*inputs, *results)
            except AssertionError as error:
                shapes = [each.shape for each in inputs]
                raise AssertionError(f"{case.function('f')}on {shapes}") from error
