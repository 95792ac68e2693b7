// RUN: red-opt %s --red-canonicalize-layout --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=linalg.

// CHECK-LABEL: func @merges_and_drops
// CHECK: offsets [0, 0] kept(6 by [20, 1]) reduced(20 by [1] weight 0)
func.func @merges_and_drops(%x: tensor<2x1x3x4x1x5xf32>) -> tensor<2x3x1xf32> {
  %0 = red.reduce sum %x axis = [1, 3, 5] : tensor<2x1x3x4x1x5xf32> -> tensor<2x3x1xf32>
  return %0 : tensor<2x3x1xf32>
}

// CHECK-LABEL: func @batch_norm
// CHECK: kept(64 by [49, 1]) reduced(8 by [3136] weight 0, 49 by [1] weight 0)
func.func @batch_norm(%x: tensor<8x64x7x7xf32>) -> tensor<64xf32> {
  %0 = red.reduce mean %x axis = [0, 2, 3] : tensor<8x64x7x7xf32> -> tensor<64xf32>
  return %0 : tensor<64xf32>
}

// A sum may take a transpose in memory order. A position must not.
// CHECK-LABEL: func @transpose
// CHECK: reduced(6 by [1] weight 0)
// CHECK: reduced(2 by [3] weight 1, 3 by [1] weight 2)
func.func @transpose(%x: tensor<2x3xf32>) -> (tensor<f32>, tensor<i64>) {
  %empty = tensor.empty() : tensor<3x2xf32>
  %t = linalg.transpose ins(%x : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
  %0 = red.reduce sum %t : tensor<3x2xf32> -> tensor<f32>
  %1 = red.argreduce max %t : tensor<3x2xf32> -> tensor<i64>
  return %0, %1 : tensor<f32>, tensor<i64>
}

// CHECK-LABEL: func @broadcast
// CHECK: kept(5 by [0, 1]) reduced(4 by [1] weight 0)
func.func @broadcast(%x: tensor<4xf32>) -> tensor<5xf32> {
  %empty = tensor.empty() : tensor<4x5xf32>
  %b = linalg.broadcast ins(%x : tensor<4xf32>) outs(%empty : tensor<4x5xf32>) dimensions = [1]
  %0 = red.reduce sum %b axis = 0 : tensor<4x5xf32> -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// The flat buffer starts at the lowest element, so no index is negative.
// CHECK-LABEL: func @zero_and_negative_strides
// CHECK: memref.reinterpret_cast %arg0 to offset: [3], sizes: [6], strides: [1]
// CHECK: offsets [2, 0] kept(3 by [-1, 1]) reduced(4 by [0] weight 0, 2 by [3] weight 0)
func.func @zero_and_negative_strides(%m: memref<3x2x4xf32, strided<[-1, 3, 0], offset: 5>>) -> tensor<3xf32> {
  %x = bufferization.to_tensor %m restrict : memref<3x2x4xf32, strided<[-1, 3, 0], offset: 5>> to tensor<3x2x4xf32>
  %0 = red.reduce sum %x axis = [1, 2] : tensor<3x2x4xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// Dense dynamic axes merge at compile time, with no test at run time.
// CHECK-LABEL: func @dynamic
// CHECK-NOT: arith.select
// CHECK: kept(%{{[^ ]*}} by [%{{[^ ]*}}, 1]) reduced(%{{[^ ]*}} by [1] weight 1)
func.func @dynamic(%x: tensor<?x?x?x?x?xf32>) -> tensor<?x?xi64> {
  %0 = red.argreduce max %x axis = [2, 3, 4] : tensor<?x?x?x?x?xf32> -> tensor<?x?xi64>
  return %0 : tensor<?x?xi64>
}

// -----

func.func @tiled(%m: memref<4xf32, affine_map<(i) -> (i floordiv 2 + i mod 2 * 8)>>) -> tensor<f32> {
  %x = bufferization.to_tensor %m restrict : memref<4xf32, affine_map<(i) -> (i floordiv 2 + i mod 2 * 8)>> to tensor<4xf32>
  // expected-error@+1 {{expected a strided memref in the default memory space}}
  %0 = red.reduce sum %x : tensor<4xf32> -> tensor<f32>
  return %0 : tensor<f32>
}
