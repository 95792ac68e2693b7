// RUN: red-opt %s -o %t.plain
// RUN: red-opt %s --red-explain=cpu=x86-64-v3 -o %t.explained 2>&1 | FileCheck %s
// RUN: diff %t.plain %t.explained
// RUN: red-opt %s --red-explain=target=gpu -o /dev/null 2>&1 | FileCheck %s --check-prefix=GPU
// RUN: %fails red-opt %s --red-explain=target=tpu 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: expected cpu or gpu for `target`, found 'tpu'

func.func @f(%pixels: tensor<9000x3xf32>, %wide: tensor<?x?xi8>, %scores: tensor<4x9000xf32>)
    -> (tensor<9000xf32>, tensor<?xi8>, tensor<4x20xi64>) {
  // CHECK: explain.mlir:[[# @LINE + 7]]:{{.*}} remark: sum of f32
  // CHECK-NEXT: normal form: kept(9000 by [3, 1]) reduced(3 by [1])
  // CHECK-NEXT: as a row reduction
  // CHECK-NEXT: strategy: packed_rows, because rows of 3
  // CHECK-NEXT: threads: up to 1,
  // GPU: remark: sum of f32
  // GPU: strategy: rows, because a slice fits in the registers of
  %0 = red.reduce sum %pixels axis = 1 : tensor<9000x3xf32> -> tensor<9000xf32>
  // CHECK: remark: max of i8
  // CHECK-NEXT: normal form: kept(? by
  // CHECK-NEXT: chosen at run time
  // CHECK: as a column reduction
  // CHECK: strategy: columns, because
  %1 = red.reduce max %wide axis = 0 : tensor<?x?xi8> -> tensor<?xi8>
  // CHECK: remark: descending sort of f32
  // CHECK: strategy: a buffer of candidates, because
  // GPU: strategy: merge sort, because
  %2:2 = red.topk max %scores k = 20 : tensor<4x9000xf32> -> tensor<4x20xf32>, tensor<4x20xi64>
  return %0, %1, %2#1 : tensor<9000xf32>, tensor<?xi8>, tensor<4x20xi64>
}
