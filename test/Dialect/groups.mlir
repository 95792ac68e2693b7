// RUN: red-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | red-opt --split-input-file | FileCheck %s

// Clauses parse in any order, and print in one.
// CHECK-LABEL: @clauses
// CHECK: red.grouped std %arg0, %arg1, %arg2 axis = -1 nan = ignore correction = 1 : tensor<5x?xf16>, tensor<?xi8>, index -> tensor<5x?xf32>
// CHECK: red.grouped argmax %arg1, %arg1 unsigned tie = last : tensor<?xi8>, tensor<?xi8> -> tensor<3xi32>
// CHECK: red.segmented max %arg0, %arg1 axis = 1 partial :
func.func @clauses(%x: tensor<5x?xf16>, %keys: tensor<?xi8>, %n: index) {
  %a = red.grouped std %x, %keys, %n correction = 1 nan = ignore axis = -1 : tensor<5x?xf16>, tensor<?xi8>, index -> tensor<5x?xf32>
  %b = red.grouped argmax %keys, %keys tie = last unsigned : tensor<?xi8>, tensor<?xi8> -> tensor<3xi32>
  %c:2 = red.segmented max %x, %keys partial axis = 1 : tensor<5x?xf16>, tensor<?xi8> -> tensor<5x?xi64>, tensor<5x?xf16>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected integers of rank 1 as the labels, found 'tensor<4xf32>'}}
  %y = red.grouped sum %x, %x : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %square: tensor<2x2xi32>) {
  // expected-error@+1 {{expected integers of rank 1 as the offsets, found 'tensor<2x2xi32>'}}
  %y = red.segmented sum %x, %square : tensor<4xf32>, tensor<2x2xi32> -> tensor<?xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %none: tensor<0xi32>) {
  // expected-error@+1 {{expected a label for each of the 4 places along the axis, found 0}}
  %y = red.grouped sum %x, %none : tensor<4xf32>, tensor<0xi32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected the number of groups either in the result's type or as an operand, found neither}}
  %y = red.grouped sum %x, %keys : tensor<4xf32>, tensor<4xi32> -> tensor<?xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>, %n: index) {
  // expected-error@+1 {{found both}}
  %y = red.grouped sum %x, %keys, %n : tensor<4xf32>, tensor<4xi32>, index -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected a result of rank 1, found 'tensor<f32>'}}
  %y = red.grouped sum %x, %keys : tensor<4xf32>, tensor<4xi32> -> tensor<f32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected at most 2147483647 groups, found 2147483648}}
  %y = red.grouped sum %x, %keys : tensor<4xf32>, tensor<4xi32> -> tensor<2147483648xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %none: tensor<0xi32>) {
  // expected-error@+1 {{expected at least one offset, found none}}
  %y = red.segmented sum %x, %none : tensor<4xf32>, tensor<0xi32> -> tensor<?xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{tensor<3xf32>}}
  %y = red.segmented sum %x, %keys : tensor<4xf32>, tensor<4xi32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%square: tensor<2x2xi32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected one axis, found 2}}
  %y = red.grouped sum %square, %keys axis = [0, 1] : tensor<2x2xi32>, tensor<4xi32> -> tensor<2x2xi32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected one result, or with `partial` the fields of a state; found 1}}
  %y = red.grouped sum %x, %keys partial : tensor<4xf32>, tensor<4xi32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected a state with fields of 'i64', 'f32', 'i64'; found 'i64', 'f32'}}
  %y:2 = red.grouped sum %x, %keys partial : tensor<4xf32>, tensor<4xi32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>, %keys: tensor<4xi32>) {
  // expected-error@+1 {{expected neither `acc` nor `correction` with `partial`}}
  %y:2 = red.grouped max %x, %keys partial acc = f64 : tensor<4xf32>, tensor<4xi32> -> tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @refused(%x: memref<4xf32>, %keys: memref<4xi32>, %out: memref<1xf32>) {
  red.strided ins(%x, %keys : memref<4xf32>, memref<4xi32>) outs(%out : memref<1xf32>)
      offsets [0, 0, 0] kept(1 by [1, 1, 1]) reduced(4 by [1, 1] weight 0) {
  ^bb0(%element: f32, %label: i32):
    // expected-error@+1 {{expected one or two keys of one type in the form `grouped`, and none in any other; found 1}}
    %sum = red.combine %element by %label : i32 <sum, input = f32, acc = f32, result = f32>
    red.yield %sum : f32
  }
  return
}
