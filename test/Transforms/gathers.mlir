// RUN: red-opt %s --red-fuse --red-fuse-maps --red-fuse-stages --mlir-print-local-scope | FileCheck %s
// RUN: red-opt %s --red-fuse --red-canonicalize-layout | FileCheck %s --check-prefix=FLAT

#rows = {indexing_maps = [affine_map<(b, k, d) -> (b, k)>, affine_map<(b, k, d) -> (b, k, d)>],
         iterator_types = ["parallel", "parallel", "parallel"]}
!Table = tensor<100x64xf32>
!Ids = tensor<4x8xi64>
!Rows = tensor<4x8x64xf32>

// The assertion reads only the indices, and the rows are never stored.
// CHECK-LABEL: @bag
// CHECK: %[[HOLDS:.*]] = red.generic ins(%arg1 : tensor<4x8xi64>) {{.*}} extents [4, 8, 1] reduce [0, 1, 2]
// CHECK: red.combine {{.*}} <all,
// CHECK: %[[FLAG:.*]] = tensor.extract %[[HOLDS]][]
// CHECK: cf.assert %[[FLAG]], "too large" {red.checks_indices}
// CHECK: red.generic ins(%{{.*}}, %arg1, %arg0 : tensor<0x8x64xf32>, tensor<4x8xi64>, tensor<100x64xf32>)
// CHECK-SAME: reduce [1]
// CHECK-SAME: -> (0, d2)>
// CHECK-NEXT: ^bb0(%[[STAND_IN:.*]]: f32, %[[ID:.*]]: i64, %[[TABLE:.*]]: f32)
// CHECK-NEXT: red.gather %[[TABLE]][%[[ID]]] axes [0] for %[[STAND_IN]] : f32
// CHECK-NOT: red.generic

// FLAT-LABEL: @bag
// FLAT: red.strided ins({{.*}} : memref<0xf32{{.*}}, memref<32xi64{{.*}}, memref<6400xf32
// FLAT-SAME: kept(4 by [512, 8, 0, 64], 64 by [1, 0, 1, 1]) reduced(8 by [64, 1, 0] weight 0)
// FLAT: %[[ROW:.*]] = arith.minui %{{.*}}, %c99_i64
// FLAT: %[[SHIFT:.*]] = arith.muli %[[ROW]], %c64_i64
// FLAT: red.gather %{{.*}}[%[[SHIFT]]] axes [0]
func.func @bag(%table: !Table, %ids: !Ids, %empty: !Rows) -> tensor<4x64xf32> {
  %c100 = arith.constant 100 : index
  %rows = linalg.generic #rows ins(%ids : !Ids) outs(%empty : !Rows) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 2 : index
    %fits = arith.cmpi slt, %i, %c100 : index
    cf.assert %fits, "too large"
    %element = tensor.extract %table[%i, %j] : !Table
    linalg.yield %element : f32
  } -> !Rows
  %sums = red.reduce sum %rows axis = 1 : !Rows -> tensor<4x64xf32>
  return %sums : tensor<4x64xf32>
}

// CHECK-LABEL: @added_and_normalized
// CHECK: red.generic {{.*}} form = staged
// CHECK: red.gather
// CHECK-NOT: red.generic
func.func @added_and_normalized(%table: !Table, %ids: !Ids, %x: !Rows) -> !Rows {
  %rows = linalg.generic #rows ins(%ids : !Ids) outs(%x : !Rows) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 2 : index
    %element = tensor.extract %table[%i, %j] : !Table
    linalg.yield %element : f32
  } -> !Rows
  %sum = arith.addf %rows, %x : !Rows
  %y = red.softmax %sum axis = 2 : !Rows -> !Rows
  return %y : !Rows
}

// A table is not read elementwise, so the op that makes it stays apart.
// CHECK-LABEL: @computed_table
// CHECK: %[[TABLE:.*]] = red.generic late(%arg0 : tensor<?x64xf32>)
// CHECK: math.exp
// CHECK: red.check {{.*}} "expected an extent that is above each index along axis 0 of a gathered tensor, found"
// CHECK: red.generic late({{.*}}, %[[TABLE]] :
// CHECK: red.gather
func.func @computed_table(%x: tensor<?x64xf32>, %ids: !Ids, %empty: !Rows) -> !Rows {
  %table = math.exp %x : tensor<?x64xf32>
  %rows = linalg.generic #rows ins(%ids : !Ids) outs(%empty : !Rows) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 2 : index
    %element = tensor.extract %table[%i, %j] : tensor<?x64xf32>
    linalg.yield %element : f32
  } -> !Rows
  return %rows : !Rows
}
