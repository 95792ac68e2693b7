// RUN: red-opt %s --red-fuse | FileCheck %s --implicit-check-not=red.generic
// RUN: red-opt %s --red-generalize | FileCheck %s --check-prefix=UNFUSED
// RUN: red-opt %s --red-canonicalize-layout | FileCheck %s --check-prefix=LAYOUT
// RUN: red-opt %s --red-explain=cpu=x86-64-v3 -o /dev/null 2>&1 | FileCheck %s --check-prefix=EXPLAIN

// The producer, the consumer and the sibling all fuse. The splat is a scalar even without fusion,
// and the result that nothing reads is not written.
// CHECK-LABEL: @commutative
// CHECK: red.generic ins(%arg0 : tensor<8x300xf32>) scalars(%arg1 : f32) outs(%{{.*}}, %{{.*}} : tensor<8xf32>, tensor<8xf32>)
// CHECK-DAG: math.absf
// CHECK-DAG: red.combine_with %{{.*}}, %{{.*}} commutative identity
// CHECK-DAG: math.sqrt
// CHECK-DAG: red.combine %{{.*}} <max
// UNFUSED-LABEL: @commutative
// UNFUSED-NOT: tensor.splat
// UNFUSED: red.generic ins(%{{[^,]*}} : tensor<8x300xf32>) scalars(%arg1 : f32) outs(%{{[^,]*}} : tensor<8xf32>)
// EXPLAIN: remark: merge of f32 and f32, max of f32
// EXPLAIN: strategy: rows, because
// EXPLAIN: 'math.tan' stays scalar
func.func @commutative(%x: tensor<8x300xf32>, %weight: f32) -> (tensor<8xf32>, tensor<8xf32>) {
  %size = math.absf %x : tensor<8x300xf32>
  %weights = tensor.splat %weight : tensor<8x300xf32>
  %r:2 = red.reduce_with %weights, %size axis = 1 commutative identity = [0.0 : f32, 0.0 : f32]
      : tensor<8x300xf32>, tensor<8x300xf32> -> tensor<8xf32>, tensor<8xf32> {
  ^bb0(%a0: f32, %a1: f32, %b0: f32, %b1: f32):
    %sum = arith.addf %a0, %b0 : f32
    %other = arith.addf %a1, %b1 : f32
    %wave = math.tan %other : f32
    red.yield %sum, %wave : f32, f32
  }
  %root = math.sqrt %r#1 : tensor<8xf32>
  %top = red.reduce max %size axis = 1 : tensor<8x300xf32> -> tensor<8xf32>
  return %root, %top : tensor<8xf32>, tensor<8xf32>
}

// The producer and the consumer fuse. The sibling stays apart, since it has faster kernels. The
// reduced groups keep their logical order, although the first is the faster in memory.
// CHECK-LABEL: @in_order
// CHECK: red.generic ins(%arg0 : tensor<4x6xi32>) {{.*}} form = in_order
// CHECK: math.absi
// CHECK: red.combine_with %{{[^ ]*}} identity
// CHECK: math.ctpop
// CHECK: red.generic ins(%arg0 : tensor<4x6xi32>)
// LAYOUT-LABEL: @in_order
// LAYOUT: reduced(6 by [1] weight 0, 4 by [6] weight 0) form = in_order
// EXPLAIN: remark: merge of i32
// EXPLAIN: strategy: the logical order, because the merge is not `commutative`
func.func @in_order(%x: tensor<4x6xi32>) -> (tensor<i32>, tensor<i32>) {
  %size = math.absi %x : tensor<4x6xi32>
  %empty = tensor.empty() : tensor<6x4xi32>
  %turned = linalg.transpose ins(%size : tensor<4x6xi32>) outs(%empty : tensor<6x4xi32>) permutation = [1, 0]
  %last = red.reduce_with %turned identity = [0 : i32] : tensor<6x4xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    red.yield %b : i32
  }
  %bits = math.ctpop %last : tensor<i32>
  %sum = red.reduce sum %x : tensor<4x6xi32> -> tensor<i32>
  return %bits, %sum : tensor<i32>, tensor<i32>
}

// No term can stand for padding in a user's merge, so a padded tensor is unpacked first.
// CHECK-LABEL: @padded
// CHECK: %[[PLAIN:.*]] = linalg.unpack
// CHECK: red.generic ins(%[[PLAIN]] : tensor<7xi32>)
func.func @padded(%packed: tensor<2x4xi32>) -> tensor<i32> {
  %empty = tensor.empty() : tensor<7xi32>
  %x = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [4] into %empty : tensor<2x4xi32> -> tensor<7xi32>
  %sum = red.reduce_with %x commutative identity = [0 : i32] : tensor<7xi32> -> tensor<i32> {
  ^bb0(%a: i32, %b: i32):
    %both = arith.addi %a, %b : i32
    red.yield %both : i32
  }
  return %sum : tensor<i32>
}
