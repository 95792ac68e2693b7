// RUN: red-opt %s --red-tile-cpu=cpu=x86-64 --red-bufferize --red-map-moves --red-tile-cpu --mlir-print-local-scope | FileCheck %s
// RUN: red-opt %s --red-tile-cpu=cpu=x86-64 --red-to-cpu | FileCheck %s --check-prefix=LOWERED

// The copy becomes a map only after the sum has been given its CPU.
// CHECK: red.strided {{.*}} schedule #red.cpu_schedule<cpu = "x86-64",
// CHECK: red.strided {{.*}} map schedule #red.cpu_schedule<cpu = "x86-64",
// LOWERED: llvm.func @sum_and_copy
func.func @sum_and_copy(%x: tensor<512x512xf32>) -> (tensor<512xf32>, tensor<512x300xf32>) {
  %sum = red.reduce sum %x axis = 1 : tensor<512x512xf32> -> tensor<512xf32>
  %left = tensor.extract_slice %x[0, 0] [512, 300] [1, 1] : tensor<512x512xf32> to tensor<512x300xf32>
  return %sum, %left : tensor<512xf32>, tensor<512x300xf32>
}
