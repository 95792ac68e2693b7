// RUN: red-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | red-opt --split-input-file | FileCheck %s

// Clauses parse in any order, and print in one. Defaults are left out.
// CHECK-LABEL: @clauses
// CHECK: red.sort %arg1 axis = 0 descending unsigned : tensor<?xi8> -> tensor<?xi8>
// CHECK: red.select %arg0, %arg1 axis = [1, 0] keepdim nan = ignore clamp :
// CHECK: red.quantile %arg0, %arg2 : tensor<5x?xf16>, tensor<f64> -> tensor<f32>
// CHECK: red.quantile %arg1, %arg2 method = nearest unsigned :
// CHECK: red.window_quantile %arg0, %arg2 size = 3 before = 2 min_count = 2 method = hazen :
func.func @clauses(%x: tensor<5x?xf16>, %bytes: tensor<?xi8>, %q: tensor<f64>) {
  %a = red.sort %bytes unsigned descending axis = 0 : tensor<?xi8> -> tensor<?xi8>
  %b = red.select %x, %bytes clamp nan = ignore keepdim axis = [1, 0] : tensor<5x?xf16>, tensor<?xi8> -> tensor<?x1x1xf16>
  %c = red.quantile %x, %q method = linear nan = propagate : tensor<5x?xf16>, tensor<f64> -> tensor<f32>
  %d = red.quantile %bytes, %q unsigned method = nearest : tensor<?xi8>, tensor<f64> -> tensor<i8>
  %e = red.window_quantile %x, %q method = hazen min_count = 2 size = 3 before = 2 : tensor<5x?xf16>, tensor<f64> -> tensor<5x?xf16>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>) {
  // expected-error@+1 {{expected values of the input's type, 'f32', found 'tensor<4x3xf64>'}}
  %y = red.sort %x : tensor<4x3xf32> -> tensor<4x3xf64>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>) {
  // expected-error@+1 {{expected one axis, found 2}}
  %y = red.sort %x axis = [0, 1] : tensor<4x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>) {
  // expected-error@+1 {{expected integers as the ranks, found 'tensor<4x3xf32>'}}
  %y = red.select %x, %x : tensor<4x3xf32>, tensor<4x3xf32> -> tensor<4xf32>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>, %r: tensor<2x4xi32>) {
  // expected-error@+1 {{expected ranks with at most one axis, or of the type 'tensor<2x3xi32>'; found 'tensor<2x4xi32>'}}
  %y = red.select %x, %r axis = 0 : tensor<4x3xf32>, tensor<2x4xi32> -> tensor<2x3xf32>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>, %r: tensor<2xi32>) {
  // expected-error@+1 {{expected the result type 'tensor<2x3xf32>', found 'tensor<3x2xf32>'}}
  %y = red.select %x, %r axis = 0 : tensor<4x3xf32>, tensor<2xi32> -> tensor<3x2xf32>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>, %q: tensor<i32>) {
  // expected-error@+1 {{expected f32 or f64 for q, found 'tensor<i32>'}}
  %y = red.quantile %x, %q : tensor<4x3xf32>, tensor<i32> -> tensor<f32>
  return
}

// -----

func.func @refused(%x: tensor<4xi32>, %q: tensor<f64>) {
  // expected-error@+1 {{expected a float result for the method linear, found 'i32'}}
  %y = red.quantile %x, %q : tensor<4xi32>, tensor<f64> -> tensor<i32>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>, %q: tensor<f64>) {
  // expected-error@+1 {{expected one of NumPy's methods for quantiles, such as linear, found 'cubic'}}
  %y = red.quantile %x, %q method = cubic : tensor<4x3xf32>, tensor<f64> -> tensor<f32>
  return
}

// -----

func.func @refused(%x: tensor<4x3xf32>, %q: tensor<2xf64>) {
  // expected-error@+1 {{expected a q with no axis and a float result, found 'tensor<2xf64>' and 'f32'}}
  %y = red.window_quantile %x, %q size = 1 : tensor<4x3xf32>, tensor<2xf64> -> tensor<4x3xf32>
  return
}

// -----

func.func @refused(%x: tensor<4xi64>, %out: tensor<4xi64>) {
  %y = red.generic ins(%x : tensor<4xi64>) outs(%out : tensor<4xi64>) extents [4, 4] reduce [0]
      maps [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>] form = select {
  ^bb0(%term: i64):
    %numbers, %elements = red.order %term : i64
    %a = red.pick %numbers[%elements] : i64
    // expected-error@+1 {{expected a rank that needs no other pick}}
    %b = red.pick %numbers[%a] : i64
    red.yield %b : i64
  } -> tensor<4xi64>
  return
}

// -----

func.func @refused(%x: tensor<4xi64>, %out: tensor<4xi64>) {
  %y = red.generic ins(%x : tensor<4xi64>) outs(%out : tensor<4xi64>) extents [4, 4] reduce [0]
      maps [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>] form = select {
  ^bb0(%term: i64):
    %numbers, %elements = red.order %term : i64
    %a = red.pick %numbers[%elements] : i64
    // expected-error@+1 {{expected a rank, which only the one pick of a sort may lack}}
    %b = red.pick %numbers : i64
    red.yield %b : i64
  } -> tensor<4xi64>
  return
}

// -----

func.func @refused(%x: tensor<4xi64>, %out: tensor<4xi64>) {
  %y = red.generic ins(%x : tensor<4xi64>) outs(%out : tensor<4xi64>) extents [4, 4] reduce [0]
      maps [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>] form = select {
  ^bb0(%term: i64):
    %numbers, %elements = red.order %term : i64
    // expected-error@+1 {{expected the first result of a red.order}}
    %a = red.pick %elements : i64
    red.yield %a : i64
  } -> tensor<4xi64>
  return
}

// -----

func.func @refused(%x: tensor<4xi64>, %out: tensor<4xi64>) {
  // expected-error@+1 {{expected no red.order in the form `reduction`}}
  %y = red.generic ins(%x : tensor<4xi64>) outs(%out : tensor<4xi64>) extents [4, 4] reduce [0]
      maps [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>] form = reduction {
  ^bb0(%term: i64):
    %numbers, %elements = red.order %term : i64
    %a = red.pick %numbers : i64
    red.yield %a : i64
  } -> tensor<4xi64>
  return
}

// -----

func.func @refused(%x: tensor<4xi64>, %out: tensor<4xi64>) {
  // expected-error@+1 {{expected a selection to end in a kept dimension}}
  %y = red.generic ins(%x : tensor<4xi64>) outs(%out : tensor<4xi64>) extents [4, 4] reduce [1]
      maps [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>] form = select {
  ^bb0(%term: i64):
    %numbers, %elements = red.order %term : i64
    %a = red.pick %numbers : i64
    red.yield %a : i64
  } -> tensor<4xi64>
  return
}
