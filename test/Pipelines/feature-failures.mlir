// What only a run shows of a sort or a gradient, and what linalg cannot express.

// RUN: red-opt %s --red-to-cpu -o %t.cpu
// RUN: red-opt %s --red-to-nvvm=emulate -o %t.gpu
// RUN: %fails %run %t.cpu -e short_slice 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: %fails %emulate %t.gpu -e short_slice 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: %fails %run %t.cpu -e long_slice 2>&1 | FileCheck %s --check-prefix=LONG
// RUN: %fails %run %t.cpu -e other_shape 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: %fails red-opt %s --convert-red-to-linalg 2>&1 | FileCheck %s --check-prefix=LINALG

// Each stage parses again, and the pipeline finishes it.
// RUN: red-opt %s --red-tile-cpu | red-opt --red-to-cpu | %fails %run -e short_slice 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: red-opt %s --convert-red-to-gpu | red-opt --red-to-nvvm=emulate | %fails %emulate -e other_shape 2>&1 | FileCheck %s --check-prefix=MISFIT

// SHORT: red: error: topk of more elements than a slice has
// LONG: red: error: {{.*}} too narrow for the last position
// SHAPE: red: error: expected equal extents for axis 0 of 'red.reduce_grad' in line 32, found 2 and 1
// MISFIT: red: error: an operand does not fit
// LINALG: error: expected a reduction or a gradient, found a sort

func.func @top(%n: index) -> tensor<3xi8> {
  %one = arith.constant 1.0 : f32
  %x = tensor.splat %one[%n] : tensor<?xf32>
  %v, %p = red.topk max %x k = 3 : tensor<?xf32> -> tensor<3xf32>, tensor<3xi8>
  return %p : tensor<3xi8>
}

func.func @spread(%n: index) -> tensor<2x2xf32> {
  %one = arith.constant 1.0 : f32
  %x = tensor.splat %one : tensor<2x2xf32>
  %dy = tensor.splat %one[%n] : tensor<?xf32>
  %g = red.reduce_grad sum %x, %dy axis = 1 : tensor<2x2xf32>, tensor<?xf32> -> tensor<2x2xf32>
  return %g : tensor<2x2xf32>
}

func.func @short_slice() {
  %n = arith.constant 2 : index
  %0 = call @top(%n) : (index) -> tensor<3xi8>
  return
}

func.func @long_slice() {
  %n = arith.constant 129 : index
  %0 = call @top(%n) : (index) -> tensor<3xi8>
  return
}

func.func @other_shape() {
  %n = arith.constant 1 : index
  %0 = call @spread(%n) : (index) -> tensor<2x2xf32>
  return
}
