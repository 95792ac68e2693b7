// RUN: red-opt %s --convert-red-to-gpu --split-input-file | FileCheck %s --implicit-check-not=nvvm

// Operands travel to the device and back around the core.
// CHECK-LABEL: func @rows_of_256
// CHECK: %[[IN:.*]] = gpu.alloc
// CHECK-NEXT: gpu.memcpy %[[IN]],
// CHECK: %[[OUT:.*]] = gpu.alloc
// CHECK-NOT: gpu.memcpy
// CHECK: call @red_var_0(%[[IN]], %[[OUT]],
// CHECK: gpu.memcpy %{{.*}}, %[[OUT]]

// CHECK: gpu.func @red_var_0_rows_x4
// CHECK-NOT: {{workgroup|gpu.barrier}}
// CHECK: vector.load {{.*}} {alignment = 16 : i64}
// CHECK-NOT: {{workgroup|gpu.barrier}}
// CHECK: gpu.shuffle xor
// CHECK-NOT: {{workgroup|gpu.barrier}}
func.func @rows_of_256(%x: tensor<1000x256xf32>) -> tensor<1000xf32> {
  %0 = red.reduce var %x axis = 1 : tensor<1000x256xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

// -----

// CHECK-LABEL: func @one_warp
// CHECK: gpu.launch_func {{.*}} blocks in (%c1{{[^,]*}}, {{.*}} threads in (%c32,
func.func @one_warp(%x: tensor<8x4xf32>) -> tensor<8xf32> {
  %0 = red.reduce max %x axis = 1 : tensor<8x4xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// There is one launch, in which the last block to finish merges the parts.
// CHECK-LABEL: func @full_reduction
// CHECK: call @redGpuTakeCounters
// CHECK: gpu.launch_func {{.*}}_rows_x4 blocks in (%c8192
// CHECK-NOT: gpu.launch_func {{.*}}_merge
// CHECK: call @redGpuTakeStatus
// CHECK: gpu.func @red_sum_0_rows_x4({{.*}} workgroup(
// CHECK: gpu.shuffle
// CHECK: gpu.barrier
// CHECK: llvm.fence
// CHECK: memref.atomic_rmw addi {{.*}} -> i32
// CHECK: llvm.fence
func.func @full_reduction(%x: tensor<67108864xf32>) -> tensor<f32> {
  %0 = red.reduce sum %x : tensor<67108864xf32> -> tensor<f32>
  return %0 : tensor<f32>
}
