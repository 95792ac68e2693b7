"""The caller frees each result, inputs stay unwritten, and nothing leaks.

The `compiler` fixture checks the heap, and a guarded input is read-only.
"""

import ctypes

import numpy as np
import pytest

import pipelines
from guarded import guarded

SOURCE = """
!v = tensor<4xf32>
func.func @argument(%x: !v) -> !v attributes {llvm.emit_c_interface} {
  return %x : !v
}
func.func @constant(%x: !v) -> !v attributes {llvm.emit_c_interface} {
  %y = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : !v
  return %y : !v
}
func.func @in_place(%x: !v) -> !v attributes {llvm.emit_c_interface} {
  %y = arith.subf %x, %x : !v
  %z = arith.addf %y, %x : !v
  return %z : !v
}
func.func @loop(%x: !v) -> !v attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %y = scf.for %i = %c0 to %c9 step %c1 iter_args(%previous = %x) -> !v {
    %next = red.reduce l1 %previous axis = [] : !v -> !v
    %called = func.call @argument(%next) : (!v) -> !v
    scf.yield %called : !v
  }
  return %y : !v
}
func.func private @allocate() -> memref<4xf32> {
  %m = memref.alloc() : memref<4xf32>
  return %m : memref<4xf32>
}
func.func @own_memrefs(%x: !v) -> !v attributes {llvm.emit_c_interface} {
  %first = memref.alloc() : memref<4xf32>
  %second = func.call @allocate() : () -> memref<4xf32>
  bufferization.materialize_in_destination %x in writable %first : (!v, memref<4xf32>) -> ()
  memref.copy %first, %second : memref<4xf32> to memref<4xf32>
  %view = bufferization.to_tensor %second : memref<4xf32> to !v
  %y = red.reduce max %view axis = [] : !v -> !v
  memref.dealloc %first : memref<4xf32>
  memref.dealloc %second : memref<4xf32>
  return %y : !v
}
func.func @twice() -> (tensor<f32>, tensor<f32>) attributes {llvm.emit_c_interface} {
  %x = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : !v
  %y = red.reduce sum %x : !v -> tensor<f32>
  return %y, %y : tensor<f32>, tensor<f32>
}
"""


@pytest.mark.parametrize("passes", [*pipelines.BASIC, ("--convert-red-to-vector", "--red-to-cpu")])
def test_results_are_separate_allocations(compiler, passes):
    library = compiler.module(SOURCE, passes)
    x = guarded(np.float32([1, 2, 3, 4]))
    for name in ("argument", "constant", "in_place", "loop", "own_memrefs"):
        assert library.function(name, "f32", 1)(x).tolist() == [1, 2, 3, 4], name
        assert library.counter("liveBytes").value == 0, name

    results = (ctypes.c_int64 * 6)()
    library.handle["_mlir_ciface_twice"](results)
    assert results[0] != results[3]
    for allocated, aligned in (results[0:2], results[3:5]):
        assert ctypes.c_float.from_address(aligned).value == 10
        library.handle["__wrap_free"](ctypes.c_void_p(allocated))


def test_a_returned_slice_is_dense(compiler):
    source = """
    func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> attributes {llvm.emit_c_interface} {
      %one = arith.constant 1 : index
      %width = tensor.dim %x, %one : tensor<?x?xf32>
      %n = arith.subi %width, %one : index
      %sum = arith.addf %x, %x : tensor<?x?xf32>
      %y = tensor.extract_slice %sum[0, 0] [%n, %n] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }"""
    x = np.arange(9, dtype=np.float32).reshape(3, 3)
    assert compiler.module(source).function("f", "f32", 2)(x).tolist() == [[0, 2], [6, 8]]
