"""Gathers as front ends write them, what may follow one, and NumPy's answers."""

from dataclasses import dataclass, field, replace

import numpy as np

from red_harness import DTYPES

TOO_LARGE = "index must be smaller than dim size"
NEGATIVE = "index must be larger or equal to 0"


@dataclass(frozen=True)
class Gather:
    """`table` has an entry for each axis. A small letter is a loop of the result. Capitals are
    the loops of a tensor of indices, so ("BK", "d") is `table[ids[b, k], d]`."""

    table: tuple[str, ...]
    loops: str
    extents: dict[str, int] = field(default_factory=dict)
    # The extent of each gathered axis.
    rows: int = 23
    # A kind that reduces the loop `along`, or "softmax", "scaled" or "" for a result of each point.
    then: str = ""
    along: str = ""
    element: str = "f32"
    index: str = "i64"
    is_dynamic: bool = False
    asserts: bool = False

    def but(self, **extents):
        return replace(self, extents=self.extents | extents)

    def shape(self, loops):
        return tuple(self.extents[loop] for loop in loops.lower())

    @property
    def index_loops(self):
        return [axis.lower() for axis in self.table if not axis.islower()]

    @property
    def table_shape(self):
        return tuple(self.extents[axis] if axis.islower() else self.rows for axis in self.table)

    @property
    def result_loops(self):
        return self.loops if self.then == "softmax" else self.loops.replace(self.along, "")

    @property
    def result_element(self):
        return "i64" if self.then == "argmax" else self.element

    def spell(self, shape, element):
        return f"tensor<{''.join('?x' if self.is_dynamic else f'{n}x' for n in shape)}{element}>"

    def _write_extents(self, table, ids):
        """Asks for the extent of each loop where a front end would."""
        for loop in self.loops:
            sources = [("%table", table, self.table)] + [
                (f"%ids{i}", ids[i], own) for i, own in enumerate(self.index_loops)
            ]
            name, type_, axes = next(each for each in sources if loop in each[2])
            yield f"%axis_{loop} = arith.constant {axes.index(loop)} : index"
            yield f"%{loop} = tensor.dim {name}, %axis_{loop} : {type_}"

    def _write_indices(self, table):
        numbers = iter(range(len(self.table)))
        for axis, entry in enumerate(self.table):
            if entry.islower():
                yield f"%at{axis} = linalg.index {self.loops.index(entry)} : index"
                continue
            yield f"%at{axis} = arith.index_cast %id{next(numbers)} : {self.index} to index"
            if self.asserts:
                yield f"""%c{axis} = arith.constant {axis} : index
    %zero{axis} = arith.constant 0 : index
    %n{axis} = tensor.dim %table, %c{axis} : {table}
    %below{axis} = arith.cmpi slt, %at{axis}, %n{axis} : index
    cf.assert %below{axis}, "{TOO_LARGE}"
    %above{axis} = arith.cmpi sge, %at{axis}, %zero{axis} : index
    cf.assert %above{axis}, "{NEGATIVE}" """

    def write_follower(self, gathered, result):
        """From %x to %y."""
        axis = self.loops.find(self.along)
        if self.then == "":
            return f"%y = tensor.cast %x : {gathered} to {result}"
        if self.then == "scaled":
            return f"%y = arith.addf %x, %x : {gathered}"
        others = {"argmax": "red.argreduce max", "softmax": "red.softmax"}
        op = others.get(self.then, f"red.reduce {self.then}")
        return f"%y = {op} %x axis = {axis} : {gathered} -> {result}"

    @property
    def types(self):
        """Of the gathered tensor and of the result."""
        return (
            self.spell(self.shape(self.loops), self.element),
            self.spell(self.shape(self.result_loops), self.result_element),
        )

    def function(self, name):
        table = self.spell(self.table_shape, self.element)
        ids = [self.spell(self.shape(own), self.index) for own in self.index_loops]
        gathered, result = self.types
        maps = ", ".join(
            f"affine_map<({', '.join(self.loops)}) -> ({', '.join(own)})>"
            for own in [*self.index_loops, self.loops]
        )
        numbers, newline = range(len(ids)), "\n    "
        sizes = ", ".join(f"%{loop}" for loop in self.loops if self.is_dynamic)
        indices = ", ".join(f"%at{axis}" for axis in range(len(self.table)))
        iterators = ", ".join('"parallel"' for _ in self.loops)
        return f"""
func.func @{name}(%table: {table}, {", ".join(f"%ids{i}: {ids[i]}" for i in numbers)}) -> {result}
    attributes {{llvm.emit_c_interface}} {{
  {newline.join(self._write_extents(table, ids))}
  %empty = tensor.empty({sizes}) : {gathered}
  %x = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
      ins({", ".join(f"%ids{i}" for i in numbers)} : {", ".join(ids)}) outs(%empty : {gathered}) {{
  ^bb0({"".join(f"%id{i}: {self.index}, " for i in numbers)}%out: {self.element}):
    {newline.join(self._write_indices(table))}
    %element = tensor.extract %table[{indices}] : {table}
    linalg.yield %element : {self.element}
  }} -> {gathered}
  {self.write_follower(gathered, result)}
  return %y : {result}
}}"""

    def follower_alone(self, name):
        gathered, result = self.types
        return f"""
func.func @{name}(%x: {gathered}) -> {result} attributes {{llvm.emit_c_interface}} {{
  {self.write_follower(gathered, result)}
  return %y : {result}
}}"""

    def draw(self, rng, is_wild=False):
        """A table of small integers, and indices. Wild ones are often out of range."""
        table = rng.integers(0, 2 if self.element == "i1" else 9, self.table_shape)
        dtype = DTYPES[self.index]
        choices = list(range(max(self.rows, 1)))
        if is_wild:
            choices += [-1, self.rows, np.iinfo(dtype).min, np.iinfo(dtype).max] * 3
        ids = [np.array(rng.choice(choices, self.shape(own)), dtype) for own in self.index_loops]
        return [table.astype(DTYPES[self.element]), *ids]

    def gather(self, table, *ids):
        """An index that is out of range reads the last element."""
        point = dict(zip(self.loops, np.indices(self.shape(self.loops)), strict=True))
        tensors, indices = iter(ids), []
        for axis in self.table:
            if axis.islower():
                indices.append(point[axis])
            else:
                own = next(tensors)[tuple(point[loop] for loop in axis.lower())].astype(np.int64)
                indices.append(np.where((own < 0) | (own >= self.rows), self.rows - 1, own))
        return table[tuple(indices)]

    def check(self, found, *arguments):
        x, axis = self.gather(*arguments).astype(np.float64), self.loops.find(self.along)
        if self.then == "softmax":
            expected = np.exp(x) / np.exp(x).sum(axis, keepdims=True)
        elif self.then == "l2":
            expected = np.sqrt((x * x).sum(axis))
        elif self.along:
            expected = getattr(np, self.then)(x, axis)
        else:
            expected = x + x if self.then == "scaled" else x
        assert found.shape == expected.shape, self
        if self.then in ("softmax", "l2", "var"):
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6, err_msg=str(self))
        else:
            np.testing.assert_array_equal(found, expected.astype(found.dtype), str(self))


_EXTENTS = {"b": 5, "k": 11, "d": 37}
EMBEDDING = Gather(("BK", "d"), "bkd", _EXTENTS)
BAG = replace(EMBEDDING, then="sum", along="k")
ROW_NORMS = replace(EMBEDDING, then="l2", along="d")
ALONG_ROWS = Gather(("b", "BD"), "bd", _EXTENTS)
LAYOUTS = [
    EMBEDDING,
    ALONG_ROWS,
    Gather(("D",), "d", _EXTENTS),
    # `index_select` of the last and of a middle axis.
    Gather(("b", "D"), "bd", _EXTENTS),
    Gather(("b", "K", "d"), "bkd", _EXTENTS),
    # Two tensors of indices; a table that is read down its columns; one pick from each row.
    Gather(("B", "K", "d"), "bkd", _EXTENTS),
    Gather(("d", "BK"), "bkd", _EXTENTS),
    Gather(("d", "D"), "d", _EXTENTS),
]
