// RUN: red-opt %s --split-input-file --verify-diagnostics | red-opt --split-input-file | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | red-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @syntax
func.func @syntax(%x: tensor<8x4xf16>, %u: tensor<?x4xi8>) {
  // CHECK: %[[A:.*]]:4 = red.partial var %arg0 axis = 0 keepdim nan = ignore :
  %a:4 = red.partial var %x axis = 0 keepdim nan = ignore
      : tensor<8x4xf16> -> tensor<1x4xi64>, tensor<1x4xf32>, tensor<1x4xf32>, tensor<1x4xf32>
  // CHECK: red.merge var %[[A]]#0, %[[A]]#1, %[[A]]#2, %[[A]]#3 axis = 0 nan = ignore :
  %b:4 = red.merge var %a#0, %a#1, %a#2, %a#3 axis = 0 nan = ignore
      : tensor<1x4xi64>, tensor<1x4xf32>, tensor<1x4xf32>, tensor<1x4xf32>
      -> tensor<4xi64>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
  // CHECK: red.finish std {{.*}} nan = ignore correction = 1 :
  %c = red.finish std %b#0, %b#1, %b#2, %b#3 nan = ignore correction = 1
      : tensor<4xi64>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32> -> tensor<4xf16>
  // CHECK: red.partial argmin %arg1 unsigned tie = last :
  %d:3 = red.partial argmin %u unsigned tie = last : tensor<?x4xi8> -> tensor<i64>, tensor<i8>, tensor<i64>
  // CHECK: red.partial max %arg0 k = 6 : {{.*}} tensor<8x4xi64>
  %e:3 = red.partial max %x k = 6 : tensor<8x4xf16> -> tensor<8xi64>, tensor<8x4xf16>, tensor<8x4xi64>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected a public kind}}
  %0:2 = red.partial bit_xor %x axis = 0 : tensor<8x4xf32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected a count and at least one more field}}
  %0 = red.partial sum %x axis = 0 : tensor<8x4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected a state with fields of}}
  %0:2 = red.partial var %x axis = 0 : tensor<8x4xf32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected `acc` to be}}
  %0:2 = red.partial sum %x axis = 0 : tensor<8x4xf32> -> tensor<4xi64>, tensor<4xf16>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected}}
  %0:2 = red.partial sum %x axis = 1 : tensor<8x4xf32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{with min or max}}
  %0:2 = red.partial sum %x axis = 0 k = 2 : tensor<8x4xf32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected one axis, found 2}}
  %0:3 = red.partial max %x axis = [0, 1] k = 2 : tensor<8x4xf32> -> tensor<4xi64>, tensor<4x2xf32>, tensor<4x2xi64>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>) {
  // expected-error@+1 {{expected whole states of 2 fields, found 3 operands}}
  %0:2 = red.merge sum %n, %t, %n : tensor<4xi64>, tensor<4xf32>, tensor<4xi64> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>, %o: tensor<5xf32>) {
  // expected-error@+1 {{as field 1}}
  %0:2 = red.merge sum %n, %t, %n, %o : tensor<4xi64>, tensor<4xf32>, tensor<4xi64>, tensor<5xf32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>, %o: tensor<4xf64>) {
  // expected-error@+1 {{expected a state with fields of}}
  %0:2 = red.merge sum %n, %t, %n, %o : tensor<4xi64>, tensor<4xf32>, tensor<4xi64>, tensor<4xf64> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>) {
  // expected-error@+1 {{axis}}
  %0:2 = red.merge sum %n, %t axis = 1 : tensor<4xi64>, tensor<4xf32> -> tensor<i64>, tensor<f32>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>) {
  // expected-error@+1 {{expected `axis` only with `k`}}
  %0 = red.finish sum %n, %t axis = 0 : tensor<4xi64>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>) {
  // expected-error@+1 {{expected `acc` to be}}
  %0 = red.finish sum %n, %t : tensor<4xi64>, tensor<4xf32> -> tensor<4xf64>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %t: tensor<4xf32>) {
  // expected-error@+1 {{expected a state of i64}}
  %0 = red.finish sum %n, %t quantized = !quant.uniform<i8:f32, 0.5> : tensor<4xi64>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%n: tensor<4xi64>, %v: tensor<4x2xf32>, %p: tensor<4x2xi64>) {
  // expected-error@+1 {{expected a state with 3 places, found 2}}
  %0:2 = red.finish max %n, %v, %p k = 3 : tensor<4xi64>, tensor<4x2xf32>, tensor<4x2xi64> -> tensor<4x3xf32>, tensor<4x3xi64>
  return
}
