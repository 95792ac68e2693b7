// RUN: red-opt %s --red-fuse --red-fuse-maps --red-fuse-stages | FileCheck %s
// RUN: red-opt %s --red-explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: red-opt %s --red-fuse --red-fuse-contractions --red-tile-nests | FileCheck %s --check-prefix=NESTS
// RUN: not red-opt %s --convert-red-to-linalg 2>&1 | FileCheck %s --check-prefix=LINALG

// LINALG: found a window, which linalg cannot express

// The loop over the windows of an axis comes just before the loop over its elements.
// CHECK-LABEL: @anomaly
// CHECK: red.generic ins(%arg0 : tensor<?x8xf32>) late(%arg0 : tensor<?x8xf32>)
// CHECK-SAME: extents [%[[N:.*]], %[[N]], 8] reduce [1] {{.*}} form = window
// CHECK: math.exp
// CHECK: red.combine {{.*}} #red.window<size = [31], stride = [1], dilation = [1], before = [15], after = [15]>
// CHECK: arith.subf
// CHECK-NOT: red.generic
// CHECK: return
// EXPLAIN: windows by mean of f32
// EXPLAIN: strategy: windows of 31 from runs that double in length
!x = tensor<?x8xf32>
func.func @anomaly(%x: !x) -> !x {
  %grown = math.exp %x : !x
  %usual = red.window mean %grown axis = 0 size = 31 before = 15 after = 15 : !x -> !x
  %anomaly = arith.subf %x, %usual : !x
  return %anomaly : !x
}

// Windows slide over the joined axis, so that reshape stays.
// CHECK-LABEL: @joined
// CHECK: tensor.collapse_shape
// CHECK: extents [5, 24] reduce [1]
// EXPLAIN: strategy: windows of 5 straight from the inputs
func.func @joined(%x: tensor<4x6xf32>) -> tensor<5xf32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %y = red.window max %flat size = 5 stride = 5 ceil : tensor<24xf32> -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// A band of a nest would number its windows from 0 again, so there is no loop over bands.
// NESTS-LABEL: @beside_a_matmul
// NESTS-NOT: scf.for
// NESTS: late({{.*}} form = window
!y = tensor<3000x2000xf32>
func.func @beside_a_matmul(%a: tensor<3000x4xf32>, %b: tensor<4x2000xf32>, %z: !y) -> tensor<3000x2xi64> {
  %usual = red.window mean %z axis = 0 size = 20 before = 19 : !y -> !y
  %c = red.matmul %a, %b : tensor<3000x4xf32>, tensor<4x2000xf32> -> !y
  %sum = arith.addf %usual, %c : !y
  %top:2 = red.topk max %sum k = 2 : !y -> tensor<3000x2xf32>, tensor<3000x2xi64>
  return %top#1 : tensor<3000x2xi64>
}
