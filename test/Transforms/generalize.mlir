// RUN: red-opt %s --red-generalize --mlir-print-local-scope | FileCheck %s
// RUN: red-opt %s --red-generalize --one-shot-bufferize | FileCheck %s --check-prefix=BUFFERS

// CHECK-LABEL: func @keepdim
// CHECK: red.generic ins(%arg0 : tensor<?x4xf16>) outs(%{{.*}} : tensor<?x1xi32>) extents [%{{.*}}, 4] reduce [1]
// CHECK-SAME: maps [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, 0)>]
// CHECK: red.combine %{{.*}} <argmin, input = f16, acc = f16, result = i32, tie = last>
// BUFFERS: red.generic ins(%{{.*}} : memref<?x4xf16, {{.*}}>) outs(%{{.*}} : memref<?x1xi32>)
func.func @keepdim(%x: tensor<?x4xf16>) -> tensor<?x1xi32> {
  %0 = red.argreduce min %x axis = -1 keepdim tie = last : tensor<?x4xf16> -> tensor<?x1xi32>
  return %0 : tensor<?x1xi32>
}

// CHECK-LABEL: func @slice_of_transpose
// CHECK-NOT: linalg.transpose
// CHECK: red.generic ins(%arg0 : {{.*}} maps [affine_map<(d0)[s0] -> (d0 * 2 + 1, s0)>, {{.*}} symbols[%arg1]
func.func @slice_of_transpose(%x: tensor<8x4xf32>, %row: index) -> tensor<f32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %t = linalg.transpose ins(%x : tensor<8x4xf32>) outs(%empty : tensor<4x8xf32>) permutation = [1, 0]
  %s = tensor.extract_slice %t[%row, 1] [1, 3] [1, 2] : tensor<4x8xf32> to tensor<3xf32>
  %0 = red.reduce sum %s : tensor<3xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// Only part of the collapsed axis is walked, so it cannot be split.
// CHECK-LABEL: func @slice_of_collapse
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape
// CHECK: red.generic ins(%[[FLAT]] : {{.*}} extents [5]
func.func @slice_of_collapse(%x: tensor<8x4xf32>) -> tensor<f32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<8x4xf32> into tensor<32xf32>
  %s = tensor.extract_slice %flat[0] [5] [1] : tensor<32xf32> to tensor<5xf32>
  %0 = red.reduce sum %s : tensor<5xf32> -> tensor<f32>
  return %0 : tensor<f32>
}
