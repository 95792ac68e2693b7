// What upstream's own passes make of the public ops.

// RUN: red-opt %s --cse | FileCheck %s --check-prefix=CSE
// RUN: red-opt %s --canonicalize | FileCheck %s --check-prefix=CANONICAL
// RUN: %fails red-opt %s --one-shot-bufferize 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: red-opt %s --one-shot-bufferize=allow-unknown-ops | FileCheck %s --check-prefix=ALLOWED
// RUN: red-opt %s --red-generalize --one-shot-bufferize=bufferize-function-boundaries -o %t
// RUN: FileCheck %s --check-prefix=BUFFERS < %t
// RUN: red-opt %t --red-to-cpu -o /dev/null

// EARLY: has no form on memrefs; run --red-generalize or --red-fuse before bufferization
// ALLOWED: red.reduce var
// BUFFERS: red.generic ins(%arg0 : memref<
// BUFFERS-NOT: tensor<

!x = tensor<4x8xf32>
!row = tensor<4xf32>
!places = tensor<4xi64>

// CSE-LABEL: @clauses
// CSE: return %0, %0, %1, %1, %2, %2, %3, %3
func.func @clauses(%x: !x) -> (!row, !row, !places, !places, !x, !x, !x, !x) {
  %a = red.reduce var %x axis = 1 : !x -> !row
  %b = red.reduce var %x axis = 1 nan = propagate correction = 0 : !x -> !row
  %c = red.argreduce max %x axis = 1 tie = first : !x -> !places
  %d = red.argreduce max %x axis = 1 : !x -> !places
  %e = red.softmax %x : !x -> !x
  %f = red.softmax %x masked = nan : !x -> !x
  %g = red.normalize rms %x : !x -> !x
  %h = red.normalize rms %x eps = 1.0e-5 : !x -> !x
  return %a, %b, %c, %d, %e, %f, %g, %h : !row, !row, !places, !places, !x, !x, !x, !x
}

// CANONICAL-LABEL: @defaults_of_types
// CANONICAL: return %0, %0, %1
func.func @defaults_of_types(%x: !x) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %a = red.reduce sum %x : !x -> tensor<f32>
  %b = red.reduce sum %x axis = [-1, 0] acc = f32 : !x -> tensor<f32>
  %c = red.reduce sum %x acc = f64 : !x -> tensor<f32>
  return %a, %b, %c : tensor<f32>, tensor<f32>, tensor<f32>
}
