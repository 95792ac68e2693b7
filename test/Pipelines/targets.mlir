// RUN: red-opt %s --red-to-cpu=cpu=x86-64-v3 | FileCheck %s
// CHECK: llvm.func @f({{.*}}target_cpu = "x86-64-v3", target_features = #llvm.target_features<[{{.*}}"+avx2"
// CHECK: llvm.func internal @red_sum_0({{.*}}target_cpu = "x86-64-v3"

// RUN: %fails red-opt %s --convert-red-to-vector --red-to-cpu=cpu=x86-64 2>&1 | FileCheck %s --check-prefix=MIXED
// MIXED: error: expected the CPU of the module's kernels, "native", found "x86-64"

// RUN: %fails red-opt %s --red-lower-to-llvm 2>&1 | FileCheck %s --check-prefix=LEFT
// LEFT: targets.mlir:{{[0-9]+}}:{{[0-9]+}}: error: expected an op that lowers to the LLVM dialect

func.func @f(%x: tensor<64x100xf32>) -> tensor<64xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<64x100xf32> -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
