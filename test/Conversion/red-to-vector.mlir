// RUN: red-opt %s --red-tile-cpu=cpu=x86-64-v3 --convert-red-to-vector > %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=omp. --implicit-check-not=red.strided
// RUN: red-opt %s --convert-red-to-vector=threads=1 | FileCheck %s --check-prefix=SERIAL \
// RUN:   --implicit-check-not=scf.parallel --implicit-check-not=redGetThreadCount
// SERIAL: func private @red_sum_1(

// Small work calls its core and nothing else. Equal ops share one.
// CHECK-LABEL: func @small
// CHECK-NOT: call
// CHECK: call @red_max_0(
// CHECK: call @redFail
// CHECK-NOT: call
// CHECK: call @red_max_0(
func.func @small(%x: tensor<8x4xf32>, %y: tensor<8x4xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = red.reduce max %x axis = 1 : tensor<8x4xf32> -> tensor<8xf32>
  %1 = red.reduce max %y axis = 1 : tensor<8x4xf32> -> tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: func @one_long_row
// CHECK: %[[THREADS:.*]] = call @redGetThreadCount
// CHECK: %[[BYTES:.*]] = call @red_sum_1_workspace(%[[THREADS]])
// CHECK: %[[WORKSPACE:.*]] = memref.alloc(%[[BYTES]])
// CHECK: call @red_sum_1({{.*}}, %[[WORKSPACE]], %{{.*}}, %[[THREADS]])
// CHECK: memref.dealloc %[[WORKSPACE]]
func.func @one_long_row(%x: tensor<100000000xf32>) -> tensor<f32> {
  %0 = red.reduce sum %x : tensor<100000000xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func private @red_max_0_packed_rows
// CHECK: vector.shuffle

// The core checks its workspace before it starts, and allocates nothing.
// CHECK-LABEL: func private @red_sum_1(
// CHECK-SAME: memref<?xi8>, %{{.*}}: !llvm.ptr {red.context}, %{{.*}}: index {red.threads}) -> i32
// CHECK: call @red_sum_1_workspace
// CHECK: scf.parallel
// CHECK-NEXT: call @red_sum_1_task
// CHECK-NOT: memref.alloc(

// CHECK-LABEL: func private @red_sum_1_long_rows
// CHECK: scf.for {{.*}} -> (vector<16xf32>, vector<16xf32>, vector<16xf32>, vector<16xf32>)
// CHECK-COUNT-4: vector.load {{.*}} vector<16xf32>
// CHECK-NOT: memref.alloc(
