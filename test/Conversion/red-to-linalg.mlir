// RUN: red-opt %s --convert-red-to-linalg --split-input-file --verify-diagnostics | FileCheck %s

// A plain kind is one op, in the form that back ends know.
// CHECK-LABEL: @plain
// CHECK: linalg.generic {{.*}}["parallel", "reduction"]} ins(%arg0 :
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[TOTAL:.*]]: f32):
// CHECK-NEXT: arith.addf %[[TOTAL]], %[[X]]
// CHECK-NEXT: linalg.yield
// CHECK: linalg.generic {{.*}}["reduction", "parallel"]} ins(%arg0 :
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.maximumf
// CHECK-NOT: linalg.generic
func.func @plain(%x: tensor<8x4xf32>) -> (tensor<8xf32>, tensor<4xf32>) {
  %0 = red.reduce sum %x axis = 1 : tensor<8x4xf32> -> tensor<8xf32>
  %1 = red.reduce max %x axis = 0 : tensor<8x4xf32> -> tensor<4xf32>
  return %0, %1 : tensor<8xf32>, tensor<4xf32>
}

// CHECK-LABEL: @checked
// CHECK: cf.assert %{{.*}}, "argreduce of an empty slice
// CHECK: cf.assert %{{.*}}, "argreduce, argsort or topk result type is too narrow
func.func @checked(%x: tensor<?xf32>) -> tensor<i8> {
  %0 = red.argreduce max %x : tensor<?xf32> -> tensor<i8>
  return %0 : tensor<i8>
}

// -----

func.func @bufferized(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected a reduction on tensors whose maps have no symbols}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %0 = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %0 : f32
  }
  return
}
