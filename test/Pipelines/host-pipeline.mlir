// What works in a host's pipeline of upstream's passes works with ours in it.

// DEFINE: %{ours} = --convert-linalg-to-red --red-fuse --convert-red-to-vector
// DEFINE: %{host} = --one-shot-bufferize --buffer-deallocation-pipeline --convert-bufferization-to-memref --red-lower-to-llvm
// RUN: red-opt %s %{host} | %run | FileCheck %s
// RUN: red-opt %s %{ours} %{host} | %run | FileCheck %s
// RUN: red-opt %s %{ours} --canonicalize --cse %{host} | %run | FileCheck %s

// A reduction that could not become a call is not raised.
// RUN: echo 'module { module { func.func @f(%%x: memref<4xi8>, %%y: memref<i8>) { \
// RUN:   linalg.reduce { arith.addi } ins(%%x : memref<4xi8>) outs(%%y : memref<i8>) dimensions = [0] return } } }' \
// RUN:   | red-opt %{ours} | FileCheck %s --check-prefix=NESTED
// NESTED: linalg.reduce

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %x = arith.constant dense<1.0> : tensor<4x3x50xf32>
  %zeros = arith.constant dense<0.0> : tensor<4xf32>

  // The loop must yield the buffer that it was given.
  // CHECK: 150
  // CHECK-NEXT: -50
  %y:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %zeros, %u = %zeros) -> (tensor<4xf32>, tensor<4xf32>) {
    %s = tensor.extract_slice %x[0, %i, 0] [4, 1, 50] [1, 1, 1] : tensor<4x3x50xf32> to tensor<4x50xf32>
    %sum = linalg.reduce { arith.addf } ins(%s : tensor<4x50xf32>) outs(%t : tensor<4xf32>) dimensions = [1]
    %other = linalg.reduce { arith.addf } ins(%s : tensor<4x50xf32>) outs(%u : tensor<4xf32>) dimensions = [1]
    %negated = linalg.map { arith.negf } ins(%other : tensor<4xf32>) outs(%other : tensor<4xf32>)
    scf.yield %sum, %negated : tensor<4xf32>, tensor<4xf32>
  }
  %a = tensor.extract %y#0[%c3] : tensor<4xf32>
  %b = tensor.extract %y#1[%c3] : tensor<4xf32>
  vector.print %a : f32
  vector.print %b : f32

  // This one is long enough to have a workspace, which it frees itself.
  // CHECK-NEXT: 1000000
  %long = arith.constant dense<1> : tensor<1000000xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %count = linalg.reduce { arith.addi } ins(%long : tensor<1000000xi32>) outs(%zero : tensor<i32>) dimensions = [0]
  %n = tensor.extract %count[] : tensor<i32>
  vector.print %n : i32
  return
}
