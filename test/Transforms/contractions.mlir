// RUN: red-opt %s --convert-linalg-to-red=contractions --red-fuse --red-fuse-maps --red-fuse-contractions --red-tile-nests | FileCheck %s --strict-whitespace
// RUN: red-opt %s --red-to-cpu=contractions=false --mlir-print-ir-after=red-fuse 2>&1 -o /dev/null | FileCheck %s --check-prefix=LEFT

// The bias, and the activation behind the reshape, join the matmul. Its weight is read in place.
// CHECK-LABEL: func @layer
// CHECK-NOT: linalg.
// CHECK: red.generic ins(%arg0, %arg1 : {{.*}}) late(%arg2
// CHECK-SAME: extents [4, 8, 48, 16] reduce [3] {{.*}} form = contraction
// CHECK: math.tanh
// CHECK-NOT: red.generic
// CHECK: return
// LEFT: linalg.matmul
func.func @layer(%x: tensor<4x8x16xf32>, %w: tensor<48x16xf32>, %bias: tensor<48xf32>) -> tensor<4x8x48xf32> {
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<4x8x16xf32> into tensor<32x16xf32>
  %0 = tensor.empty() : tensor<16x48xf32>
  %turned = linalg.transpose ins(%w : tensor<48x16xf32>) outs(%0 : tensor<16x48xf32>) permutation = [1, 0]
  %1 = tensor.empty() : tensor<32x48xf32>
  %start = linalg.broadcast ins(%bias : tensor<48xf32>) outs(%1 : tensor<32x48xf32>) dimensions = [0]
  %y = linalg.matmul ins(%rows, %turned : tensor<32x16xf32>, tensor<16x48xf32>) outs(%start : tensor<32x48xf32>) -> tensor<32x48xf32>
  %whole = tensor.expand_shape %y [[0, 1], [2]] output_shape [4, 8, 48] : tensor<32x48xf32> into tensor<4x8x48xf32>
  %active = math.tanh %whole : tensor<4x8x48xf32>
  return %active : tensor<4x8x48xf32>
}

// Each direction computes the distances for itself, in bands of its own points.
// CHECK-LABEL: func @both_ways
// CHECK-NOT: tensor<8000x4000xf32>
// CHECK-COUNT-2: scf.for
// CHECK: form = contraction
// CHECK-NOT: tensor<8000x4000xf32>
// CHECK: return
func.func @both_ways(%x: tensor<8000x3xf32>, %y: tensor<4000x3xf32>) -> (tensor<8000xf32>, tensor<4000xf32>) {
  %0 = tensor.empty() : tensor<8000x4000x3xf32>
  %a = linalg.broadcast ins(%x : tensor<8000x3xf32>) outs(%0 : tensor<8000x4000x3xf32>) dimensions = [1]
  %b = linalg.broadcast ins(%y : tensor<4000x3xf32>) outs(%0 : tensor<8000x4000x3xf32>) dimensions = [0]
  %gap = arith.subf %a, %b : tensor<8000x4000x3xf32>
  %distance = red.reduce l2 %gap axis = 2 : tensor<8000x4000x3xf32> -> tensor<8000x4000xf32>
  %of_x = red.reduce min %distance axis = 1 : tensor<8000x4000xf32> -> tensor<8000xf32>
  %of_y = red.reduce min %distance axis = 0 : tensor<8000x4000xf32> -> tensor<4000xf32>
  return %of_x, %of_y : tensor<8000xf32>, tensor<4000xf32>
}

// CHECK-LABEL: func @returned
// CHECK-NOT: scf.for
// CHECK: return
func.func @returned(%a: tensor<8000x3xf32>, %b: tensor<3x4000xf32>) -> (tensor<8000x4000xf32>, tensor<8000xf32>) {
  %p = red.matmul %a, %b : tensor<8000x3xf32>, tensor<3x4000xf32> -> tensor<8000x4000xf32>
  %largest = red.reduce max %p axis = 1 : tensor<8000x4000xf32> -> tensor<8000xf32>
  return %p, %largest : tensor<8000x4000xf32>, tensor<8000xf32>
}

// With one broadcast operand, the time goes to reading the other.
// CHECK-LABEL: func @weighted
// CHECK-NOT: contraction
// CHECK: return
func.func @weighted(%x: tensor<80x30xf32>, %w: tensor<30xf32>) -> tensor<80xf32> {
  %weights = linalg.broadcast ins(%w : tensor<30xf32>) outs(%x : tensor<80x30xf32>) dimensions = [0]
  %terms = arith.mulf %x, %weights : tensor<80x30xf32>
  %y = red.reduce sum %terms axis = 1 : tensor<80x30xf32> -> tensor<80xf32>
  return %y : tensor<80xf32>
}
