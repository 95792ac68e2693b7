// RUN: red-opt %s --red-prepare --convert-linalg-to-red --red-fuse --red-fuse-maps \
// RUN:   --red-fuse-stages --red-bufferize | FileCheck %s --implicit-check-not='= memref.alloc' \
// RUN:   --implicit-check-not=red.generic
// RUN: red-opt %s --red-explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=WHY
// RUN: not red-opt %s --red-fuse --red-fuse-maps --red-fuse-stages --convert-red-to-linalg 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STAGED

// WHY-DAG: fused in stages: max; then sum; then a result for each element
// WHY-DAG: not fused with the reduction whose result it reads, because they do not work on the same slices
// STAGED: expected an op of one stage

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#each = affine_map<(i) -> (i)>
!X = tensor<8x64xf32>
!Y = tensor<8xf32>

// CHECK-LABEL: @upstream_softmax
// CHECK: = memref.alloc
// CHECK: red.generic {{.*}} form = staged
func.func @upstream_softmax(%x: !X) -> !X {
  %e = tensor.empty() : !X
  %y = linalg.softmax dimension(1) ins(%x : !X) outs(%e : !X) -> !X
  return %y : !X
}

// CHECK-LABEL: @residual_and_norm
// CHECK-COUNT-2: = memref.alloc
// CHECK: red.generic {{.*}} form = staged
func.func @residual_and_norm(%x: tensor<?x?xf32>, %r: tensor<?x?xf32>, %w: tensor<?xf32>)
    -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %sum = arith.addf %x, %r : tensor<?x?xf32>
  %n = red.normalize standard %sum : tensor<?x?xf32> -> tensor<?x?xf32>
  %b = linalg.broadcast ins(%w : tensor<?xf32>) outs(%x : tensor<?x?xf32>) dimensions = [0]
  %y = arith.mulf %n, %b : tensor<?x?xf32>
  return %sum, %y : tensor<?x?xf32>, tensor<?x?xf32>
}

// The check of the product has shown that both arguments have one shape.
// CHECK-LABEL: @cosine
// CHECK: = memref.alloc
// CHECK: red.generic
func.func @cosine(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?xf32> {
  %p = arith.mulf %a, %b : tensor<?x?xf32>
  %dot = red.reduce sum %p axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  %la = red.reduce l2 %a axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  %lb = red.reduce l2 %b axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  %both = arith.mulf %la, %lb : tensor<?xf32>
  %y = arith.divf %dot, %both : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @elementwise_chain
// CHECK: = memref.alloc
// CHECK: red.generic {{.*}} reduce []
func.func @elementwise_chain(%x: !X) -> !X {
  %t = math.tanh %x : !X
  %u = math.erf %t : !X
  %y = arith.mulf %x, %u : !X
  return %y : !X
}

// CHECK-LABEL: @other_slices
// CHECK: = memref.alloc
// CHECK: red.generic
// CHECK: = memref.alloc
// CHECK: red.generic
func.func @other_slices(%x: !X) -> tensor<64xf32> {
  %p = red.softmax %x axis = 1 : !X -> !X
  %y = red.reduce sum %p axis = 0 : !X -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// Beside the result, only vectors for the positions are allocated.
// CHECK-LABEL: @masked_by_position
// CHECK-DAG: = memref.alloc{{.*}} memref<64xi64>
// CHECK-DAG: = memref.alloc{{.*}} memref<64xi64>
// CHECK: red.generic {{.*}} reduce []
// CHECK: = memref.alloc{{.*}} memref<8x64xf32>
// CHECK: red.generic {{.*}} form = staged
func.func @masked_by_position(%x: !X, %length: i64) -> !X {
  %never = arith.constant 0xFF800000 : f32
  %masked = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%x : !X) {
  ^bb0(%own: f32):
    %j = linalg.index 1 : index
    %position = arith.index_cast %j : index to i64
    %is_seen = arith.cmpi slt, %position, %length : i64
    %chosen = arith.select %is_seen, %own, %never : f32
    linalg.yield %chosen : f32
  } -> !X
  %y = red.softmax %masked : !X -> !X
  return %y : !X
}

// The differences are computed only where the labels point.
// CHECK-LABEL: @gathered
// CHECK: = memref.alloc{{.*}} memref<8xf32>
// CHECK: = memref.alloc{{.*}} memref<0xf32>
// CHECK: red.generic
// CHECK: red.gather
// CHECK: arith.subf
func.func @gathered(%x: !X, %labels: tensor<8xindex>) -> !Y {
  %total = red.reduce logsumexp %x axis = 1 : !X -> !Y
  %e = tensor.empty() : !X
  %logs = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %total : !X, !Y) outs(%e : !X) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %d = arith.subf %a, %b : f32
    linalg.yield %d : f32
  } -> !X
  %f = tensor.empty() : !Y
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%labels : tensor<8xindex>) outs(%f : !Y) {
  ^bb0(%label: index, %unused: f32):
    %i = linalg.index 0 : index
    %picked = tensor.extract %logs[%i, %label] : !X
    linalg.yield %picked : f32
  } -> !Y
  return %y : !Y
}

// What passes between the stages does not count towards the limit on operands.
// CHECK-LABEL: @many_links
// CHECK: = memref.alloc
// CHECK: red.generic
func.func @many_links(%x: tensor<?x?xf32>, %dy: tensor<?x?xf32>, %w: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %scaled = arith.mulf %dy, %w : tensor<?x?xf32>
  %dx = red.normalize_grad standard %x, %scaled : tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  return %dx : tensor<?x?xf32>
}

// The scales reach the pixels through a gather that only reshapes them.
// CHECK-LABEL: @group_norm_by_tables
// CHECK: = memref.alloc
// CHECK: red.generic {{.*}} form = staged
func.func @group_norm_by_tables(%x: tensor<4x64xf32>, %w: tensor<2x2xf32>) -> tensor<4x64xf32> {
  %groups = tensor.expand_shape %x [[0, 1], [2]] output_shape [2, 2, 64]
      : tensor<4x64xf32> into tensor<2x2x64xf32>
  %sizes = red.reduce l2 %groups axis = [1, 2] : tensor<2x2x64xf32> -> tensor<2xf32>
  %spread = linalg.broadcast ins(%sizes : tensor<2xf32>) outs(%w : tensor<2x2xf32>) dimensions = [1]
  %scales = arith.mulf %spread, %w : tensor<2x2xf32>
  %rows = arith.constant dense<[0, 0, 1, 1]> : tensor<4xi64>
  %columns = arith.constant dense<[0, 1, 0, 1]> : tensor<4xi64>
  %e = tensor.empty() : tensor<4xf32>
  %flat = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%rows, %columns : tensor<4xi64>, tensor<4xi64>) outs(%e : tensor<4xf32>) {
  ^bb0(%row: i64, %column: i64, %out: f32):
    %i = arith.index_cast %row : i64 to index
    %j = arith.index_cast %column : i64 to index
    %scale = tensor.extract %scales[%i, %j] : tensor<2x2xf32>
    linalg.yield %scale : f32
  } -> tensor<4xf32>
  %b = linalg.broadcast ins(%flat : tensor<4xf32>) outs(%x : tensor<4x64xf32>) dimensions = [1]
  %y = arith.mulf %x, %b : tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}
