// RUN: red-opt %s --convert-red-to-vector --split-input-file --verify-diagnostics
// RUN: %fails red-opt %s --convert-red-to-vector=threads=-1 --split-input-file 2>&1 | FileCheck %s
// CHECK: error: expected `threads` from 0 to 4096, found -1

func.func @wrong_family(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a schedule that covers its layout, found none of the versions sure to fit; a strided `rows` would}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 128, grain = 1, versions = [<columns, strip = 8>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

module attributes {red.cpu = "x86-64"} {
  func.func @two_cpus(%x: tensor<4xf32>) -> tensor<f32> {
    // expected-error@+1 {{expected a schedule for the module's CPU, "x86-64", found one for "native"}}
    %0 = red.reduce sum %x : tensor<4xf32> -> tensor<f32>
    return %0 : tensor<f32>
  }
}

// -----

%x = tensor.empty() : tensor<4xf32>
// expected-error@+1 {{expected a reduction in a function of the top module}}
%0 = red.reduce sum %x : tensor<4xf32> -> tensor<f32>
