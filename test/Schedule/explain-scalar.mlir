// Each op that stays scalar gets a remark, and no other op gets that one.

// RUN: red-opt %s --red-explain --verify-diagnostics -o /dev/null

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#same = affine_map<(i) -> (i)>
!M = tensor<8x8xf32>
!V = tensor<8xf32>

func.func @reductions(%x: !M, %v: !V) -> (!V, !M, !V) {
  // expected-remark-re@+1 {{'linalg.generic' stays scalar, because it was not raised: output 1 {{.*}} depends on the running value of output 0}}
  %two_largest:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !M) outs(%v, %v : !V, !V) {
  ^bb0(%e: f32, %first: f32, %second: f32):
    %high = arith.maximumf %e, %first : f32
    %low = arith.minimumf %e, %first : f32
    %next = arith.maximumf %low, %second : f32
    linalg.yield %high, %next : f32, f32
  } -> (!V, !V)
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%x : !M) -> !M
  // expected-remark@+1 {{tiles of results in registers, because it is a contraction}}
  %product = linalg.matmul ins(%x, %x : !M, !M) outs(%zeros : !M) -> !M
  %unused = linalg.matmul ins(%x, %x : !M, !M) outs(%x : !M) -> !M
  %start = linalg.fill ins(%zero : f32) outs(%v : !V) -> !V
  %tangents = math.tan %x : !M
  // expected-remark@+1 {{'math.tan' stays scalar, because it calls libm for each element}}
  %sums = linalg.reduce { arith.addf } ins(%tangents : !M) outs(%start : !V) dimensions = [1]
  return %two_largest#1, %product, %sums : !V, !M, !V
}

func.func @others(%v: !V, %at: tensor<8xi32>, %z: tensor<8xcomplex<f32>>, %m: memref<8xf32>)
    -> (!V, !V, tensor<8xcomplex<f32>>, tensor<16xf32>, f32) {
  // expected-remark@+1 {{an elementwise map to f32}}
  %gathered = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%at : tensor<8xi32>) outs(%v : !V) {
  ^bb0(%position: i32, %out: f32):
    %i = arith.index_cast %position : i32 to index
    %e = tensor.extract %v[%i] : !V
    linalg.yield %e : f32
  } -> !V
  // expected-remark@+1 {{stays scalar, because the indices of operand 0 are not simply its loops}}
  %repeated = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, #same], iterator_types = ["parallel"]}
      ins(%v : !V) outs(%v : !V) {
  ^bb0(%e: f32, %out: f32):
    linalg.yield %e : f32
  } -> !V
  // expected-remark@+1 {{'linalg.map' stays scalar, because}}
  %negated = linalg.map { complex.neg } ins(%z : tensor<8xcomplex<f32>>) outs(%z : tensor<8xcomplex<f32>>)
  // expected-remark@+1 {{'linalg.exp' stays scalar, because an elementwise op becomes a kernel on tensors}}
  linalg.exp ins(%m : memref<8xf32>) outs(%m : memref<8xf32>)
  %joined = tensor.concat dim(0) %v, %v : (!V, !V) -> tensor<16xf32>

  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  // expected-remark@+1 {{'scf.for' stays scalar, because it is a loop over single elements}}
  %total = scf.for %i = %c0 to %c8 step %c1 iter_args(%sum = %zero) -> f32 {
    %e = tensor.extract %v[%i] : !V
    %next = arith.addf %sum, %e : f32
    scf.yield %next : f32
  }
  return %gathered, %repeated, %negated, %joined, %total : !V, !V, tensor<8xcomplex<f32>>, tensor<16xf32>, f32
}

func.func @moves(%x: !M, %z: tensor<8xcomplex<f32>>, %wide: tensor<8x100xf32>)
    -> (tensor<8x108xf32>, tensor<16xcomplex<f32>>, tensor<9x8xf32>) {
  // expected-remark@+1 {{an elementwise map to f32}}
  %joined = tensor.concat dim(1) %x, %wide : (!M, tensor<8x100xf32>) -> tensor<8x108xf32>
  // expected-remark@+1 {{'tensor.concat' stays scalar, because red does not take the element type}}
  %complex = tensor.concat dim(0) %z, %z : (tensor<8xcomplex<f32>>, tensor<8xcomplex<f32>>) -> tensor<16xcomplex<f32>>
  // expected-remark@+1 {{'tensor.pad' stays scalar, because it computes each element of its padding}}
  %padded = tensor.pad %x low[1, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    %edge = tensor.extract %x[%i, %j] : !M
    tensor.yield %edge : f32
  } : !M to tensor<9x8xf32>
  return %joined, %complex, %padded : tensor<8x108xf32>, tensor<16xcomplex<f32>>, tensor<9x8xf32>
}
