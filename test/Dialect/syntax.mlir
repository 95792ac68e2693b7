// RUN: red-opt %s | red-opt | FileCheck %s
// RUN: red-opt %s --mlir-print-op-generic | red-opt | FileCheck %s
// RUN: red-opt %s --emit-bytecode | red-opt | FileCheck %s

// CHECK-LABEL: func @clauses
func.func @clauses(%x: tensor<?x4xf16>, %b: tensor<8x4xi8>, %s: tensor<f32>) {
  // CHECK: red.reduce sum %arg0 : tensor<?x4xf16> -> tensor<f16>
  %0 = red.reduce sum %x : tensor<?x4xf16> -> tensor<f16>
  // CHECK: red.reduce max %arg0 axis = -1 keepdim :
  %1 = red.reduce max %x keepdim axis = [-1] nan = propagate : tensor<?x4xf16> -> tensor<?x1xf16>
  // CHECK: red.reduce var %arg0 axis = [1, 0] acc = f64 nan = ignore correction = 1 :
  %2 = red.reduce var %x correction = 1 nan = ignore acc = f64 axis = [1, 0] : tensor<?x4xf16> -> tensor<f32>
  // CHECK: red.reduce std %arg0 axis = [] correction = -0.1 {note = 3 : i64} :
  %3 = red.reduce std %x axis = [] correction = -1.0e-1 {note = 3} : tensor<?x4xf16> -> tensor<?x4xf16>
  // CHECK: red.reduce min %arg1 unsigned :
  %4 = red.reduce min %b unsigned : tensor<8x4xi8> -> tensor<i8>
  // CHECK: red.argreduce max %arg1 axis = 1 keepdim unsigned nan = ignore tie = last :
  %5 = red.argreduce max %b tie = last nan = ignore unsigned keepdim axis = 1 : tensor<8x4xi8> -> tensor<8x1xi8>
  // CHECK: red.argreduce min %arg2 keepdim : tensor<f32> -> tensor<i64>
  %6 = red.argreduce min %s keepdim tie = first : tensor<f32> -> tensor<i64>
  return
}

// CHECK-LABEL: func @types
// CHECK-COUNT-7: red.reduce
func.func @types(%x: tensor<4xf32>, %b: tensor<4xi1>, %i: tensor<4xi32>) {
  %0 = red.reduce any %x : tensor<4xf32> -> tensor<i1>
  %1 = red.reduce max %b : tensor<4xi1> -> tensor<i1>
  %2 = red.reduce sum %b : tensor<4xi1> -> tensor<i64>
  %3 = red.reduce sum %i acc = i64 : tensor<4xi32> -> tensor<i8>
  %4 = red.reduce logsumexp %i : tensor<4xi32> -> tensor<bf16>
  %5 = red.reduce max %i : tensor<4xi32> -> tensor<f64>
  %6 = red.reduce prod %x keepdim : tensor<4xf32> -> tensor<?xf16>
  return
}
