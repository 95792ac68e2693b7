// A valid program beyond a limit gets a located error in red's words.

// RUN: red-opt %s --red-to-cpu --allow-unregistered-dialect --split-input-file --verify-diagnostics
// RUN: red-opt %s --red-to-nvvm --allow-unregistered-dialect --split-input-file --verify-diagnostics

module {
  // expected-error@+1 {{expected all functions in the top module, found a nested module; this is a limit of red}}
  module @inner {
    func.func @f() { return }
  }
}

// -----

gpu.module @kernels {
  gpu.func @f(%x: tensor<4xf32>) {
    // expected-error@+1 {{expected tensors and reductions in a func.func of the top module, outside GPU code, found 'red.reduce' elsewhere}}
    %y = red.reduce sum %x : tensor<4xf32> -> tensor<f32>
    gpu.return
  }
}

// -----

func.func @small_float(%x: f8E3M4) -> f8E3M4 {
  // expected-error@+1 {{expected arithmetic on f8E4M3FN, f8E5M2, f16, bf16, f32 or a wider float, found 'arith.addf' on f8E3M4}}
  %y = arith.addf %x, %x : f8E3M4
  return %y : f8E3M4
}

// -----

func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error@+2 {{expected a use of tensors that MLIR can bufferize}}
  // expected-note@+1 {{MLIR says: op was not bufferized}}
  %y = "mine.scan"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @dma(%tag: memref<1xi32>, %n: index) {
  // expected-error@+1 {{expected an op that lowers to the LLVM dialect, found 'memref.dma_wait'}}
  memref.dma_wait %tag[%n], %n : memref<1xi32>
  return
}
