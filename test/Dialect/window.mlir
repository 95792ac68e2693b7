// RUN: red-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | red-opt --split-input-file | FileCheck %s

// Clauses parse in any order, and print in one. The lists follow the order of `axis`.
// CHECK-LABEL: @clauses
// CHECK: red.window std %arg0 size = 3 before = 2 min_count = 2 nan = ignore correction = 1 :
// CHECK: red.window mean %arg0 axis = [1, 0] size = [2, 3] stride = [2, 1] dilation = [1, 2] ceil count_padding :
// CHECK: red.window argmax %arg1 size = 2 stride = 2 before = 1 after = 1 ceil unsigned tie = last : tensor<3xi8> -> tensor<2xi8>
// CHECK: red.window_with %arg1 size = 9 identity = [1 : i8] : tensor<3xi8> -> tensor<0xi8> {
func.func @clauses(%x: tensor<?x5xf16>, %bytes: tensor<3xi8>) {
  %a = red.window std %x correction = 1 nan = ignore min_count = 2 before = 2 size = 3 : tensor<?x5xf16> -> tensor<?x5xf32>
  %b = red.window mean %x count_padding ceil dilation = [1, 2] stride = [2, 1] size = [2, 3] axis = [1, 0] : tensor<?x5xf16> -> tensor<?x3xf16>
  %c = red.window argmax %bytes tie = last unsigned ceil after = 1 before = 1 stride = 2 size = 2 : tensor<3xi8> -> tensor<2xi8>
  %d = red.window_with %bytes identity = [1 : i8] size = 9 : tensor<3xi8> -> tensor<0xi8> {
  ^bb0(%earlier: i8, %later: i8):
    red.yield %later : i8
  }
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the clause `size`}}
  %y = red.window sum %x : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4x4xf32>) {
  // expected-error@+1 {{expected a number in `stride` for each of the 2 axes, found 1}}
  %y = red.window sum %x axis = [0, 1] size = [1, 1] stride = 1 : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected at least one axis, found none}}
  %y = red.window sum %x axis = [] size = [] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<f32>) {
  // expected-error@+1 {{expected no axis for an input of rank 0}}
  %y = red.window sum %x size = 1 : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected each axis once}}
  %y = red.window sum %x axis = [0, -1] size = [1, 1] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected `size` from 1 to 536870912, found 0}}
  %y = red.window sum %x size = 0 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected `after` from 0 to 536870912, found -1}}
  %y = red.window sum %x size = 1 after = -1 : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected a window that spans at most 536870912 elements}}
  %y = red.window sum %x size = 500000000 dilation = 500000000 : tensor<4xf32> -> tensor<0xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<2xf32>', found 'tensor<4xf32>'}}
  %y = red.window sum %x size = 3 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected `min_count` from 0 to 2, found 3}}
  %y = red.window sum %x size = 2 min_count = 3 : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xi32>) {
  // expected-error@+1 {{expected `min_count` of at most 1 for a result that has no NaN, found 2}}
  %y = red.window sum %x size = 2 min_count = 2 : tensor<4xi32> -> tensor<3xi32>
  return
}

// -----

func.func @refused(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected mean for `count_padding`, found var}}
  %y = red.window var %x size = 2 count_padding : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @refused(%x: tensor<200xf32>) {
  // expected-error@+1 {{expected a result that holds the last position, 199}}
  %y = red.window argmax %x size = 200 : tensor<200xf32> -> tensor<1xi8>
  return
}

// -----

func.func @refused(%x: tensor<4xi32>) {
  // expected-error@+1 {{expected a public kind, found bit_or}}
  %y = red.window bit_or %x size = 2 : tensor<4xi32> -> tensor<3xi32>
  return
}

// -----

func.func @no_loop_of_windows(%x: tensor<4xf32>, %out: tensor<f32>) {
  // expected-error@+1 {{expected a reduced dimension for each axis of the window, after a kept one that no input uses}}
  %y = red.generic ins(%x : tensor<4xf32>) outs(%out : tensor<f32>) extents [4] reduce [0]
      maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] form = window {
  ^bb0(%element: f32):
    %sum = red.combine %element <sum, input = f32, acc = f32, result = f32>
        {red.window = #red.window<size = [4], stride = [1], dilation = [1], before = [0], after = [0]>}
    red.yield %sum : f32
  } -> tensor<f32>
  return
}
