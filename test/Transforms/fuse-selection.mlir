// RUN: red-opt %s --red-prepare --red-fuse --red-fuse-maps --red-fuse-stages | red-opt | FileCheck %s
// RUN: red-opt %s --red-explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: red-opt %s --red-to-nvvm=emulate --mlir-print-ir-after=convert-red-to-gpu -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GPU
// RUN: not red-opt %s --convert-red-to-linalg 2>&1 | FileCheck %s --check-prefix=LINALG

// GPU: gpu.func
// LINALG: found a select op, which linalg cannot express

// The work before and after joins the kernel. A constant q needs no check.
// CHECK-LABEL: @median_deviation
// CHECK-NOT: cf.assert
// CHECK: red.generic ins(%arg0 : tensor<15x1000xf32>)
// CHECK-SAME: extents [15, 1000, 1] reduce [0] {{.*}} form = select
// CHECK: %[[TERM:.*]] = math.absf
// CHECK: %[[NUMBERS:.*]], %{{.*}} = red.order %[[TERM]]
// CHECK-COUNT-2: red.pick %[[NUMBERS]][
// CHECK: math.log
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: order statistics of f32
// EXPLAIN: strategy: a sorting network
func.func @median_deviation(%x: tensor<15x1000xf32>) -> tensor<1000xf32> {
  %half = arith.constant dense<0.5> : tensor<f64>
  %sizes = math.absf %x : tensor<15x1000xf32>
  %middle = red.quantile %sizes, %half axis = 0 method = midpoint
      : tensor<15x1000xf32>, tensor<f64> -> tensor<1000xf32>
  %logs = math.log %middle : tensor<1000xf32>
  return %logs : tensor<1000xf32>
}

// A reduction checks the ranks first. A flattened view is read in place.
// CHECK-LABEL: @ranks_of_a_view
// CHECK: red.combine {{.*}} <all
// CHECK: cf.assert {{.*}} "a rank lies outside its slice
// CHECK: red.generic ins(%arg0 : tensor<2000x2000xi16>) late(%arg1 : tensor<?xi32>)
// CHECK-SAME: reduce [0, 1]
// EXPLAIN: order statistics of i16
// EXPLAIN: strategy: all threads on each slice
func.func @ranks_of_a_view(%x: tensor<2000x2000xi16>, %ranks: tensor<?xi32>) -> tensor<?xi16> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2000x2000xi16> into tensor<4000000xi16>
  %y = red.select %flat, %ranks : tensor<4000000xi16>, tensor<?xi32> -> tensor<?xi16>
  return %y : tensor<?xi16>
}

// CHECK-LABEL: @sorted_squares
// CHECK: red.generic ins(%arg0 : tensor<100x5000xf32>)
// CHECK: arith.mulf
// CHECK: red.pick %{{.*}} descending : f32
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: strategy: quickselect on a copy of each slice
func.func @sorted_squares(%x: tensor<100x5000xf32>) -> tensor<100x5000xf32> {
  %squares = arith.mulf %x, %x : tensor<100x5000xf32>
  %y = red.sort %squares descending : tensor<100x5000xf32> -> tensor<100x5000xf32>
  return %y : tensor<100x5000xf32>
}

// CHECK-LABEL: @detrended
// CHECK: red.generic {{.*}} form = window_select
// CHECK: red.order {{.*}}red.window = #red.window<size = [301]
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: order statistics of windows of f64
// EXPLAIN: strategy: two sorted lists
func.func @detrended(%x: tensor<9000xf64>, %q: tensor<f64>) -> tensor<9000xf64> {
  %trend = red.window_quantile %x, %q size = 301 before = 150 after = 150 clamp
      : tensor<9000xf64>, tensor<f64> -> tensor<9000xf64>
  %y = arith.subf %x, %trend : tensor<9000xf64>
  return %y : tensor<9000xf64>
}
