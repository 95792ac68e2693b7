"""Writes the text of an MLIR function on tensors, one op at a time."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from red._dtypes import BOOL, FLOAT32, INT64, DType, is_float, to_mlir_type


class Axis(NamedTuple):
    """One axis of a tensor. `size` is the SSA value of its extent, or None if its type has a 1."""

    size: str | None
    # The extent in the call at hand. Only checks and result shapes use it, so the text serves calls
    # with other extents too.
    extent: int


UNIT_AXIS = Axis(None, 1)
Axes = tuple[Axis, ...]


def _to_type(dtype: DType, axes: Axes) -> str:
    return f"tensor<{''.join('?x' if axis.size else '1x' for axis in axes)}{to_mlir_type(dtype)}>"


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: DType
    axes: Axes

    @property
    def type(self) -> str:
        return _to_type(self.dtype, self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.extent for axis in self.axes)


def spell_operands(tensors: Sequence[Tensor], clauses: str = "", index: str | None = None) -> str:
    """Such as "%a, %b : tensor<f32>, tensor<i1>", with `clauses` before the colon.

    `index` names a last operand of the type `index`.
    """
    names, types = ", ".join(x.name for x in tensors), ", ".join(x.type for x in tensors)
    if index:
        names, types = f"{names}, {index}", f"{types}, index"
    return f"{names} {clauses} : {types}" if clauses else f"{names} : {types}"


class Writer:
    def __init__(self) -> None:
        self._parameters: list[str] = []
        self._lines: list[str] = []

    def define(self, op: str) -> str:
        """Adds the text of one op, and gives the name of its result."""
        name = f"%{len(self._lines)}"
        self._lines.append(f"  {name} = {op}")
        return name

    def emit(self, op: str, dtype: DType, axes: Axes) -> Tensor:
        """Adds an op that gives a tensor. `op` is its text up to the type of the result."""
        return Tensor(self.define(f"{op} {_to_type(dtype, axes)}"), dtype, axes)

    def define_several(self, op: str, results: Sequence[tuple[DType, Axes]]) -> list[Tensor]:
        """Adds the text of an op that gives several tensors."""
        name = f"%{len(self._lines)}"
        self._lines.append(f"  {name}:{len(results)} = {op}")
        return [Tensor(f"{name}#{number}", *each) for number, each in enumerate(results)]

    def emit_op(
        self,
        op: str,
        operands: Sequence[Tensor],
        clauses: str,
        *results: tuple[DType, Axes],
        region: str = "",
        index: str | None = None,
    ) -> list[Tensor]:
        """Adds an op of `red`, such as "reduce sum", and gives its results."""
        given = ", ".join(_to_type(*each) for each in results)
        spelled = f"red.{op} {spell_operands(operands, clauses, index)} -> {given}{region}"
        return self.define_several(spelled, results)

    def make_axis(self, extent: int) -> Axis:
        """An axis whose extent is the same in every call."""
        if extent == 1:
            return UNIT_AXIS
        return Axis(self.define(f"arith.constant {extent} : index"), extent)

    def join(self, axes: Sequence[Axis]) -> Axis:
        """One axis with as many places as `axes` have together."""
        if not (sizes := [each.size for each in axes if each.size]):
            return UNIT_AXIS
        size = functools.reduce(lambda a, b: self.define(f"arith.muli {a}, {b} : index"), sizes)
        return Axis(size, math.prod(each.extent for each in axes))

    def flatten(self, x: Tensor, kept: int = 0) -> Tensor:
        """Joins all axes of `x` into one, but for the first `kept`."""
        if len(x.axes) == kept:
            return self.broadcast(x, (*x.axes, UNIT_AXIS), range(kept))
        if len(x.axes) == kept + 1:
            return x
        axis = self.join(x.axes[kept:])
        groups = [*([number] for number in range(kept)), list(range(kept, len(x.axes)))]
        op = f"tensor.collapse_shape {x.name} {groups} : {x.type} into"
        return self.emit(op, x.dtype, (*x.axes[:kept], axis))

    def drop_unused(self, results: Sequence[Tensor]) -> None:
        """Keeps only the ops that `results` depend on. Nothing but `finish` may follow."""
        needed = {each.name.partition("#")[0] for each in results}
        kept = []
        for line in reversed(self._lines):
            name, *operands = re.findall(r"%\d+", line)
            if name in needed:
                needed.update(operands)
                kept.append(line)
        self._lines = kept[::-1]

    def _add_parameter(self, kind: str) -> str:
        name = f"%x{len(self._parameters)}"
        self._parameters.append(f"{name}: {kind}")
        return name

    def take_scalar(self, dtype: DType, axes: Axes = ()) -> Tensor:
        return self._splat(self._add_parameter(to_mlir_type(dtype)), dtype, axes)

    def take_tensor(self, dtype: DType, shape: Sequence[int], states_ones: bool = False) -> Tensor:
        """Adds an argument. With `states_ones` its type has its extents of 1, which broadcast."""
        axes = tuple(UNIT_AXIS if states_ones and n == 1 else Axis("?", n) for n in shape)
        x = Tensor(self._add_parameter(_to_type(dtype, axes)), dtype, axes)
        return replace(x, axes=tuple(self.read_axis(x, number) for number in range(len(axes))))

    def read_axis(self, x: Tensor, number: int) -> Axis:
        """Axis `number` of `x`, with its size asked of `x` itself."""
        if not x.axes[number].size:
            return UNIT_AXIS
        index = self.define(f"arith.constant {number} : index")
        return Axis(self.define(f"tensor.dim {x.name}, {index} : {x.type}"), x.shape[number])

    def read_new_axes(self, results: Sequence[Tensor], numbers: Sequence[int]) -> list[Tensor]:
        """The `results` of an op that decides their extents along the axes `numbers`."""
        axes = list(results[0].axes)
        for number in numbers:
            is_unit = axes[number].extent == 1
            axes[number] = UNIT_AXIS if is_unit else self.read_axis(results[0], number)
        if any(axes[number] is UNIT_AXIS for number in numbers):
            # An extent of 1 may have to broadcast, for which the type must state it.
            return [
                self.emit(f"tensor.cast {y.name} : {y.type} to", y.dtype, (*axes,)) for y in results
            ]
        return [replace(each, axes=tuple(axes)) for each in results]

    def finish(self, results: Sequence[Tensor]) -> str:
        types = ", ".join(each.type for each in results)
        return "\n".join(
            [
                f"func.func @f({', '.join(self._parameters)}) -> ({types}) {{",
                *self._lines,
                f"  return {', '.join(each.name for each in results)} : {types}",
                "}",
            ]
        )

    def apply(self, op: str, *operands: Tensor) -> Tensor:
        """Adds an elementwise op, such as "math.exp". A name with no dialect is of `arith`."""
        names, last = ", ".join(each.name for each in operands), operands[-1]
        mask = f"{operands[0].type}, " if op == "select" else ""
        name = self.define(f"{'' if '.' in op else 'arith.'}{op} {names} : {mask}{last.type}")
        return Tensor(name, BOOL if op.startswith("cmp") else last.dtype, last.axes)

    def _splat(self, scalar: str, dtype: DType, axes: Axes) -> Tensor:
        sizes = ", ".join(axis.size for axis in axes if axis.size)
        return self.emit(f"tensor.splat {scalar}{f'[{sizes}]' * bool(sizes)} :", dtype, axes)

    def fill(self, number: object, dtype: DType, axes: Axes) -> Tensor:
        bits = int.from_bytes(np.array(number, dtype).tobytes(), "little")
        scalar = self.define(f"arith.constant {bits:#x} : {to_mlir_type(dtype)}")
        return self._splat(scalar, dtype, axes)

    def constant(self, number: float, like: Tensor) -> Tensor:
        return self.fill(number, like.dtype, like.axes)

    def bitcast(self, x: Tensor, dtype: DType) -> Tensor:
        return self.emit(f"arith.bitcast {x.name} : {x.type} to", dtype, x.axes)

    def is_safe_divisor(self, x: Tensor) -> bool:
        """Whether dividing integers by `x` is known not to trap."""
        return False

    def is_nan(self, x: Tensor) -> Tensor:
        return self.apply("cmpf uno,", x, x)

    def convert(self, x: Tensor, dtype: DType) -> Tensor:
        """Converts the elements of `x` to `dtype`, as NumPy's `astype` does."""
        if to_mlir_type(x.dtype) == to_mlir_type(dtype):
            return replace(x, dtype=dtype)
        if dtype == BOOL:
            differs = "cmpf une," if is_float(x.dtype) else "cmpi ne,"
            return self.apply(differs, x, self.constant(0, x))
        sign = "s" if x.dtype.kind == "i" else "u"
        widens = dtype.itemsize > x.dtype.itemsize or x.dtype == BOOL
        if is_float(x.dtype) and is_float(dtype):
            if dtype.itemsize == x.dtype.itemsize:
                return self.convert(self.convert(x, FLOAT32), dtype)
            op = "extf" if widens else "truncf"
        elif is_float(x.dtype):
            if dtype.itemsize < 8:
                return self.convert(self.convert(x, INT64), dtype)
            if dtype.kind == "u":
                # `fptoui` is undefined for negative numbers, and `fptosi` for those of 2**63 or
                # more. So each number takes the op that suits it.
                x = self.convert(x, x.dtype if x.dtype.itemsize > 2 else FLOAT32)
                unsigned = self.emit(f"arith.fptoui {x.name} : {x.type} to", dtype, x.axes)
                is_negative = self.apply("cmpf olt,", x, self.constant(0, x))
                return self.apply("select", is_negative, self.convert(x, INT64), unsigned)
            op = "fptosi"
        elif is_float(dtype):
            op = f"{sign}itofp"
        else:
            op = f"ext{sign}i" if widens else "trunci"
        return self.emit(f"arith.{op} {x.name} : {x.type} to", dtype, x.axes)

    def broadcast(self, x: Tensor, axes: Axes, places: Sequence[int] | None = None) -> Tensor:
        """`places` says which of `axes` each axis of `x` becomes; by default, the last ones."""
        if places is None:
            places = range(len(axes) - len(x.axes), len(axes))
        return x if _to_type(x.dtype, axes) == x.type else self._spread(x, axes, places)

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        """Axis n of the result is axis `order[n]` of `x`."""
        places = [order.index(axis) for axis in range(len(order))]
        return (
            self._spread(x, tuple(x.axes[axis] for axis in order), places) if len(order) > 1 else x
        )

    def _spread(self, x: Tensor, axes: Axes, places: Sequence[int]) -> Tensor:
        return self.emit_generic(x, places, x.dtype, axes)

    def emit_generic(
        self,
        x: Tensor,
        places: Sequence[int],
        dtype: DType,
        axes: Axes,
        body: str = "",
        result: str = "%in",
    ) -> Tensor:
        """Adds a `linalg.generic` with a loop for each of `axes`. Those of `x` lie at `places`.

        `body` takes the element of `x` as `%in`, and defines `result`.
        """
        kind = _to_type(dtype, axes)
        loops = ", ".join(f"d{number}" for number in range(len(axes)))
        read = ", ".join(
            f"d{place}" if axis.size else "0" for axis, place in zip(x.axes, places, strict=True)
        )
        maps = f"affine_map<({loops}) -> ({read})>, affine_map<({loops}) -> ({loops})>"
        iterators = ", ".join(['"parallel"'] * len(axes))
        sizes = ", ".join(axis.size for axis in axes if axis.size)
        empty = self.define(f"tensor.empty({sizes}) : {kind}")
        taken, given = to_mlir_type(x.dtype), to_mlir_type(dtype)
        lines = " ".join(filter(None, [body, f"linalg.yield {result} : {given}"]))
        return self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}} "
            f"ins({x.name} : {x.type}) outs({empty} : {kind}) "
            f"{{ ^bb0(%in: {taken}, %out: {given}): {lines} }} ->",
            dtype,
            axes,
        )
