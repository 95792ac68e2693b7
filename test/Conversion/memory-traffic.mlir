// RUN: red-opt %s --split-input-file --red-tile-cpu=cpu=x86-64-v3 --convert-red-to-vector | FileCheck %s

// Results that outweigh their input stream out, and each task waits for them.
// CHECK-LABEL: func private @red_argmax_0_task
// CHECK: nontemporal = true
// CHECK: call @red_fence() {no_inline}
// CHECK: llvm.fence
func.func @large_results(%x: tensor<8000000x2xf16>) -> tensor<8000000xi64> {
  %0 = red.argreduce max %x axis = 1 : tensor<8000000x2xf16> -> tensor<8000000xi64>
  return %0 : tensor<8000000xi64>
}

// -----

// A large input is prefetched into L2. Its fewer results stay in the cache.
// CHECK-LABEL: func @large_input
// CHECK-NOT: nontemporal
// CHECK: memref.prefetch {{.*}}locality<2>{{.*}}xf32
// CHECK-NOT: nontemporal
func.func @large_input(%x: tensor<2000000x8xf32>) -> tensor<2000000xi64> {
  %0 = red.argreduce max %x axis = 1 : tensor<2000000x8xf32> -> tensor<2000000xi64>
  return %0 : tensor<2000000xi64>
}

// -----

// An input that is loaded an element at a time is not prefetched, but its results stream too.
// CHECK-LABEL: func @large_results_of_a_view
// CHECK: nontemporal = true
func.func @large_results_of_a_view(%x: tensor<8000000x9xf16>) -> tensor<8000000xi64> {
  %0 = tensor.extract_slice %x[0, 0] [8000000, 2] [1, 5] : tensor<8000000x9xf16> to tensor<8000000x2xf16>
  %1 = red.argreduce max %0 axis = 1 : tensor<8000000x2xf16> -> tensor<8000000xi64>
  return %1 : tensor<8000000xi64>
}

// -----

// CHECK-LABEL: func @cached
// CHECK-NOT: {{nontemporal|memref.prefetch}}
func.func @cached(%x: tensor<8000x2xf16>) -> tensor<8000xi64> {
  %0 = red.argreduce max %x axis = 1 : tensor<8000x2xf16> -> tensor<8000xi64>
  return %0 : tensor<8000xi64>
}
