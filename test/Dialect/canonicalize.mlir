// RUN: red-opt %s --canonicalize | FileCheck %s
// RUN: red-opt %s --canonicalize --red-to-cpu | FileCheck %s --check-prefix=LLVM
// LLVM: llvm.func @no_axes

// CHECK-LABEL: func @no_axes
// CHECK-NEXT: return %arg0
func.func @no_axes(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %0 = red.reduce sum %x axis = [] : tensor<?x4xf32> -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: func @unit_axes
// CHECK-NEXT: %[[FLAT:.*]] = tensor.collapse_shape %arg0 {{\[\[}}0, 1, 2], [3]]
// CHECK-NEXT: %[[WIDE:.*]] = arith.extui %[[FLAT]]
// CHECK-NEXT: return %[[WIDE]]
func.func @unit_axes(%x: tensor<1x?x1x4xi8>) -> tensor<?x4xi32> {
  %0 = red.reduce max %x axis = [0, 2] unsigned : tensor<1x?x1x4xi8> -> tensor<?x4xi32>
  return %0 : tensor<?x4xi32>
}

// CHECK-LABEL: func @to_rank_0
// CHECK-NEXT: tensor.collapse_shape %arg0 []
func.func @to_rank_0(%x: tensor<1x1xf32>) -> tensor<f32> {
  %0 = red.reduce mean %x : tensor<1x1xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @values_change
// CHECK-COUNT-4: red.reduce
func.func @values_change(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf16>, tensor<4xi1>) {
  %0 = red.reduce sum_sq %x axis = [] : tensor<4xf32> -> tensor<4xf32>
  %1 = red.reduce sum %x axis = [] nan = ignore : tensor<4xf32> -> tensor<4xf32>
  %2 = red.reduce sum %x axis = [] : tensor<4xf32> -> tensor<4xf16>
  %3 = red.reduce any %x axis = [] : tensor<4xf32> -> tensor<4xi1>
  return %0, %1, %2, %3 : tensor<4xf32>, tensor<4xf32>, tensor<4xf16>, tensor<4xi1>
}

// CHECK-LABEL: func @only_position
// CHECK-NEXT: arith.constant dense<0> : tensor<50000xi64>
func.func @only_position(%x: tensor<50000x1xf32>) -> tensor<50000xi64> {
  %0 = red.argreduce max %x axis = 1 : tensor<50000x1xf32> -> tensor<50000xi64>
  return %0 : tensor<50000xi64>
}

// CHECK-LABEL: func @axes_and_shapes
// CHECK-NEXT: red.reduce sum %arg0 axis = [0, 2] : tensor<2x3x4xf32> -> tensor<3xf32>
// CHECK-NEXT: tensor.cast
func.func @axes_and_shapes(%x: tensor<2x3x4xf32>) -> tensor<?xf32> {
  %hidden = tensor.cast %x : tensor<2x3x4xf32> to tensor<?x?x?xf32>
  %0 = red.reduce sum %hidden axis = [-1, 0] : tensor<?x?x?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// Refining this would make valid IR invalid.
// CHECK-LABEL: func @hidden_empty_slice
// CHECK: red.argreduce max %{{.*}} : tensor<?xf32>
func.func @hidden_empty_slice(%x: tensor<0xf32>) -> tensor<i64> {
  %hidden = tensor.cast %x : tensor<0xf32> to tensor<?xf32>
  %0 = red.argreduce max %hidden : tensor<?xf32> -> tensor<i64>
  return %0 : tensor<i64>
}
