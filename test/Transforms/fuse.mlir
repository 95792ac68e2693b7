// RUN: red-opt %s --red-fuse --allow-unregistered-dialect | FileCheck %s

// An op that is not fused is not even folded.
// CHECK-LABEL: @leaves_others
// CHECK: arith.addi
// CHECK: %[[X:.*]] = "other.source"
// CHECK: red.generic ins(%[[X]] : tensor<8x4xf32>) outs
// CHECK-NOT: red.generic
// CHECK: "other.sink"
func.func @leaves_others() {
  %one = arith.constant 1 : i32
  %unused = arith.addi %one, %one : i32
  %x = "other.source"() : () -> tensor<8x4xf32>
  %two = arith.constant dense<2.0> : tensor<8x4xf32>
  %p = arith.mulf %x, %two : tensor<8x4xf32>
  %y = red.reduce max %p axis = -1 keepdim : tensor<8x4xf32> -> tensor<8x1xf32>
  "other.sink"(%y) : (tensor<8x1xf32>) -> ()
  return
}

// It is stored anyway, so it is not computed again.
// CHECK-LABEL: @costly_and_shared
// CHECK: %[[E:.*]] = math.exp
// CHECK: red.generic ins(%[[E]] :
func.func @costly_and_shared(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<f32>) {
  %e = math.exp %x : tensor<8xf32>
  %y = red.reduce sum %e : tensor<8xf32> -> tensor<f32>
  return %e, %y : tensor<8xf32>, tensor<f32>
}

// CHECK-LABEL: @computed_once_for_each_row
// CHECK: %[[R:.*]] = math.rsqrt
// CHECK: red.generic ins(%arg0, %[[R]] :
func.func @computed_once_for_each_row(%x: tensor<8x4xf32>, %s: tensor<8xf32>) -> tensor<4xf32> {
  %r = math.rsqrt %s : tensor<8xf32>
  %empty = tensor.empty() : tensor<8x4xf32>
  %wide = linalg.broadcast ins(%r : tensor<8xf32>) outs(%empty : tensor<8x4xf32>) dimensions = [1]
  %p = arith.mulf %wide, %x : tensor<8x4xf32>
  %y = red.reduce sum %p axis = 0 : tensor<8x4xf32> -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// The memory behind a tensor may be gone by the time of a later op.
// CHECK-LABEL: @reads_before_the_free
// CHECK: red.generic
// CHECK: memref.dealloc
// CHECK: arith.negf %{{.*}} : tensor<f32>
func.func @reads_before_the_free(%m: memref<8xf32>) -> tensor<f32> {
  %x = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
  %y = red.reduce sum %x : tensor<8xf32> -> tensor<f32>
  memref.dealloc %m : memref<8xf32>
  %z = arith.negf %y : tensor<f32>
  return %z : tensor<f32>
}

// CHECK-LABEL: @stays_behind_its_guard
// CHECK: cf.assert
// CHECK: red.generic ins(%arg0 : tensor<?x4xf32>) late(%arg1 :
func.func @stays_behind_its_guard(%x: tensor<?x4xf32>, %b: tensor<?xf32>, %fits: i1) -> tensor<?xf32> {
  %y = red.reduce sum %x axis = 1 : tensor<?x4xf32> -> tensor<?xf32>
  cf.assert %fits, "the extents differ"
  %z = arith.addf %y, %b : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @other_extents
// CHECK-COUNT-2: red.generic
func.func @other_extents(%x: tensor<8xf32>) -> (tensor<f32>, tensor<f32>) {
  %head = tensor.extract_slice %x[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %0 = red.reduce sum %x : tensor<8xf32> -> tensor<f32>
  %1 = red.reduce max %head : tensor<4xf32> -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}

// A transposed use of one result would need another slice's.
// CHECK-LABEL: @other_slices
// CHECK: red.generic
// CHECK: linalg.generic
func.func @other_slices(%x: tensor<3x3x8xf32>) -> tensor<3x3xf32> {
  %y = red.reduce sum %x axis = 2 : tensor<3x3x8xf32> -> tensor<3x3xf32>
  %empty = tensor.empty() : tensor<3x3xf32>
  %z = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%y, %y : tensor<3x3xf32>, tensor<3x3xf32>) outs(%empty : tensor<3x3xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %0 = arith.subf %a, %b : f32
    linalg.yield %0 : f32
  } -> tensor<3x3xf32>
  return %z : tensor<3x3xf32>
}
