// RUN: red-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | red-opt --split-input-file | FileCheck %s

// Clauses parse in any order, and print in one.
// CHECK-LABEL: @clauses
// CHECK: red.scan sum %arg0 : tensor<?x4xf16> -> tensor<?x?xf32>
// CHECK: red.scan logsumexp %arg0 axis = 0 reverse exclusive acc = f64 nan = ignore :
// CHECK: red.scan max %arg1 unsigned : tensor<8xi8> -> tensor<8xi16>
// CHECK: red.scan_with %arg1 axis = -1 reverse exclusive identity = [1 : i8] : tensor<8xi8> -> tensor<8xi8> {
func.func @clauses(%x: tensor<?x4xf16>, %bytes: tensor<8xi8>) {
  %a = red.scan sum %x : tensor<?x4xf16> -> tensor<?x?xf32>
  %b = red.scan logsumexp %x nan = ignore exclusive acc = f64 reverse axis = 0 : tensor<?x4xf16> -> tensor<?x4xf16>
  %c = red.scan max %bytes unsigned : tensor<8xi8> -> tensor<8xi16>
  %d = red.scan_with %bytes identity = [1 : i8] exclusive reverse axis = -1 : tensor<8xi8> -> tensor<8xi8> {
  ^bb0(%earlier: i8, %later: i8):
    red.yield %later : i8
  }
  return
}

// -----

func.func @kind(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected sum, prod, min, max or logsumexp, found mean}}
  %y = red.scan mean %x : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @two_axes(%x: tensor<4x4xf32>) {
  // expected-error@+1 {{expected one axis, found 2}}
  %y = red.scan sum %x axis = [0, 1] : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @no_axis(%x: tensor<f32>) {
  // expected-error@+1 {{expected an input that has an axis, found rank 0}}
  %y = red.scan sum %x : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @shape(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<4xf32>', found 'tensor<5xf32>'}}
  %y = red.scan sum %x : tensor<4xf32> -> tensor<5xf32>
  return
}

// -----

func.func @result_type(%x: tensor<4xf32>) {
  // expected-error@+1 {{float}}
  %y = red.scan sum %x : tensor<4xf32> -> tensor<4xi32>
  return
}

// -----

func.func @no_identity(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected `exclusive` and `identity` together}}
  %y = red.scan_with %x exclusive : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    red.yield %a : f32
  }
  return
}

// -----

func.func @merge_type(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected a merge of type '(f32, f32) -> f32', found '(f32) -> f32'}}
  %y = red.scan_with %x : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%a: f32):
    red.yield %a : f32
  }
  return
}

// -----

func.func @internal_kind(%x: memref<4xf32>, %y: memref<4xf32>) {
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) extents [4] reduce [0]
      maps [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>] form = scan {
  ^bb0(%element: f32):
    // expected-error@+1 {{expected the result of sum, prod, min, max or logsumexp in a scan}}
    %r = red.combine %element <var, input = f32, acc = f32, result = f32>
    red.yield %r : f32
  }
  return
}

// -----

func.func @internal_loops(%x: memref<4x4xf32>, %y: memref<4x4xf32>) {
  // expected-error@+1 {{expected one reduced dimension in a scan, found 2}}
  red.generic ins(%x : memref<4x4xf32>) outs(%y : memref<4x4xf32>) extents [4, 4] reduce [0, 1]
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] form = scan {
  ^bb0(%element: f32):
    %r = red.combine %element <sum, input = f32, acc = f32, result = f32>
    red.yield %r : f32
  }
  return
}
