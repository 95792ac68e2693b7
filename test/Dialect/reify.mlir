// RUN: red-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize | FileCheck %s

// CHECK-LABEL: func @extents
// CHECK-DAG: %[[ONE:.*]] = arith.constant 1 : index
// CHECK-DAG: %[[TWO:.*]] = arith.constant 2 : index
// CHECK: %[[LAST:.*]] = tensor.dim %arg0, %[[TWO]]
// CHECK-NEXT: return %[[LAST]], %[[ONE]]
func.func @extents(%x: tensor<?x?x?xf32>) -> (index, index) {
  %c1 = arith.constant 1 : index
  %0 = red.reduce sum %x axis = 1 : tensor<?x?x?xf32> -> tensor<?x?xf32>
  %1 = red.argreduce max %x axis = 1 keepdim : tensor<?x?x?xf32> -> tensor<?x?x?xi64>
  %a = tensor.dim %0, %c1 : tensor<?x?xf32>
  %b = tensor.dim %1, %c1 : tensor<?x?x?xi64>
  return %a, %b : index, index
}
