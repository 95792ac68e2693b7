// RUN: red-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @floats
// CHECK-DAG: dense<[6.000000e+00, 1.500000e+01]>
// CHECK-DAG: dense<[2.500000e+00, 3.500000e+00, 4.500000e+00]>
// CHECK-DAG: dense<7.200000e+02>
// CHECK-NOT: red.
func.func @floats() -> (tensor<2xf32>, tensor<3xf32>, tensor<f32>) {
  %x = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %0 = red.reduce sum %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %1 = red.reduce mean %x axis = 0 : tensor<2x3xf32> -> tensor<3xf32>
  %2 = red.reduce prod %x : tensor<2x3xf32> -> tensor<f32>
  return %0, %1, %2 : tensor<2xf32>, tensor<3xf32>, tensor<f32>
}

// CHECK-LABEL: func @integers
// CHECK-DAG: dense<44> : tensor<i8>
// CHECK-DAG: dense<300> : tensor<i32>
// CHECK-DAG: dense<1> : tensor<i64>
// CHECK-NOT: red.
func.func @integers() -> (tensor<i8>, tensor<i32>, tensor<i64>) {
  %x = arith.constant dense<[100, 200]> : tensor<2xi8>
  %0 = red.reduce sum %x : tensor<2xi8> -> tensor<i8>
  %1 = red.reduce sum %x unsigned : tensor<2xi8> -> tensor<i32>
  %2 = red.argreduce max %x unsigned : tensor<2xi8> -> tensor<i64>
  return %0, %1, %2 : tensor<i8>, tensor<i32>, tensor<i64>
}

// The bits of this sum depend on the order of addition, which is the kernel's.
// CHECK-LABEL: func @rounding
// CHECK: red.reduce sum
func.func @rounding() -> tensor<f32> {
  %x = arith.constant dense<[1.0e8, 1.0, -1.0e8]> : tensor<3xf32>
  %0 = red.reduce sum %x : tensor<3xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @large
// CHECK: red.reduce sum
func.func @large() -> tensor<i64> {
  %x = arith.constant dense<1> : tensor<1000000000000xi64>
  %0 = red.reduce sum %x : tensor<1000000000000xi64> -> tensor<i64>
  return %0 : tensor<i64>
}
