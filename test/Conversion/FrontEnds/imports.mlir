// RUN: red-opt %s --red-import | FileCheck %s

// The generic syntax is what a host with the real dialects has in memory.
// RUN: red-opt %s --mlir-print-op-generic | red-opt --red-import | FileCheck %s

// CHECK-NOT: tm_tensor
// CHECK-NOT: stablehlo

!x = tensor<4x60xf32>
!positions = tensor<4x60xi64>

// CHECK-LABEL: @scan
// CHECK-NEXT: %[[Y:.*]] = red.scan max %arg0 axis = 1 :
// CHECK-NEXT: return %[[Y]]
func.func @scan(%x: !x, %start: tensor<4xf32>) -> !x {
  %y:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : !x) outs(%x, %start : !x, tensor<4xf32>) {
  ^bb0(%earlier: f32, %later: f32):
    %both = arith.maximumf %later, %earlier : f32
    tm_tensor.yield %both : f32
  } -> !x, tensor<4xf32>
  return %y#0 : !x
}

// CHECK-LABEL: @first_of_a_sort
// CHECK-NEXT: %[[VALUES:.*]], %{{.*}} = red.topk min %arg0 axis = 1 k = 7
// CHECK-NEXT: tensor.extract_slice %[[VALUES]][0, 0] [4, 3]
// CHECK-NEXT: tensor.extract_slice %[[VALUES]][0, 6] [4, 1]
func.func @first_of_a_sort(%x: !x) -> (tensor<4x3xf32>, tensor<4xf32>) {
  %y = tm_tensor.sort dimension(1) outs(%x : !x) {
  ^bb0(%a: f32, %b: f32):
    %stays = arith.cmpf oge, %b, %a : f32
    tm_tensor.yield %stays : i1
  } -> !x
  %least = tensor.extract_slice %y[0, 0] [4, 3] [1, 1] : !x to tensor<4x3xf32>
  %seventh = tensor.extract_slice %y[0, 6] [4, 1] [1, 1] : !x to tensor<4xf32>
  return %least, %seventh : tensor<4x3xf32>, tensor<4xf32>
}

// CHECK-LABEL: @length_after_the_sort
// CHECK: %[[K:.*]] = arith.index_cast
// CHECK: red.dynamic_topk max %arg0, %[[K]] axis = 1 unsigned
func.func @length_after_the_sort(%x: !positions, %count: i32) -> tensor<4x?xi64> {
  %y = tm_tensor.sort dimension(1) outs(%x : !positions) {
  ^bb0(%a: i64, %b: i64):
    %stays = arith.cmpi uge, %a, %b : i64
    tm_tensor.yield %stays : i1
  } -> !positions
  %k = arith.index_cast %count : i32 to index
  %top = tensor.extract_slice %y[0, 0] [4, %k] [1, 1] : !positions to tensor<4x?xi64>
  return %top : tensor<4x?xi64>
}

// The less significant key is sorted first.
// CHECK-LABEL: @two_keys
// CHECK: red.argsort %arg0 axis = 0 descending :
// CHECK: red.argsort %{{.*}} axis = 0 : tensor<4x60xi64>
func.func @two_keys(%x: !x, %n: !positions) -> !x {
  %y:2 = "stablehlo.sort"(%x, %n) <{dimension = 0 : i64}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %i: tensor<i64>, %j: tensor<i64>):
    %tie = arith.cmpi eq, %i, %j : tensor<i64>
    %below = arith.cmpi slt, %i, %j : tensor<i64>
    %above = arith.cmpf ogt, %a, %b : tensor<f32>
    %first = arith.select %tie, %above, %below : tensor<i1>, tensor<i1>
    stablehlo.return %first : tensor<i1>
  }) : (!x, !positions) -> (!x, !positions)
  return %y#0 : !x
}

// Whole rows share a label, so the kernel can run its vectors along them.
// CHECK-LABEL: @rows
// CHECK: red.grouped prod %{{.*}} : tensor<9x60xf32>, tensor<9xi32> -> tensor<4x60xf32>
func.func @rows(%x: !x, %at: tensor<9xi32>, %rows: tensor<9x60xf32>) -> !x {
  %y = "stablehlo.scatter"(%x, %at, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<
      update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %update: tensor<f32>):
    %new = arith.mulf %old, %update : tensor<f32>
    stablehlo.return %new : tensor<f32>
  }) : (!x, tensor<9xi32>, tensor<9x60xf32>) -> !x
  return %y : !x
}

// CHECK-LABEL: @attention
// CHECK: red.matmul {{.*}} -> tensor<2x5x5xf32>
// CHECK: red.softmax %{{.*}} masked = zero
// CHECK: red.matmul {{.*}} -> tensor<2x5x8xf32>
// CHECK: arith.truncf
!heads = tensor<2x5x8xbf16>
func.func @attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %y = tm_tensor.attention {scale = 0.5} ins(%q, %k, %v : !heads, !heads, !heads) outs(%q : !heads) -> !heads
  return %y : !heads
}

// CHECK-LABEL: @tosa
// CHECK-NOT: tosa
// CHECK: red.grouped max
// CHECK-NOT: tosa
// CHECK: linalg.reduce
// CHECK-NOT: tosa
func.func @tosa(%x: tensor<2x6x3xf32>, %at: tensor<2x4xi32>, %rows: tensor<2x4x3xf32>) -> tensor<6xf32> {
  %y = tosa.scatter %x, %at, %rows : (tensor<2x6x3xf32>, tensor<2x4xi32>, tensor<2x4x3xf32>) -> tensor<2x6x3xf32>
  %sums = tosa.reduce_sum %y {axis = 1 : i32} : (tensor<2x6x3xf32>) -> tensor<2x1x3xf32>
  %shape = tosa.const_shape {values = dense<6> : tensor<1xindex>} : () -> !tosa.shape<1>
  %flat = tosa.reshape %sums, %shape : (tensor<2x1x3xf32>, !tosa.shape<1>) -> tensor<6xf32>
  return %flat : tensor<6xf32>
}
