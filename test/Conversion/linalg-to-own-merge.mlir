// RUN: red-opt %s --convert-linalg-to-red --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @not_by_default
// CHECK: linalg.reduce
func.func @not_by_default(%x: tensor<4x8xf32>, %start: tensor<4xf32>, %outer: f32) -> tensor<4xf32> {
  %two = arith.constant 2.0 : f32
  %0 = linalg.reduce ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1] (%b: f32, %a: f32) {
    %s = arith.addf %a, %b : f32
    %p = arith.mulf %a, %b : f32
    %c = arith.mulf %p, %two : f32
    %y = arith.subf %s, %c : f32
    linalg.yield %y : f32
  }
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @commutative
// CHECK: red.generic ins(%arg0 : tensor<4x8xf32>) late(%arg1 : tensor<4xf32>)
// CHECK: red.combine_with %{{.*}} commutative
// CHECK: arith.constant 2.0
func.func @commutative(%x: tensor<4x8xf32>, %start: tensor<4xf32>, %outer: f32) -> tensor<4xf32> {
  %two = arith.constant 2.0 : f32
  %0 = linalg.reduce ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1] {red.commutative} (%b: f32, %a: f32) {
    %s = arith.addf %a, %b : f32
    %p = arith.mulf %a, %b : f32
    %c = arith.mulf %p, %two : f32
    %y = arith.subf %s, %c : f32
    linalg.yield %y : f32
  }
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @associative
// CHECK: red.generic {{.*}} form = in_order
func.func @associative(%x: tensor<4x8xf32>, %start: tensor<4xf32>, %outer: f32) -> tensor<4xf32> {
  %two = arith.constant 2.0 : f32
  %0 = linalg.reduce ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1] {red.associative} (%b: f32, %a: f32) {
    %s = arith.addf %a, %b : f32
    %p = arith.mulf %a, %b : f32
    %c = arith.mulf %p, %two : f32
    %y = arith.subf %s, %c : f32
    linalg.yield %y : f32
  }
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @a_kind_is_preferred
// CHECK: red.combine %{{.*}} <max
func.func @a_kind_is_preferred(%x: tensor<4x8xf32>, %start: tensor<4xf32>, %outer: f32) -> tensor<4xf32> {
  %0 = linalg.reduce ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1] {red.commutative} (%b: f32, %a: f32) {
    %y = arith.maximumf %a, %b : f32
    linalg.yield %y : f32
  }
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @outer_value
// CHECK: linalg.reduce
func.func @outer_value(%x: tensor<4x8xf32>, %start: tensor<4xf32>, %outer: f32) -> tensor<4xf32> {
  // expected-warning@+1 {{was not raised: a merge can use only scalar constants from outside its body}}
  %0 = linalg.reduce ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1] {red.commutative} (%b: f32, %a: f32) {
    %s = arith.addf %a, %b : f32
    %p = arith.mulf %a, %b : f32
    %c = arith.mulf %p, %outer : f32
    %y = arith.subf %s, %c : f32
    linalg.yield %y : f32
  }
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @traps
// CHECK: linalg.reduce
func.func @traps(%x: tensor<8xi32>, %start: tensor<i32>) -> tensor<i32> {
  // expected-warning@+1 {{was not raised: 'arith.remsi' can trap}}
  %0 = linalg.reduce ins(%x : tensor<8xi32>) outs(%start : tensor<i32>) dimensions = [0] {red.associative} (%b: i32, %a: i32) {
    %y = arith.remsi %a, %b : i32
    linalg.yield %y : i32
  }
  return %0 : tensor<i32>
}

// CHECK-LABEL: @a_step_is_no_merge
// CHECK: linalg.generic
func.func @a_step_is_no_merge(%x: tensor<8xf32>, %start: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  // expected-warning@+1 {{was not raised: a merge needs one input for each output, of the same element type}}
  %0:2 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
                         iterator_types = ["reduction"], red.commutative}
      ins(%x : tensor<8xf32>) outs(%start, %start : tensor<f32>, tensor<f32>) {
  ^bb0(%element: f32, %first: f32, %second: f32):
    %top = arith.maximumf %first, %element : f32
    %loser = arith.minimumf %first, %element : f32
    %next = arith.maximumf %second, %loser : f32
    linalg.yield %top, %next : f32, f32
  } -> (tensor<f32>, tensor<f32>)
  return %0#0, %0#1 : tensor<f32>, tensor<f32>
}
