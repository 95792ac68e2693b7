"""What the dispatcher knows of an op.

An op is one function that writes its program, such as those of `red._op_writers`. `Op(write)` is
all that most of them need: `red._dispatch` then gives them the caches, the devices, `out` and a
place in `red.fuse`.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from red._arrays import flatten, is_number
from red._dtypes import DType, is_float
from red._flow import FindFlows, mix_all
from red._graph_writer import write_call
from red._jit import Call, Program, remember
from red._native import describe_call, pack_number
from red._recipe import Recipe
from red._traced import WEAK_TYPES
from red._tracing import refuse_traced

Options = tuple[Any, ...]

_ops: dict[str, "Op"] = {}
_bound_ops: dict[bytes | None, "BoundOp"] = {}


def read_numbers(dtype: DType, *others: Any) -> Sequence[Any]:
    """A Python float takes the float `dtype` of the first array. Other numbers take NumPy's."""
    for each in others:
        if type(each) in WEAK_TYPES:
            return [_read_number(dtype, y) if type(y) in WEAK_TYPES else y for y in others]
    return others


def _read_number(dtype: DType, number: Any) -> Any:
    takes_dtype = type(number) is float and is_float(dtype)
    return (pack_number(dtype, number) if takes_dtype else np.asarray(number))[()]


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    # Takes each operand as a `Traced` or None, and then the options. It gives a `Traced`, or a
    # tuple of them. Its text may depend on whether an extent is 0 or 1, but not on larger extents.
    write: Callable[..., Any]
    _: KW_ONLY
    # Makes what the caller gets out of a list of several results.
    pack: Callable[[list[Any]], Any] | None = None
    # Takes the type of the first operand and then the other operands, and gives those with a type
    # for each of Python's numbers and lists.
    read: Callable[..., Sequence[Any]] = read_numbers
    # For an op along one axis, the place of that axis among the options. None there flattens the
    # array. On a Dask array, an op without `split` or `resume` gets whole slices, and must keep
    # their shape.
    axis_place: int | None = None
    # For an op that has partial states. Takes the operands, the type of `out` and the options, and
    # gives the recipe of the states and the operands that it needs.
    split: Callable[..., tuple[Recipe, list[Any]]] | None = None
    # For a scan, whose first two options are its axis and `reverse`. Takes a `Resume`, the operands
    # of one chunk of a Dask array and the options, and gives its results and its carry.
    resume: Callable[..., tuple[list[Any], Any]] | None = None
    # Whether its first option is `Windows`. A task of Dask gets the elements under them.
    has_windows: bool = False
    # Gives the flow of each operand, by which `red.fuse` runs the op on the chunks of Dask arrays.
    flows: FindFlows = mix_all
    # Replaces `write` outside `red.fuse`. Takes what `split` does, and gives what `prepare` does.
    prepare_alone: Callable[..., tuple[Program, list[Any]]] | None = None
    # Takes the options, and gives the `Check` with which `red.fuse` finds wrong data.
    check: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        _ops[self.name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """The caches know an op by its address, so a worker of Dask must not make a second one."""
        return _get_op, (self.name,)

    @property
    def spans_chunks(self) -> bool:
        """Whether it takes a Dask array without first joining the chunks of each slice."""
        return bool(self.split or self.resume or self.has_windows)

    def flattens(self, options: Options) -> bool:
        return self.axis_place is not None and options[self.axis_place] is None

    def view(self, call: Call, operands: Sequence[Any], options: Options) -> tuple[Any, ...]:
        """The operands, with each array as a view of its memory on the device of `call`."""
        views = [flatten(call.x) if self.flattens(options) else call.x]
        for each in self.read(call.x.dtype, *operands[1:]):
            views.append(each if each is None or is_number(each) else call.view(each))
        return tuple(views)

    def bind(self, options: Options) -> "BoundOp":
        """Equal options give the same object, by which the caches of graphs then go."""
        key = describe_call(self, (), options, None, None)
        if key is None:
            key = describe_call(self, (), _freeze(options), None, None)
        if (bound := _bound_ops.get(key)) is None:
            bound = BoundOp(self, _freeze(options))
            if key:
                remember(key, bound, _bound_ops)
        return bound

    def prepare(
        self, views: Sequence[Any], out: DType | None, options: Options
    ) -> tuple[Program, list[Any]]:
        """The program for a call, and its argument for each operand that is not absent."""
        if self.prepare_alone:
            return self.prepare_alone(views, out, *options)
        return write_call(self.bind(options), views)


@dataclass(frozen=True, eq=False)
class BoundOp:
    op: Op
    options: Options

    def __call__(self, *operands: Any) -> Any:
        return self.op.write(*operands, *self.options)


def _get_op(name: str) -> Op:
    return _ops[name]


def _freeze(option: Any) -> Any:
    """Replaces lists and arrays, which the caller may change later, by tuples and numbers."""
    refuse_traced(option)
    if isinstance(option, Sequence) and not isinstance(option, str):
        return getattr(option, "_make", tuple)(map(_freeze, option))
    if isinstance(option, type | np.generic | int):
        return option
    if hasattr(option, "tolist"):
        return _freeze(option.tolist())
    return operator.index(option) if hasattr(option, "__index__") else option
