// Tensors pass through loops of branches, and memrefs beside them.

// RUN: red-opt %s --red-to-cpu | %run | FileCheck %s
// RUN: red-opt %s --red-prepare | red-opt --red-to-nvvm=emulate | %emulate | FileCheck %s

// CHECK: 160
// CHECK-NEXT: 280
func.func @main() {
  %x = arith.constant dense<1.0> : tensor<40xf32>
  %limit = arith.constant 100.0 : f32
  %zero = arith.constant 0.0 : f32
  %total = memref.alloc() : memref<f32>
  memref.store %zero, %total[] : memref<f32>
  cf.br ^loop(%x, %total : tensor<40xf32>, memref<f32>)
^loop(%t: tensor<40xf32>, %m: memref<f32>):
  %r = red.reduce sum %t : tensor<40xf32> -> tensor<f32>
  %v = tensor.extract %r[] : tensor<f32>
  %before = memref.load %m[] : memref<f32>
  %after = arith.addf %before, %v : f32
  memref.store %after, %m[] : memref<f32>
  %u = arith.addf %t, %t : tensor<40xf32>
  %goes_on = arith.cmpf olt, %v, %limit : f32
  cf.cond_br %goes_on, ^loop(%u, %m : tensor<40xf32>, memref<f32>), ^end
^end:
  vector.print %v : f32
  %all = memref.load %total[] : memref<f32>
  vector.print %all : f32
  memref.dealloc %total : memref<f32>
  return
}
