// RUN: red-opt %s --red-fuse --red-fuse-maps --red-fuse-stages | FileCheck %s
// RUN: red-opt %s --red-explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: not red-opt %s --convert-red-to-linalg 2>&1 | FileCheck %s --check-prefix=LINALG

// LINALG: found a scan, which linalg cannot express

!x = tensor<8x1000xf32>

// Only two numbers for each row pass from the softmax to the scan.
// CHECK-LABEL: @nucleus
// CHECK: form = staged
// CHECK: } -> tensor<8xf32>, tensor<8xf32>
// CHECK: red.generic ins(%arg0, %{{.*}} : tensor<8x1000xf32>, tensor<8xf32>, tensor<8xf32>) {{.*}} form = scan
// CHECK: math.exp
// CHECK: red.combine {{.*}} {red.exclusive}
// CHECK: arith.cmpf
// CHECK: arith.select
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: a scan by sum of f32
// EXPLAIN: strategy: a scan of rows
func.func @nucleus(%logits: !x) -> !x {
  %limit = arith.constant dense<0.9> : !x
  %zero = arith.constant dense<0.0> : !x
  %p = red.softmax %logits : !x -> !x
  %before = red.scan sum %p exclusive : !x -> !x
  %stays = arith.cmpf olt, %before, %limit : !x
  %kept = arith.select %stays, %p, %zero : tensor<8x1000xi1>, !x
  return %kept : !x
}

// CHECK-LABEL: @drawdown
// CHECK: red.generic ins(%arg0 : tensor<8x1000xf32>) {{.*}} reduce [0] {{.*}} form = scan
// CHECK: arith.subf
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: a scan by max of f32
// EXPLAIN: strategy: a scan down columns
func.func @drawdown(%prices: !x) -> !x {
  %peak = red.scan max %prices axis = 0 : !x -> !x
  %loss = arith.subf %peak, %prices : !x
  return %loss : !x
}

// A scan has one loop along its slices, so it reads the reshaped tensor.
// CHECK-LABEL: @flattened
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape
// CHECK: red.generic ins(%[[FLAT]] : tensor<8000xf32>)
func.func @flattened(%x: !x) -> tensor<8000xf32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : !x into tensor<8000xf32>
  %y = red.scan sum %flat : tensor<8000xf32> -> tensor<8000xf32>
  return %y : tensor<8000xf32>
}
