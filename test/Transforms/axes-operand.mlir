// RUN: red-opt %s --split-input-file --canonicalize | FileCheck %s
// RUN: red-opt %s --split-input-file --red-to-cpu --verify-diagnostics -o /dev/null
// RUN: red-opt %s --split-input-file --red-to-nvvm --verify-diagnostics -o /dev/null
// RUN: red-opt %s --split-input-file --convert-red-to-linalg --verify-diagnostics -o /dev/null

// CHECK-LABEL: @folds
// CHECK: red.reduce sum %arg0 axis = [0, 2] keepdim :
// CHECK: red.argreduce max %arg0 axis = 1 :
// CHECK: red.reduce sum_sq %arg0 axis = [] :
// CHECK: red.reduce_grad mean %arg0, %{{.*}} axis = [0, 2] keepdim :
func.func @folds(%x: tensor<2x3x4xf32>) -> (tensor<?x?x?xf32>, tensor<2x4xi64>, tensor<2x3x4xf32>, tensor<2x3x4xf32>) {
  %zero = arith.constant 0 : i32
  %last = arith.constant -1 : i32
  %both = tensor.from_elements %last, %zero : tensor<2xi32>
  %wide = arith.extsi %both : tensor<2xi32> to tensor<2xi64>
  %hidden = tensor.cast %wide : tensor<2xi64> to tensor<?xi64>
  %0 = red.reduce sum %x axis = %hidden : tensor<?xi64> keepdim : tensor<2x3x4xf32> -> tensor<?x?x?xf32>
  %one = arith.constant dense<1> : tensor<index>
  %1 = red.argreduce max %x axis = %one : tensor<index> : tensor<2x3x4xf32> -> tensor<2x4xi64>
  %none = tensor.empty() : tensor<0xi64>
  %2 = red.reduce sum_sq %x axis = %none : tensor<0xi64> : tensor<2x3x4xf32> -> tensor<2x3x4xf32>
  %3 = red.reduce_grad mean %x, %0 keepdim axis = %both : tensor<2xi32> : tensor<2x3x4xf32>, tensor<?x?x?xf32> -> tensor<2x3x4xf32>
  return %0, %1, %2, %3 : tensor<?x?x?xf32>, tensor<2x4xi64>, tensor<2x3x4xf32>, tensor<2x3x4xf32>
}

// -----

// CHECK-LABEL: @at_run_time
// CHECK: red.reduce sum %arg0 axis = %arg1 : tensor<1xi32> : tensor<2x3xf32> -> tensor<?xf32>
func.func @at_run_time(%x: tensor<2x3xf32>, %t: tensor<1xi32>) -> tensor<?xf32> {
  // expected-error@+1 {{expected axes that fold to a constant}}
  %0 = red.reduce sum %x axis = %t : tensor<1xi32> : tensor<2x3xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// CHECK-LABEL: @twice
// CHECK: axis = %
func.func @twice(%x: tensor<2x3xf32>) -> tensor<f32> {
  %t = arith.constant dense<[1, -1]> : tensor<2xi32>
  // expected-error@+1 {{expected each axis once, found axis 1 twice}}
  %0 = red.reduce sum %x axis = %t : tensor<2xi32> : tensor<2x3xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// CHECK-LABEL: @other_shape
// CHECK: axis = %
func.func @other_shape(%x: tensor<2x3xf32>) -> tensor<2x1xi64> {
  %t = arith.constant dense<0> : tensor<1xi32>
  // expected-error@+1 {{expected the result type 'tensor<1x3xf32>'}}
  %0:2 = red.topk max %x k = 1 axis = %t : tensor<1xi32> : tensor<2x3xf32> -> tensor<2x1xf32>, tensor<2x1xi64>
  return %0#1 : tensor<2x1xi64>
}
