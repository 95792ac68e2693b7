"""Bodies of reducing linalg ops, as front ends write them, and functions around them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Idiom:
    """`body` has `%x`, its position `%i`, and `%a`, and `%p` if it has a `position`.

    It leaves `%a2` and `%p2`. T is the type of `%a`.
    """

    body: str
    dtype: str = "f32"
    position: str | None = None
    input: str | None = None
    # Positions come from a tensor, as StableHLO has them.
    has_iota: bool = False

    @property
    def outputs(self):
        return [self.dtype, *([self.position] if self.position else [])]

    def function(self, name, axis, used=None):
        """Takes x and the start values. Returns the outputs that `used` lists."""
        used = range(len(self.outputs)) if used is None else used
        source = self.input or self.dtype
        x, outs = f"tensor<?x?x{source}>", [f"tensor<?x{each}>" for each in self.outputs]
        starts = ", ".join(f"%s{n}" for n in range(len(outs)))
        whole, kept = "affine_map<(r, k) -> (k, r)>", "affine_map<(r, k) -> (k)>"
        if axis == 0:
            whole = "affine_map<(r, k) -> (r, k)>"
        prelude, inputs, maps, arguments = "", f"%in : {x}", [whole], f"%x: {source}"
        count = f"%n = linalg.index 0 : index\n%i = arith.index_cast %n : index to {self.position}"
        if self.has_iota:
            iota = f"tensor<?x?x{self.position}>"
            prelude = f"""
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %d0 = tensor.dim %in, %c0 : {x}
              %d1 = tensor.dim %in, %c1 : {x}
              %empty = tensor.empty(%d0, %d1) : {iota}
              %iota = linalg.generic {{indexing_maps = [{whole}],
                  iterator_types = ["parallel", "parallel"]}} outs(%empty : {iota}) {{
              ^bb0(%o: {self.position}):
                {count}
                linalg.yield %i : {self.position}
              }} -> {iota}"""
            inputs, maps = f"%in, %iota : {x}, {iota}", [whole, whole]
            arguments += f", %i: {self.position}"
        accumulators = ["%a", "%p"][: len(outs)]
        return f"""
func.func @{name}(%in: {x}, {", ".join(f"%s{n}: {t}" for n, t in enumerate(outs))})
    -> ({", ".join(outs[n] for n in used)}) attributes {{llvm.emit_c_interface}} {{ {prelude}
  %r:{len(outs)} = linalg.generic {{indexing_maps = [{", ".join(maps + [kept] * len(outs))}],
      iterator_types = ["reduction", "parallel"]}}
      ins({inputs}) outs({starts} : {", ".join(outs)}) {{
  ^bb0({arguments}, {", ".join(map(": ".join, zip(accumulators, self.outputs, strict=True)))}):
    {count if self.position and not self.has_iota else ""}
    {self.body.replace("T", self.dtype).replace("P", self.position or "")}
    linalg.yield {", ".join(each + "2" for each in accumulators)} : {", ".join(self.outputs)}
  }} -> ({", ".join(outs)})
  return {", ".join(f"%r#{n}" for n in used)} : {", ".join(outs[n] for n in used)}
}}
"""


def binary(op, dtype):
    return Idiom(f"%a2 = arith.{op} %x, %a : T", dtype)


def torch_mlir(extreme, compare, dtype="f32"):
    return Idiom(
        f"""%a2 = arith.{extreme} %x, %a : T
        %c = arith.{compare}, %x, %a : T
        %p2 = arith.select %c, %i, %p : P""",
        dtype,
        "i64",
    )


def selecting(condition, dtype="f32", position="i32"):
    follows = "%p2 = arith.select %c, %i, %p : P" if position else ""
    return Idiom(f"{condition}\n%a2 = arith.select %c, %x, %a : T\n{follows}", dtype, position)


def stablehlo(order, dtype="f32"):
    return Idiom(
        f"""%better = arith.cmpf {order}, %a, %x : T
        %nan = arith.cmpf une, %a, %a : T
        %stays = arith.ori %better, %nan : i1
        %equal = arith.cmpf oeq, %a, %x : T
        %earlier = arith.cmpi slt, %p, %i : P
        %tie = arith.andi %equal, %earlier : i1
        %keeps = arith.ori %stays, %tie : i1
        %a2 = arith.select %stays, %a, %x : T
        %p2 = arith.select %keeps, %p, %i : P""",
        dtype,
        "i32",
        has_iota=True,
    )


TOSA_PROPAGATE = """%u = arith.cmpf ugt, %x, %a : T
    %o = arith.cmpf ord, %a, %a : T
    %c = arith.andi %u, %o : i1"""

PLAIN = {
    **{f"{op}-f32": binary(op, "f32") for op in ("addf", "mulf", "maximumf", "minimumf")},
    **{f"{op}-i8": binary(op, "i8") for op in ("addi", "muli", "maxsi", "minui", "andi")},
    **{f"{op}-i32": binary(op, "i32") for op in ("minsi", "maxui", "ori", "xori")},
    **{f"{op}-i1": binary(op, "i1") for op in ("andi", "ori", "addi", "maxsi")},
    "maxnumf-f32": binary("maxnumf", "f32"),
    "minnumf-f64": binary("minnumf", "f64"),
    "addf-f16": binary("addf", "f16"),
    "maximumf-bf16": binary("maximumf", "bf16"),
    "widening-squares": Idiom(
        """%w = arith.extsi %x : i8 to T
        %s = arith.muli %w, %w : T
        %t = arith.addi %a, %s : T
        %a2 = arith.addi %w, %t : T""",
        "i32",
        input="i8",
    ),
    "select-first": selecting("%c = arith.cmpf ogt, %x, %a : T", position=None),
    "select-last-f16": selecting("%c = arith.cmpf ole, %x, %a : T", "f16", None),
    "tosa-max-ignore": Idiom(
        """%m = arith.maximumf %x, %a : T
        %nan = arith.cmpf uno, %x, %x : T
        %a2 = arith.select %nan, %a, %m : T"""
    ),
}

POSITIONS = {
    "torch-argmax": torch_mlir("maximumf", "cmpf ogt"),
    "torch-argmin-f16": torch_mlir("minimumf", "cmpf olt", "f16"),
    "torch-argmin-i32": torch_mlir("minsi", "cmpi slt", "i32"),
    "torch-argmax-u8": torch_mlir("maxui", "cmpi ugt", "i8"),
    "torch-argmax-u16": torch_mlir("maxui", "cmpi ugt", "i16"),
    "tosa-argmax": selecting(TOSA_PROPAGATE),
    "tosa-argmax-ignore": selecting("%c = arith.cmpf ogt, %x, %a : T"),
    "last-argmin": selecting("%c = arith.cmpf ole, %x, %a : T", "f64", "i64"),
    "argmax-i1": selecting("%c = arith.cmpi ugt, %x, %a : T", "i1"),
    "stablehlo-argmax": stablehlo("ogt"),
    "stablehlo-argmin-bf16": stablehlo("olt", "bf16"),
}
