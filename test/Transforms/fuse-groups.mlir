// RUN: red-opt %s --red-prepare --red-fuse --red-fuse-maps --red-fuse-stages | red-opt | FileCheck %s
// RUN: red-opt %s --red-explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: red-opt %s --red-fuse --red-fuse-contractions --red-tile-nests | FileCheck %s --check-prefix=NESTS
// RUN: red-opt %s --red-to-nvvm=emulate --mlir-print-ir-after=convert-red-to-gpu -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GPU --implicit-check-not='atomic{{.*}}{{f32|f64|xi32>}}'
// RUN: not red-opt %s --convert-red-to-linalg 2>&1 | FileCheck %s --check-prefix=LINALG

// The only atomics count the digits of labels, in shared memory.
// GPU: gpu.func
// LINALG: found a grouped op, which linalg cannot express

// With one column, the work that makes the labels joins the kernel too.
// CHECK-LABEL: @weighted_counts
// CHECK: red.generic ins(%arg1, %arg0 : tensor<1000xi64>, tensor<1000xf32>)
// CHECK-SAME: extents [1000, 16] reduce [0] {{.*}} form = grouped
// CHECK-DAG: %[[TERM:.*]] = math.exp
// CHECK-DAG: %[[LABEL:.*]] = arith.andi
// CHECK: red.combine %[[TERM]] by %[[LABEL]] : i64 <sum
// CHECK: math.log
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: sum of f32 by labels
// EXPLAIN: strategy: a table of states for each block of labels
func.func @weighted_counts(%x: tensor<1000xf32>, %keys: tensor<1000xi64>) -> tensor<16xf32> {
  %mask = arith.constant dense<15> : tensor<1000xi64>
  %labels = arith.andi %keys, %mask : tensor<1000xi64>
  %weights = math.exp %x : tensor<1000xf32>
  %sums = red.grouped sum %weights, %labels : tensor<1000xf32>, tensor<1000xi64> -> tensor<16xf32>
  %logs = math.log %sums : tensor<16xf32>
  return %logs : tensor<16xf32>
}

// An embedding bag reads its table in place.
// CHECK-LABEL: @bags
// CHECK: red.generic {{.*}} extents [500, 64, 20] reduce [0] {{.*}} form = grouped
// CHECK: red.gather
// CHECK: red.combine %{{.*}} by %{{.*}}, %{{.*}} : i32 <mean
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: mean of f32 by offsets
// EXPLAIN: strategy: vectors across the columns
func.func @bags(%table: tensor<100x64xf32>, %ids: tensor<500x1xindex>, %offsets: tensor<21xi32>) -> tensor<20x64xf32> {
  %rows = tensor.gather %table[%ids] gather_dims([0]) : (tensor<100x64xf32>, tensor<500x1xindex>) -> tensor<500x64xf32>
  %means = red.segmented mean %rows, %offsets : tensor<500x64xf32>, tensor<21xi32> -> tensor<20x64xf32>
  return %means : tensor<20x64xf32>
}

// A nest must not take the groups in bands, nor their columns.
// NESTS-LABEL: @after_a_matmul
// NESTS-NOT: scf.for
// NESTS: return
// EXPLAIN: strategy: a sort of the labels, and then vectors across the columns
func.func @after_a_matmul(%a: tensor<4096x64xf32>, %b: tensor<64x8192xf32>, %labels: tensor<4096xi32>) -> tensor<4096x8192xf32> {
  %product = red.matmul %a, %b : tensor<4096x64xf32>, tensor<64x8192xf32> -> tensor<4096x8192xf32>
  %sums = red.grouped sum %product, %labels : tensor<4096x8192xf32>, tensor<4096xi32> -> tensor<4096x8192xf32>
  return %sums : tensor<4096x8192xf32>
}
