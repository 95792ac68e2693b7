// A choice between memrefs of narrow floats is no arithmetic on those floats.

// RUN: red-opt %s --red-to-cpu=cpu=x86-64 | FileCheck %s

// CHECK-LABEL: llvm.func @first_of_either
// CHECK: llvm.select {{.*}} !llvm.struct
func.func @first_of_either(%which: i1, %a: memref<?xbf16>, %b: memref<?xbf16>) -> bf16 {
  %zero = arith.constant 0 : index
  %chosen = arith.select %which, %a, %b : memref<?xbf16>
  %first = memref.load %chosen[%zero] : memref<?xbf16>
  return %first : bf16
}
