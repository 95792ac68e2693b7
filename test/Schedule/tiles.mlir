// RUN: red-opt %s --convert-linalg-to-red=contractions --red-tile-cpu=cpu=x86-64-v3 --mlir-print-local-scope | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: red-opt %s --convert-linalg-to-red=contractions --red-tile-cpu=cpu=x86-64-v4 --mlir-print-local-scope | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: red-opt %s --convert-linalg-to-red=contractions --red-generalize --red-bufferize --convert-red-to-vector | FileCheck %s --check-prefix=PACKED
// RUN: red-opt %s --convert-linalg-to-red=contractions --red-tile-cpu | sed 's/along = 1/along = 7/' | not red-opt --convert-red-to-vector 2>&1 | FileCheck %s --check-prefix=WRONG

// CHECK-LABEL: func @large
// AVX2: tiles = <along = 1, rows = 6, vectors = 2, packs = true>
// AVX512: tiles = <along = 1, rows = 6, vectors = 4, packs = true>
// WRONG: expected `tiles` along one of its 2 kept groups
func.func @large(%a: tensor<512x768xf32>, %b: tensor<768x3072xf32>) -> tensor<512x3072xf32> {
  %y = red.matmul %a, %b : tensor<512x768xf32>, tensor<768x3072xf32> -> tensor<512x3072xf32>
  return %y : tensor<512x3072xf32>
}

// Two columns would leave most lanes empty, so the rows take their place.
// CHECK-LABEL: func @narrow
// CHECK: tiles = <along = 0,
func.func @narrow(%a: tensor<4096x768xf32>, %b: tensor<768x2xf32>) -> tensor<4096x2xf32> {
  %y = red.matmul %a, %b : tensor<4096x768xf32>, tensor<768x2xf32> -> tensor<4096x2xf32>
  return %y : tensor<4096x2xf32>
}

// CHECK-LABEL: func @few_rows
// CHECK: tiles = <along = 1, rows = 3, vectors = {{[24]}}>
func.func @few_rows(%a: tensor<3x768xf32>, %b: tensor<768x3072xf32>) -> tensor<3x3072xf32> {
  %y = red.matmul %a, %b : tensor<3x768xf32>, tensor<768x3072xf32> -> tensor<3x3072xf32>
  return %y : tensor<3x3072xf32>
}

// CHECK-LABEL: func @filters
// CHECK: kept(512 by
// CHECK-SAME: tiles = <along = 0,
func.func @filters(%x: tensor<1x64x9x9xf32>, %w: tensor<512x64x3x3xf32>, %start: tensor<1x512x7x7xf32>) -> tensor<1x512x7x7xf32> {
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x64x9x9xf32>, tensor<512x64x3x3xf32>)
      outs(%start : tensor<1x512x7x7xf32>) -> tensor<1x512x7x7xf32>
  return %y : tensor<1x512x7x7xf32>
}

// The packed weight replaces the constant.
// PACKED-NOT: memref<2x16xf32> = dense
// PACKED: memref.global "private" constant @{{.*}}_packed : memref<32xf32>
// PACKED-NOT: memref<2x16xf32> = dense
func.func @constant(%a: tensor<64x2xf32>) -> tensor<64x16xf32> {
  %w = arith.constant dense<[[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 0., 1., 2., 3., 4., 5.],
                             [6., 7., 8., 9., 0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 0., 1.]]> : tensor<2x16xf32>
  %y = red.matmul %a, %w : tensor<64x2xf32>, tensor<2x16xf32> -> tensor<64x16xf32>
  return %y : tensor<64x16xf32>
}
