// RUN: red-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: red.dynamic_topk min %arg0, %arg1 axis = 0 unsigned : tensor<9x4xi8>, index -> tensor<?x4xi8>, tensor<?x4xi32>
func.func @clauses(%x: tensor<9x4xi8>, %k: index) {
  %v, %p = red.dynamic_topk min %x, %k unsigned axis = 0 : tensor<9x4xi8>, index -> tensor<?x4xi8>, tensor<?x4xi32>
  return
}

// -----

func.func @refused(%x: tensor<9xf32>, %k: index) {
  // expected-error@+1 {{expected the result type 'tensor<?xf32>', found 'tensor<3xf32>'}}
  %v, %p = red.dynamic_topk max %x, %k : tensor<9xf32>, index -> tensor<3xf32>, tensor<3xi64>
  return
}

// -----

func.func @refused(%x: tensor<9xf32>, %k: index) {
  // expected-error@+1 {{expected min or max, found sum}}
  %v, %p = red.dynamic_topk sum %x, %k : tensor<9xf32>, index -> tensor<?xf32>, tensor<?xi64>
  return
}
