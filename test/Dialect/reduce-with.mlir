// RUN: red-opt %s --split-input-file --verify-diagnostics | red-opt --split-input-file | FileCheck %s
// RUN: red-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic | red-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @clauses_in_any_order
// CHECK: red.reduce_with %arg0, %arg1 axis = [0, -1] keepdim commutative identity = [0xFFF0000000000000 : f64, true]
// CHECK-SAME: : tensor<?x4x2xf64>, tensor<3x4x?xi1> -> tensor<1x4x1xf64>, tensor<1x?x1xi1> {
// CHECK: red.yield %{{.*}}, %{{.*}} : f64, i1
func.func @clauses_in_any_order(%x: tensor<?x4x2xf64>, %flags: tensor<3x4x?xi1>) {
  %0:2 = red.reduce_with %x, %flags identity = [0xFFF0000000000000 : f64, true] commutative keepdim axis = [0, -1]
      : tensor<?x4x2xf64>, tensor<3x4x?xi1> -> tensor<1x4x1xf64>, tensor<1x?x1xi1> {
  ^bb0(%a: f64, %p: i1, %b: f64, %q: i1):
    %top = arith.maximumf %a, %b : f64
    %all = arith.andi %p, %q : i1
    red.yield %top, %all : f64, i1
  }
  return
}

// CHECK-LABEL: @a_constant_divisor_cannot_trap
// CHECK: arith.remsi
func.func @a_constant_divisor_cannot_trap(%x: tensor<8xi64>) {
  %0 = red.reduce_with %x identity = [0] : tensor<8xi64> -> tensor<i64> {
  ^bb0(%a: i64, %b: i64):
    %seven = arith.constant 7 : i64
    %sum = arith.addi %a, %b : i64
    %rest = arith.remsi %sum, %seven : i64
    red.yield %rest : i64
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected the clause `identity`}}
  %0 = red.reduce_with %x axis = [0, 1] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected an axis from -2 to 1, found 2}}
  %0 = red.reduce_with %x axis = 2 identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected inputs of one shape}}
  %0:2 = red.reduce_with %x, %y identity = [0 : i32, 0 : i32] : tensor<4x8xi32>, tensor<4x9xi32> -> tensor<i32>, tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected a result for each of the 2 inputs, found 1}}
  %0 = red.reduce_with %x, %x identity = [0 : i32] : tensor<4x8xi32>, tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected a result with its input's element type, 'i32'}}
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i64> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected the result type 'tensor<i32>'}}
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<4xi32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected a signless input type}}
  %0 = red.reduce_with %u identity = [0 : i32] : tensor<4x8xui8> -> tensor<ui8> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected an `identity` with constants of 'i32', found [0]}}
  %0 = red.reduce_with %x identity = [0] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected an `identity` with constants of 'i32', found []}}
  %0 = red.reduce_with %x identity = [] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected a merge of type '(i32, i32) -> i32', found '(i32) -> i32'}}
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32):
    red.yield %a : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-error@+1 {{expected a merge that ends in red.yield, found 'llvm.unreachable'}}
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    llvm.unreachable
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    // expected-error@+1 {{found 'arith.divsi', which can trap}}
    %c = arith.divsi %a, %b : i32
    red.yield %c : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    %m = arith.constant -1 : i32
    // expected-error@+1 {{found 'arith.remsi', which can trap}}
    %c = arith.remsi %a, %m : i32
    red.yield %c : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    %p = arith.cmpi slt, %a, %b : i32
    // expected-error@+1 {{found 'cf.assert', which has side effects}}
    cf.assert %p, "ascending"
    red.yield %b : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    // expected-error@+1 {{found 'tensor.from_elements', which is no elementwise op}}
    %t = tensor.from_elements %a : tensor<i32>
    red.yield %b : i32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xi32>, %y: tensor<4x9xi32>, %u: tensor<4x8xui8>, %outer: i32) {
  // expected-note@+1 {{required by region isolation}}
  %0 = red.reduce_with %x identity = [0 : i32] : tensor<4x8xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    // expected-error@+1 {{using value defined outside the region}}
    red.yield %outer : i32
  }
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{expected 1 to 32 inputs, found 0}}
  "red.reduce_with"() <{identity = []}> ({
    "red.yield"() : () -> ()
  }) : () -> ()
  return
}

// -----

func.func @f(%x: memref<4xi32>, %y: memref<i32>) {
  red.generic ins(%x : memref<4xi32>) outs(%y : memref<i32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%element: i32):
    // expected-error@+1 {{is not commutative: expected the form `in_order`, found `reduction`}}
    %last = red.combine_with %element identity = [0 : i32] : i32 {
    ^bb0(%a: i32, %b: i32):
      red.yield %b : i32
    }
    red.yield %last : i32
  }
  return
}
