"""Writes the ops that read a table at computed indices.

Each is a `linalg.generic` around a `tensor.extract`. The compiler fuses such a *gather* into the
kernel that uses it, which then reads the table in place.
"""

from collections.abc import Sequence

from red._dtypes import INT64, DType, to_mlir_type
from red._group_writers import to_signed
from red._traced import Traced
from red._writer import Axes, Tensor, Writer


def _emit(text: Writer, x: Tensor, dtype: DType, axes: Axes, body: Sequence[str]) -> Tensor:
    """An op on each element of `x`, which lies along the first of `axes`.

    `body` takes that element as `%in`, and defines `%found`.
    """
    return text.emit_generic(x, range(len(x.axes)), dtype, axes, " ".join(body), "%found")


def _extract(name: str, table: Tensor, row: str) -> list[str]:
    """Lines that read `table` at the `i64` called `row`, and at the last loops' counters."""
    indices = [f"{name}_row", *(f"%d{axis}" for axis in range(1, len(table.axes)))]
    return [
        f"{name}_row = arith.index_cast {row} : i64 to index",
        f"{name} = tensor.extract {table.name}[{', '.join(indices)}] : {table.type}",
    ]


def _count_rows(text: Writer, table: Tensor) -> str:
    """The first extent of `table`, as an `i64`."""
    size = table.axes[0].size
    return text.define(
        f"arith.index_cast {size} : index to i64" if size else "arith.constant 1 : i64"
    )


def take_rows(table: Traced, indices: Traced, clamps: bool) -> Traced:
    """`table[indices]`. An index that is out of range reads the last row.

    If it `clamps`, one that is too low reads the first row instead.
    """

    def write(text: Writer, whole: Tensor, own: Tensor) -> Tensor:
        if not whole.shape[0] and all(own.shape):
            raise IndexError("expected no index into an empty axis, found some")
        body = [
            f"%d{axis} = linalg.index {len(own.axes) + axis - 1} : index"
            for axis in range(1, len(whole.axes))
        ]
        # Widening in the body lets the kernel read the indices as they are.
        kind = to_mlir_type(own.dtype)
        index = "%in" if own.dtype == INT64 else "%wide"
        body += [f"%wide = arith.extsi %in : {kind} to i64"] * (index == "%wide")
        negative = "%clamped" if clamps else "%wrapped"
        body += [
            "%zero = arith.constant 0 : i64",
            f"%is_negative = arith.cmpi slt, {index}, %zero : i64",
            f"%wrapped = arith.addi {index}, {_count_rows(text, whole)} : i64",
            "%clamped = arith.maxsi %wrapped, %zero : i64",
            f"%row = arith.select %is_negative, {negative}, {index} : i64",
            *_extract("%found", whole, "%row"),
        ]
        return _emit(text, own, whole.dtype, own.axes + whole.axes[1:], body)

    operands = [table, to_signed(indices)]
    return table.graph.add(write, operands, table.dtype, indices.ndim + table.ndim - 1)


def search_edges(x: Traced, edges: Traced, depth: int) -> Traced:
    """For each element, the number of the last of the ascending `edges` that is not above it.

    It is 0 if there is none. Both have one type, and `depth` bits hold the number of any edge.
    """
    compare = {"i": "cmpi sle", "u": "cmpi ule", "b": "cmpi ule"}.get(x.dtype.kind, "cmpf ole")

    def write(text: Writer, whole: Tensor, table: Tensor) -> Tensor:
        one = text.define("arith.constant 1 : i64")
        last = text.define(f"arith.subi {_count_rows(text, table)}, {one} : i64")
        body, found = ["%start = arith.constant 0 : i64"], "%start"
        # Each step settles one bit of the answer, from the highest down.
        for bit in reversed(range(depth)):
            earlier, found = found, f"%found{bit or ''}"
            body += [
                f"%step{bit} = arith.constant {1 << bit} : i64",
                f"%sum{bit} = arith.addi {earlier}, %step{bit} : i64",
                f"%next{bit} = arith.minsi %sum{bit}, {last} : i64",
                *_extract(f"%edge{bit}", table, f"%next{bit}"),
                f"%fits{bit} = arith.{compare}, %edge{bit}, %in : {to_mlir_type(x.dtype)}",
                f"{found} = arith.select %fits{bit}, %next{bit}, {earlier} : i64",
            ]
        return _emit(text, whole, INT64, whole.axes, body)

    return x.graph.add(write, [x, edges], INT64, x.ndim)
