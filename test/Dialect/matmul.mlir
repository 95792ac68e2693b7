// RUN: red-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --red-generalize --mlir-print-local-scope | FileCheck %s --check-prefix=GENERIC

// CHECK: red.matmul %arg0, %arg1 unsigned : tensor<?x1x8x64xi8>, tensor<3x64x32xi8> -> tensor<?x3x8x32xi32>
// GENERIC: extents [%{{.*}}, 3, 8, 32, 64] reduce [4]
// GENERIC-SAME: (d0, 0, d2, d4)>{{.*}} -> (d1, d4, d3)>{{.*}} -> (d0, d1, d2, d3)>] form = contraction
// GENERIC-COUNT-2: arith.extui
func.func @batch(%a: tensor<?x1x8x64xi8>, %b: tensor<3x64x32xi8>) -> tensor<?x3x8x32xi32> {
  %y = red.matmul %a, %b unsigned : tensor<?x1x8x64xi8>, tensor<3x64x32xi8> -> tensor<?x3x8x32xi32>
  return %y : tensor<?x3x8x32xi32>
}

// -----

func.func @scalar(%a: tensor<f32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected an operand of a rank from 1 to 63, found 'tensor<f32>'}}
  %y = red.matmul %a, %b : tensor<f32>, tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @two_types(%a: tensor<4xf16>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected operands of one element type, found 'f16' and 'f32'}}
  %y = red.matmul %a, %b : tensor<4xf16>, tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @narrow_result(%a: tensor<4xi16>) {
  // expected-error @+1 {{expected an integer at least as wide as the result for 'i16', found 'i8'}}
  %y = red.matmul %a, %a : tensor<4xi16>, tensor<4xi16> -> tensor<i8>
  return
}

// -----

func.func @summed_axis(%a: tensor<2x4xf32>, %b: tensor<5x3xf32>) {
  // expected-error @+1 {{expected equal extents for the summed axis, found 4 and 5}}
  %y = red.matmul %a, %b : tensor<2x4xf32>, tensor<5x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @batch_axis(%a: tensor<2x2x4xf32>, %b: tensor<3x4x3xf32>) {
  // expected-error @+1 {{expected equal extents for an axis of the batch, found 2 and 3}}
  %y = red.matmul %a, %b : tensor<2x2x4xf32>, tensor<3x4x3xf32> -> tensor<2x2x3xf32>
  return
}

// -----

func.func @result(%a: tensor<2x4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected the result type 'tensor<2xf32>', found 'tensor<2x1xf32>'}}
  %y = red.matmul %a, %b : tensor<2x4xf32>, tensor<4xf32> -> tensor<2x1xf32>
  return
}
