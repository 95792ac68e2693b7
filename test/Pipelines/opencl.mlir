// REQUIRES: pocl
// RUN: red-opt %s --red-to-opencl > %t
// RUN: %run %t | FileCheck %s
// RUN: rm -rf %t.none && mkdir %t.none
// RUN: %fails env OCL_ICD_VENDORS=%t.none %run %t 2>&1 | FileCheck %s --check-prefix=NONE
// RUN: %fails red-opt %s --red-to-opencl=group-size=16 2>&1 | FileCheck %s --check-prefix=SMALL

// CHECK: [1.5, 5.5]
// NONE: no OpenCL device is available. Install an ICD loader
// SMALL: expected a `group-size` from 32

func.func private @printMemrefF32(tensor<*xf32>)

func.func @mean(%x: tensor<2x?xf32>) -> tensor<2xf32> attributes {no_inline} {
  %y = red.reduce mean %x axis = 1 : tensor<2x?xf32> -> tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @main() {
  %x = arith.constant dense<[[0.0, 1.0, 2.0, 3.0], [4.0, 5.0, 6.0, 7.0]]> : tensor<2x4xf32>
  %any = tensor.cast %x : tensor<2x4xf32> to tensor<2x?xf32>
  %y = call @mean(%any) : (tensor<2x?xf32>) -> tensor<2xf32>
  %shown = tensor.cast %y : tensor<2xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}
