"""The conversions of 8-bit floats, and positions of the type `index`."""

import numpy as np
import pytest

import oracle
import pipelines
from guarded import guarded
from red_harness import DTYPES

EXPORTED = "attributes {llvm.emit_c_interface}"


@pytest.mark.sampled
@pytest.mark.parametrize("passes", [*pipelines.DEVICES, pipelines.SSE2])
@pytest.mark.parametrize("dtype", oracle.FLOAT8S)
def test_conversions_match_ml_dtypes(compiler, dtype, passes):
    """Once as the prologue or epilogue of a kernel, and once as an op of its own."""
    narrow, wide = f"tensor<?x1x{dtype}>", "tensor<?x1xf32>"
    source = f"""
    func.func @widen(%x: {narrow}) -> ({wide}, {wide}) {EXPORTED} {{
      %y = red.reduce max %x axis = 1 keepdim : {narrow} -> {wide}
      %z = arith.extf %x : {narrow} to {wide}
      return %y, %z : {wide}, {wide}
    }}
    func.func @narrow(%x: {wide}) -> ({narrow}, {narrow}) {EXPORTED} {{
      %y = red.reduce sum %x axis = 1 keepdim : {wide} -> {narrow}
      %z = arith.truncf %x : {wide} to {narrow}
      return %y, %z : {narrow}, {narrow}
    }}"""
    library = compiler.module(source, passes)
    every = np.arange(256, dtype=np.uint8).view(DTYPES[dtype]).reshape(-1, 1)
    for found in library.with_results("widen", [("f32", 2)] * 2).call(guarded(every)):
        assert oracle.same(found, every.astype(np.float32)).all()

    # The halves hold each tie, and their neighbours fall on either side of it.
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    with np.errstate(all="ignore"):
        x = np.concatenate(
            [halves, np.nextafter(halves, 0), np.nextafter(halves, np.inf), halves * 8]
        )
        expected = x.astype(DTYPES[dtype])
    for found in library.with_results("narrow", [(dtype, 2)] * 2).call(guarded(x[:, None])):
        assert oracle.same(found[:, 0], expected).all()


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "passes",
    [
        *pipelines.BASIC,
        ("--canonicalize", *pipelines.CPU),
        ("--convert-red-to-linalg", *pipelines.LOOPS),
    ],
)
@pytest.mark.parametrize("shape", ["37x3000", "?x?"])
def test_index_positions(compiler, rng, shape, passes):
    rows, columns = (f"tensor<{extent}xindex>" for extent in shape.split("x"))
    x = f"tensor<{shape}xf32>"
    source = f"""
    func.func @f(%x: {x}) -> ({rows}, {columns}, tensor<f32>, tensor<index>) {EXPORTED} {{
      %r = red.argreduce max %x axis = 1 : {x} -> {rows}
      %c = red.argreduce min %x axis = 0 : {x} -> {columns}
      %zero = arith.constant 0 : index
      %at = tensor.extract %r[%zero] : {rows}
      %top = tensor.extract %x[%zero, %at] : {x}
      %t = tensor.from_elements %top : tensor<f32>
      %constant = arith.constant dense<[1, 5, 2]> : tensor<3xi8>
      %k = red.argreduce max %constant : tensor<3xi8> -> tensor<index>
      return %r, %c, %t, %k : {rows}, {columns}, tensor<f32>, tensor<index>
    }}"""
    results = [("i64", 1), ("i64", 1), ("f32", 0), ("i64", 0)]
    x = rng.normal(size=(37, 3000)).astype(np.float32)
    found = compiler.module(source, passes).with_results("f", results).call(guarded(x))
    for result, expected in zip(found, [x.argmax(1), x.argmin(0), x[0].max(), 1], strict=True):
        np.testing.assert_array_equal(result, expected)
