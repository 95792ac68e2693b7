// RUN: red-opt %s --red-prepare | FileCheck %s

#each = affine_map<(i) -> (i)>
#gather = {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
!table = tensor<4xi64>

// CHECK-LABEL: @in_order_and_transposed
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape %arg0
// CHECK: %[[GATHERED:.*]] = linalg.generic
// CHECK: return %[[FLAT]], %[[GATHERED]]
func.func @in_order_and_transposed(%x: tensor<2x2xf32>, %e: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %slow = arith.constant dense<[0, 0, 1, 1]> : !table
  %fast = arith.constant dense<[0, 1, 0, 1]> : !table
  %flat = linalg.generic #gather ins(%slow, %fast : !table, !table) outs(%e : tensor<4xf32>) {
  ^bb0(%a: i64, %b: i64, %out: f32):
    %i = arith.index_cast %a : i64 to index
    %j = arith.index_cast %b : i64 to index
    %element = tensor.extract %x[%i, %j] : tensor<2x2xf32>
    linalg.yield %element : f32
  } -> tensor<4xf32>
  %moved = linalg.generic #gather ins(%slow, %fast : !table, !table) outs(%e : tensor<4xf32>) {
  ^bb0(%a: i64, %b: i64, %out: f32):
    %i = arith.index_cast %a : i64 to index
    %j = arith.index_cast %b : i64 to index
    %element = tensor.extract %x[%j, %i] : tensor<2x2xf32>
    linalg.yield %element : f32
  } -> tensor<4xf32>
  return %flat, %moved : tensor<4xf32>, tensor<4xf32>
}
