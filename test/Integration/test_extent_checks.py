"""Extents that must fit each other and do not are an error that names both."""

import numpy as np
import pytest

import red

V, M = "tensor<?xf32>", "tensor<?x?xf32>"
# Each is the type of %y, its ops on %a and %b, their extents that fit, and some that do not.
CASES = {
    "fused product": (
        "tensor<f32>",
        f"%p = arith.mulf %a, %b : {V}\n%y = red.reduce sum %p : {V} -> Y",
        [(5,), (5,)], [(1 << 26,), (2,)], "67108864 and 2",
    ),
    "start values": (
        V,
        f"%y = linalg.reduce {{ arith.addf }} ins(%a : {M}) outs(%b : Y) dimensions = [1]",
        [(4, 3), (4,)], [(4, 3), (2,)], "4 and 2",
    ),
    "matmul": (
        M,
        "%y = linalg.matmul ins(%a, %b : Y, Y) outs(%a : Y) -> Y",
        [(2, 3), (3, 3)], [(2, 3), (4, 3)], "3 and 4",
    ),
    "window": (
        V,
        "%y = linalg.conv_1d ins(%a, %b : Y, Y) outs(%b : Y) -> Y",
        [(5,), (3,)], [(4,), (3,)], "4 and 4",
    ),
    "cast": (
        "tensor<4xf32>",
        f"%y = tensor.cast %a : {V} to Y",
        [(4,), (1,)], [(3,), (1,)], "4 and 3",
    ),
    "slice": (
        "tensor<f32>",
        f"%s = tensor.extract_slice %a[1] [4] [2] : {V} to tensor<4xf32>\n"
        "%y = red.reduce max %s : tensor<4xf32> -> Y",
        [(8,), (1,)], [(7,), (1,)], "7 and 7",
    ),
    "insertion": (
        V,
        "%y = tensor.insert_slice %b into %a[0] [%n] [1] : Y into Y",
        [(3,), (3,)], [(3,), (2,)], "3 and 2",
    ),
    "expansion": (
        "tensor<?x2xf32>",
        f"%y = tensor.expand_shape %b [[0, 1]] output_shape [%n, 2] : {V} into Y",
        [(3,), (6,)], [(3,), (5,)], "5 and 6",
    ),
    "concat": (
        M,
        "%y = tensor.concat dim(0) %a, %b : (Y, Y) -> Y",
        [(2, 3), (1, 3)], [(2, 3), (1, 2)], "3 and 2",
    ),
    "pad": (
        V,
        "%three = arith.constant 3 : index %high = arith.subi %three, %n : index\n"
        "%y = tensor.pad %a low[1] high[%high] {\n^bb0(%i: index):\n"
        "%nothing = arith.constant 0.0 : f32\ntensor.yield %nothing : f32\n} : Y to Y",
        [(2,), (2,)], [(5,), (5,)], "1 and -2",
    ),
    "unpack": (
        V,
        f"%p = tensor.cast %a : {M} to tensor<?x8xf32>\n%y = linalg.unpack %p"
        " inner_dims_pos = [0] inner_tiles = [8] into %b : tensor<?x8xf32> -> Y",
        [(2, 8), (13,)], [(2, 8), (17,)], "3 and 2",
    ),
    "gradient": (
        M,
        f"%y = red.reduce_grad sum %a, %b axis = 1 : Y, {V} -> Y",
        [(2, 3), (2,)], [(2, 3), (1,)], "2 and 1",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_extents_are_checked(name):
    result, ops, right, wrong, numbers = CASES[name]
    a, b = (V if len(shape) == 1 else M for shape in right)
    source = f"""
    func.func @f(%a: {a}, %b: {b}) -> Y {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a, %c0 : {a}
      {ops}
      return %y : Y
    }}""".replace("Y", result)
    function = red.compile(source).f
    assert np.isfinite(function(*(np.ones(shape, np.float32) for shape in right))).all()
    with pytest.raises(ValueError, match=f" in line [5-6], found {numbers}$"):
        function(*(np.zeros(shape, np.float32) for shape in wrong))


def test_nothing_is_written_before_the_error():
    function = red.compile(f"""
    func.func @f(%m: memref<?xf32>, %a: {V}, %b: {V}) -> {V} {{
      %one = arith.constant 1.0 : f32
      linalg.fill ins(%one : f32) outs(%m : memref<?xf32>)
      %y = arith.addf %a, %b : {V}
      return %y : {V}
    }}""").f
    written = np.zeros(3, np.float32)
    with pytest.raises(ValueError, match="2 and 3"):
        function(written, np.zeros(2, np.float32), np.zeros(3, np.float32))
    assert not written.any()


def test_a_choice_between_memrefs_needs_no_equal_extents():
    function = red.compile("""
    func.func @f(%first: i1, %a: memref<?xf32>, %b: memref<?xf32>) {
      %one = arith.constant 1.0 : f32
      %m = arith.select %first, %a, %b : memref<?xf32>
      linalg.fill ins(%one : f32) outs(%m : memref<?xf32>)
      return
    }""").f
    a, b = np.zeros(2, np.float32), np.zeros(3, np.float32)
    function(False, a, b)
    assert (a.tolist(), b.tolist()) == ([0, 0], [1, 1, 1])
