// A failure at run time prints its cause and exits with status 1.

// RUN: red-opt %s --red-to-cpu -o %t.cpu
// RUN: red-opt %s --red-to-loops -o %t.loops
// RUN: %fails %run %t.cpu -e empty 2>&1 | FileCheck %s --check-prefix=EMPTY
// RUN: %fails %run_without_runtime %t.loops -e empty 2>&1 | FileCheck %s --check-prefix=EMPTY
// RUN: %fails %run %t.cpu -e narrow 2>&1 | FileCheck %s --check-prefix=NARROW
// RUN: %fails %run %t.cpu -e no_memory 2>&1 | FileCheck %s --check-prefix=MEMORY
// RUN: %fails %run %t.cpu -e size_wraps 2>&1 | FileCheck %s --check-prefix=MEMORY
// RUN: %run %t.cpu -e no_slices | FileCheck %s --check-prefix=FINE
// RUN: red-opt %s --red-to-nvvm=emulate -o %t.gpu
// RUN: %fails %emulate %t.gpu -e empty 2>&1 | FileCheck %s --check-prefix=EMPTY
// RUN: %fails %emulate %t.gpu -e narrow 2>&1 | FileCheck %s --check-prefix=NARROW
// RUN: %emulate %t.gpu -e no_slices | FileCheck %s --check-prefix=FINE

// EMPTY: red: error: argreduce of an empty slice
// NARROW: red: error: argreduce, argsort or topk result type is too narrow for the last position
// MEMORY: red: error: out of memory
// FINE: sizes = [0, 2]

func.func private @printMemrefI8(tensor<*xi8>) attributes {llvm.emit_c_interface}

func.func @argmax(%outer: index, %reduced: index, %inner: index) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %empty = tensor.empty(%outer, %reduced, %inner) : tensor<?x?x?xf32>
  %x = linalg.broadcast ins(%one : tensor<f32>) outs(%empty : tensor<?x?x?xf32>) dimensions = [0, 1, 2]
  %0 = red.argreduce max %x axis = 1 : tensor<?x?x?xf32> -> tensor<?x?xi8>
  %printed = tensor.cast %0 : tensor<?x?xi8> to tensor<*xi8>
  call @printMemrefI8(%printed) : (tensor<*xi8>) -> ()
  return
}

func.func @empty() {
  %outer = arith.constant 2 : index
  %reduced = arith.constant 0 : index
  %inner = arith.constant 2 : index
  call @argmax(%outer, %reduced, %inner) : (index, index, index) -> ()
  return
}

func.func @narrow() {
  %outer = arith.constant 2 : index
  %reduced = arith.constant 129 : index
  %inner = arith.constant 2 : index
  call @argmax(%outer, %reduced, %inner) : (index, index, index) -> ()
  return
}

func.func @no_memory() {
  %outer = arith.constant 33554432 : index
  %reduced = arith.constant 2 : index
  %inner = arith.constant 33554432 : index
  call @argmax(%outer, %reduced, %inner) : (index, index, index) -> ()
  return
}

func.func @size_wraps() {
  %outer = arith.constant 4294967296 : index
  %reduced = arith.constant 2 : index
  %inner = arith.constant 4294967296 : index
  call @argmax(%outer, %reduced, %inner) : (index, index, index) -> ()
  return
}

func.func @no_slices() {
  %outer = arith.constant 0 : index
  %reduced = arith.constant 2 : index
  %inner = arith.constant 2 : index
  call @argmax(%outer, %reduced, %inner) : (index, index, index) -> ()
  return
}
