"""Completes the docstrings of the public functions, which share most of their parameters."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What a parameter of that name means in the package `red`, unless its function says otherwise.
PARAMETERS = {
    "x": "An array of any library, a list or a number. The result is in the same library.",
    "axis": "The axis to reduce, a sequence of them, or None for all.",
    "keepdims": "Whether each reduced axis stays in the result, with an extent of 1.",
    "dtype": "The element type of the result.",
    "out": "An array to write the result to, and to return. The result is cast to its type.",
    "where": "Bools that broadcast to x. Only the elements where they are true count.",
    "initial": "A number that counts as one more element of each slice.",
    "ddof": "The divisor is the number of elements less this.",
    "correction": "Another name for ddof.",
    "tie": 'Which of equal elements wins: the "first" or the "last".',
    "scale": "Marks x as quantized: a stored integer q stands for (q - zero_point) * scale. The "
    "result is quantized too, unless dtype is a float.",
    "zero_point": "The stored integer that stands for 0. By default it is 0.",
    "out_scale": "The scale of a quantized result. By default it is that of x.",
    "out_zero_point": "The zero point of a quantized result. By default it is that of x.",
    "target": 'Where to compute: "cpu", "cuda", "opencl", or "emulator", which runs the CUDA '
    "kernels on the CPU. By default, where the first array is.",
}


def describe_parameters(meanings: Mapping[str, str]) -> Callable[[_Function], _Function]:
    """A decorator that lists a function's parameters in its docstring, before the example."""

    def complete(function: _Function) -> _Function:
        # Python drops docstrings under `-OO`.
        if function.__doc__:
            code = function.__code__
            has_options = bool(code.co_flags & inspect.CO_VARKEYWORDS)
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + has_options]
            summary, _, example = function.__doc__.partition("Example:")
            # Python 3.13 and later remove the indentation of a docstring, and earlier ones do not.
            indent = summary.rpartition("\n")[2]
            lines = "".join(_format(name, meanings[name], indent + "    ") for name in names)
            function.__doc__ = f"{summary}Args:\n{lines}\n{indent}Example:{example}"
        return function

    return complete


@functools.cache
def _format(name: str, meaning: str, indent: str) -> str:
    return (
        textwrap.fill(f"{indent}{name}: {meaning}", 100, subsequent_indent=indent + " " * 4) + "\n"
    )
