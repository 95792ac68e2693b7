// RUN: red-opt %s --split-input-file --verify-diagnostics | red-opt --split-input-file | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | red-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @syntax
func.func @syntax(%x: tensor<8x4xf32>, %h: tensor<?x4x2xbf16>, %labels: tensor<8xi64>, %dy: tensor<8xf32>) {
  // CHECK: red.softmax %arg0 : tensor<8x4xf32> -> tensor<8x4xf32>
  %0 = red.softmax %x : tensor<8x4xf32> -> tensor<8x4xf32>
  // CHECK: red.softmax %arg1 axis = [1, 2] log masked = zero :
  %1 = red.softmax %h axis = [1, 2] log masked = zero : tensor<?x4x2xbf16> -> tensor<?x4x2xf32>
  // CHECK: red.softmax_grad %0, %arg0 axis = 0 log :
  %2 = red.softmax_grad %0, %x axis = 0 log : tensor<8x4xf32>, tensor<8x4xf32> -> tensor<8x4xf32>
  // CHECK: red.normalize standard %arg0 axis = -1 eps = 0.25 :
  %3 = red.normalize standard %x axis = -1 eps = 0.25 : tensor<8x4xf32> -> tensor<8x4xf16>
  // CHECK: red.normalize_grad rms %arg0, %arg0 eps = 0.00001 :
  %4 = red.normalize_grad rms %x, %x : tensor<8x4xf32>, tensor<8x4xf32> -> tensor<8x4xf32>
  // CHECK: red.cross_entropy %arg0, %arg2 axis = 1 ignore = -100 :
  %5 = red.cross_entropy %x, %labels axis = 1 ignore = -100 : tensor<8x4xf32>, tensor<8xi64> -> tensor<8xf32>
  // CHECK: red.cross_entropy_grad %arg0, %arg2, %arg3 :
  %6 = red.cross_entropy_grad %x, %labels, %dy : tensor<8x4xf32>, tensor<8xi64>, tensor<8xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @integers(%x: tensor<4xi32>) {
  // expected-error @+1 {{found 'tensor<4xi32>'}}
  %0 = red.softmax %x : tensor<4xi32> -> tensor<4xf32>
  return
}

// -----

func.func @no_axis(%x: tensor<f32>) {
  // expected-error @+1 {{expected an input that has an axis, found rank 0}}
  %0 = red.softmax %x : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @result_shape(%x: tensor<8x4xf32>) {
  // expected-error-re @+1 {{expected {{.*}}8x4{{.*}} found {{.*}}8x5}}
  %0 = red.normalize rms %x : tensor<8x4xf32> -> tensor<8x5xf32>
  return
}

// -----

func.func @gradient_shape(%x: tensor<8x4xf32>, %dy: tensor<8xf32>) {
  // expected-error @+1 {{as the gradient of 'tensor<8x4xf32>', found 'tensor<8xf32>'}}
  %0 = red.softmax_grad %x, %dy : tensor<8x4xf32>, tensor<8xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @negative_eps(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a finite `eps` of at least 0}}
  %0 = red.normalize rms %x eps = -1.0 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @label_shape(%x: tensor<8x4xf32>, %labels: tensor<4xi64>) {
  // expected-error @+1 {{expected 'tensor<8xi64>' as the labels of 'tensor<8x4xf32>', found 'tensor<4xi64>'}}
  %0 = red.cross_entropy %x, %labels : tensor<8x4xf32>, tensor<4xi64> -> tensor<8xf32>
  return
}

// -----

func.func @label_type(%x: tensor<8x4xf32>, %labels: tensor<8xf32>) {
  // expected-error @+1 {{expected labels of i8, i16, i32 or i64, found 'tensor<8xf32>'}}
  %0 = red.cross_entropy %x, %labels : tensor<8x4xf32>, tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @two_axes(%x: tensor<8x4xf32>, %labels: tensor<i64>) {
  // expected-error @+1 {{expected one axis, found 2}}
  %0 = red.cross_entropy %x, %labels axis = [0, 1] : tensor<8x4xf32>, tensor<i64> -> tensor<f32>
  return
}
