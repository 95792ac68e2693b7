// The passes, without a pipeline, touch nothing but the reductions.

// RUN: red-opt %s --allow-unregistered-dialect --convert-linalg-to-red --red-fuse --convert-red-to-vector | FileCheck %s
// RUN: red-opt %s --allow-unregistered-dialect --convert-linalg-to-red --red-fuse --convert-red-to-gpu | FileCheck %s

// CHECK: "mine.global"() {value = #mine.constant<3>}
"mine.global"() {value = #mine.constant<3>} : () -> ()

// CHECK-LABEL: func.func @f(%arg0: !mine.handle) -> tensor<?xi32>
// CHECK: scf.execute_region
// CHECK: %[[X:.*]] = "mine.load"(%arg0) : (!mine.handle) -> tensor<?x4xi32>
// CHECK: tosa.abs %[[X]]
// CHECK-NOT: linalg
// CHECK: call @red_sum_0
// CHECK: %[[Y:.*]] = bufferization.to_tensor
// CHECK: "mine.store"(%[[Y]]) : (tensor<?xi32>) -> ()
func.func @f(%handle: !mine.handle) -> tensor<?xi32> {
  %result = scf.execute_region -> tensor<?xi32> {
    %x = "mine.load"(%handle) : (!mine.handle) -> tensor<?x4xi32>
    %start = "mine.load"(%handle) : (!mine.handle) -> tensor<?xi32>
    %size = tosa.abs %x : (tensor<?x4xi32>) -> tensor<?x4xi32>
    %twice = arith.addi %size, %size : tensor<?x4xi32>
    %y = linalg.reduce { arith.addi } ins(%twice : tensor<?x4xi32>) outs(%start : tensor<?xi32>) dimensions = [1]
    "mine.store"(%y) : (tensor<?xi32>) -> ()
    scf.yield %y : tensor<?xi32>
  }
  return %result : tensor<?xi32>
}
