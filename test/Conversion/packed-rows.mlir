// RUN: red-opt %s --red-tile-cpu=cpu=x86-64-v3 --convert-red-to-vector | FileCheck %s

// The position of a lone element needs no input, so none is prefetched.
// CHECK-LABEL: func private @red_argmax_0_packed_rows
// CHECK-NOT: memref.prefetch {{.*}}xf32
// CHECK: return
func.func @lone_position(%x: tensor<?x1xf32>) -> tensor<?xi64> {
  %0 = red.argreduce max %x axis = 1 : tensor<?x1xf32> -> tensor<?xi64>
  return %0 : tensor<?xi64>
}

// CHECK-LABEL: func private @red_max_1_packed_rows
// CHECK: memref.prefetch {{.*}}xf32
func.func @lone_element(%x: tensor<?x1xf32>) -> tensor<?xf32> {
  %0 = red.reduce max %x axis = 1 : tensor<?x1xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// Tiny rows that lie apart still get a lane each.
// CHECK-LABEL: func private @red_sum_2_packed_rows
// CHECK-COUNT-3: vector.from_elements {{.*}} : vector<8xf32>
func.func @rows_apart(%x: tensor<5000x20xf32>) -> tensor<5000xf32> {
  %rows = tensor.extract_slice %x[0, 0] [5000, 3] [1, 1] : tensor<5000x20xf32> to tensor<5000x3xf32>
  %0 = red.reduce sum %rows axis = 1 : tensor<5000x3xf32> -> tensor<5000xf32>
  return %0 : tensor<5000xf32>
}
