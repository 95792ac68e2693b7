// RUN: red-opt %s --red-fuse --red-fuse-maps --red-bufferize --red-map-moves --mlir-print-local-scope | FileCheck %s
// RUN: red-opt %s --red-fuse --red-fuse-maps --red-bufferize --red-map-moves --convert-red-to-vector | FileCheck %s --check-prefix=CORES

// Each half is one map, which reads the argument and writes into the result.
// CHECK-LABEL: func @rotate_halves
// CHECK-SAME: (%[[X:.*]]: memref<16x4x64xf32>)
// CHECK: %[[Y:.*]] = memref.alloc
// CHECK-NOT: memref.alloc
// CHECK: memref.subview %[[Y]][0, 0, 0] [4, 16, 32]
// CHECK: red.generic late(%[[X]] :
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.negf
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: memref.subview %[[Y]][0, 0, 32] [4, 16, 32]
// CHECK: red.generic late(%[[X]] :
// CHECK-NOT: {{memref.copy|red.generic}}
// CHECK: return %[[Y]]
func.func @rotate_halves(%x: tensor<16x4x64xf32>) -> tensor<4x16x64xf32> {
  %empty = tensor.empty() : tensor<4x16x64xf32>
  %heads = linalg.transpose ins(%x : tensor<16x4x64xf32>) outs(%empty : tensor<4x16x64xf32>) permutation = [1, 0, 2]
  %first = tensor.extract_slice %heads[0, 0, 0] [4, 16, 32] [1, 1, 1] : tensor<4x16x64xf32> to tensor<4x16x32xf32>
  %second = tensor.extract_slice %heads[0, 0, 32] [4, 16, 32] [1, 1, 1] : tensor<4x16x64xf32> to tensor<4x16x32xf32>
  %negated = arith.negf %second : tensor<4x16x32xf32>
  %y = tensor.concat dim(2) %negated, %first : (tensor<4x16x32xf32>, tensor<4x16x32xf32>) -> tensor<4x16x64xf32>
  return %y : tensor<4x16x64xf32>
}

// Only the border is filled, and the contraction writes the inside.
// CHECK-LABEL: func @pad_long_rows
// CHECK: %[[Y:.*]] = memref.alloc
// CHECK-NOT: memref.alloc
// CHECK: linalg.fill {{.*}} memref<1x202xf32
// CHECK: linalg.fill {{.*}} memref<3x202xf32
// CHECK: red.generic scalars({{.*}} extents [200, 2]
// CHECK: red.generic ins({{.*}} outs({{.*}}strided<[202, 1], offset: ?>{{.*}} contraction
// CHECK-NOT: memref.copy
// CHECK: return %[[Y]]
func.func @pad_long_rows(%x: tensor<200x200xf32>, %value: f32) -> tensor<204x202xf32> {
  %product = red.matmul %x, %x : tensor<200x200xf32>, tensor<200x200xf32> -> tensor<200x200xf32>
  %y = tensor.pad %product low[1, 2] high[3, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<200x200xf32> to tensor<204x202xf32>
  return %y : tensor<204x202xf32>
}

// CHECK-LABEL: func @pad_short_rows
// CHECK: red.generic scalars({{.*}} extents [512, 9, 9]
// CHECK: red.generic late({{.*}} extents [512, 7, 7]
// CHECK-NOT: {{memref.copy|red.generic}}
// CHECK: return
func.func @pad_short_rows(%x: tensor<512x7x7xf32>, %value: f32) -> tensor<512x9x9xf32> {
  %y = tensor.pad %x low[0, 1, 1] high[0, 1, 1] {
  ^bb0(%c: index, %i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<512x7x7xf32> to tensor<512x9x9xf32>
  return %y : tensor<512x9x9xf32>
}

// A reduction keeps its dense result, and so its order of addition.
// CHECK-LABEL: func @join_sums
// CHECK: red.generic ins({{.*}} outs(%[[SUMS:.*]] : memref<40x3xf32>)
// CHECK: red.generic late(%[[SUMS]] :
func.func @join_sums(%x: tensor<900x40x3xf32>, %other: tensor<40x3xf32>) -> tensor<40x6xf32> {
  %sums = red.reduce sum %x axis = 0 : tensor<900x40x3xf32> -> tensor<40x3xf32>
  %y = tensor.concat dim(1) %sums, %other : (tensor<40x3xf32>, tensor<40x3xf32>) -> tensor<40x6xf32>
  return %y : tensor<40x6xf32>
}

// CORES-LABEL: func @equal_pieces
// CORES: call @[[CORE:red_map_[0-9]+]](
// CORES: call @[[CORE]](
// CORES: call @[[CORE]](
func.func @equal_pieces(%x: tensor<9x20xi8>) -> tensor<9x60xi8> {
  %y = tensor.concat dim(1) %x, %x, %x : (tensor<9x20xi8>, tensor<9x20xi8>, tensor<9x20xi8>) -> tensor<9x60xi8>
  return %y : tensor<9x60xi8>
}

// CHECK-LABEL: func @large_splat
// CHECK: red.generic outs({{.*}} extents [100000]
func.func @large_splat() -> tensor<100000xf32> {
  %y = arith.constant dense<2.0> : tensor<100000xf32>
  return %y : tensor<100000xf32>
}

// A small dense copy, views that may overlap, and a type that no kernel takes.
// CHECK-LABEL: func @left_alone
// CHECK-NOT: red.generic
// CHECK-COUNT-3: memref.copy
// CHECK-NOT: red.generic
func.func @left_alone(%a: memref<1000xf32>, %b: memref<1000xf32>, %c: memref<?xi4>, %d: memref<?xi4>) {
  memref.copy %a, %b : memref<1000xf32> to memref<1000xf32>
  %early = memref.subview %a[0] [400] [2] : memref<1000xf32> to memref<400xf32, strided<[2]>>
  %late = memref.subview %a[2] [400] [2] : memref<1000xf32> to memref<400xf32, strided<[2], offset: 2>>
  memref.copy %late, %early : memref<400xf32, strided<[2], offset: 2>> to memref<400xf32, strided<[2]>>
  memref.copy %c, %d : memref<?xi4> to memref<?xi4>
  return
}
