// The last block of a reduction needs both of its fences.

// RUN: red-opt %s --red-generalize --red-bufferize --convert-red-to-gpu -o %t
// RUN: red-opt %t --red-to-nvvm=emulate | %emulate -e main | FileCheck %s --check-prefix=SOUND
// SOUND: 40000

// Each kernel has a fence before its atomic, and one after it.
// RUN: awk '!/llvm.fence/ || ++seen %% 2 == 0' %t | red-opt --red-to-nvvm=emulate -o %t.release
// RUN: %fails %emulate %t.release -e main 2>&1 | FileCheck %s --check-prefix=RELEASE
// RELEASE: load of what another block stored, with no fence between that store and its atomic

// RUN: awk '!/llvm.fence/ || ++seen %% 2 == 1' %t | red-opt --red-to-nvvm=emulate -o %t.acquire
// RUN: %fails %emulate %t.acquire -e main 2>&1 | FileCheck %s --check-prefix=ACQUIRE
// ACQUIRE: load of what another block stored, with no fence between this block's atomic and the load

// Without `emulate`, the driver's log says why it cannot load the kernels.
// RUN: red-opt %s --red-to-nvvm -o %t.ptx
// RUN: %fails %emulate %t.ptx -e main 2>&1 | FileCheck %s --check-prefix=LOG
// LOG: cuLibraryLoadData failed with CUDA error 218
// LOG-NEXT: runs only modules that were compiled with `emulate`

func.func @total(%x: tensor<40000xf32>) -> tensor<f32> {
  %sum = red.reduce sum %x : tensor<40000xf32> -> tensor<f32>
  return %sum : tensor<f32>
}

func.func @main() {
  %ones = arith.constant dense<1.0> : tensor<40000xf32>
  %sum = call @total(%ones) : (tensor<40000xf32>) -> tensor<f32>
  %value = tensor.extract %sum[] : tensor<f32>
  vector.print %value : f32
  return
}
