// RUN: red-opt %s --red-to-nvvm=memory=device | FileCheck %s

// The counts of digits take 2,052 bytes. Their sums come next, and are read 16
// bytes at a time, which faults on a GPU unless the PTX declares that alignment.

// CHECK: .shared .align 4 .b8 {{[a-z_0-9]+}}[2052];
// CHECK-SAME: .shared .align 16 .b8 {{[a-z_0-9]+}}[128];
// CHECK-SAME: ld.shared.v4.b32
func.func @median(%x: tensor<8x4096xf32>, %q: tensor<f64>) -> tensor<8xf32> {
  %y = red.quantile %x, %q axis = [1] : tensor<8x4096xf32>, tensor<f64> -> tensor<8xf32>
  return %y : tensor<8xf32>
}
