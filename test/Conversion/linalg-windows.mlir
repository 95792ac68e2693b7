// RUN: red-opt %s --convert-linalg-to-red=contractions --mlir-print-local-scope | FileCheck %s

// This is how JAX spells `cumsum`. Its start value is not stored either.
// CHECK-LABEL: @cumsum
// CHECK-NOT: {{linalg|tensor.pad}}
// CHECK: red.generic ins(%arg0 : tensor<4x100xf32>) outs({{.*}}) extents [4, 100] reduce [1] {{.*}} form = scan
// CHECK-NOT: linalg
// CHECK: return
func.func @cumsum(%x: tensor<4x100xf32>) -> tensor<4x100xf32> {
  %zero = arith.constant 0.0 : f32
  %start = arith.constant dense<0.0> : tensor<f32>
  %empty = tensor.empty() : tensor<4x100xf32>
  %starts = linalg.generic {indexing_maps = [affine_map<(i, j) -> ()>, affine_map<(i, j) -> (i, j)>],
                            iterator_types = ["parallel", "parallel"]}
      ins(%start : tensor<f32>) outs(%empty : tensor<4x100xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x100xf32>
  %padded = tensor.pad %x low[0, 99] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<4x100xf32> to tensor<4x199xf32>
  %window = tensor.empty() : tensor<100xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j + k)>, affine_map<(i, j, k) -> (k)>,
                                        affine_map<(i, j, k) -> (i, j)>],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<4x199xf32>, tensor<100xf32>) outs(%starts : tensor<4x100xf32>) {
  ^bb0(%in: f32, %unused: f32, %out: f32):
    %sum = arith.addf %out, %in : f32
    linalg.yield %sum : f32
  } -> tensor<4x100xf32>
  return %y : tensor<4x100xf32>
}

// CHECK-LABEL: @pool
// CHECK-NOT: tensor.pad
// CHECK: red.generic ins(%arg0 : tensor<2x8x8x4xf32>) {{.*}} extents [2, 4, 8, 4, 8, 4] reduce [2, 4] {{.*}} form = window
// CHECK: size = [3, 3], stride = [2, 2], dilation = [1, 1], before = [1, 1], after = [0, 0], fill = [5.000000e+00 : f32]
func.func @pool(%x: tensor<2x8x8x4xf32>, %starts: tensor<2x4x4x4xf32>) -> tensor<2x4x4x4xf32> {
  %five = arith.constant 5.0 : f32
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %h: index, %w: index, %c: index):
    tensor.yield %five : f32
  } : tensor<2x8x8x4xf32> to tensor<2x10x10x4xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %y = linalg.pooling_nhwc_max {strides = dense<2> : vector<2xi64>}
      ins(%padded, %window : tensor<2x10x10x4xf32>, tensor<3x3xf32>) outs(%starts : tensor<2x4x4x4xf32>) -> tensor<2x4x4x4xf32>
  return %y : tensor<2x4x4x4xf32>
}

// The weights of a convolution do not slide.
// CHECK-LABEL: @convolution
// CHECK: form = contraction
func.func @convolution(%x: tensor<9xf32>, %w: tensor<3xf32>, %starts: tensor<7xf32>) -> tensor<7xf32> {
  %y = linalg.conv_1d ins(%x, %w : tensor<9xf32>, tensor<3xf32>) outs(%starts : tensor<7xf32>) -> tensor<7xf32>
  return %y : tensor<7xf32>
}
