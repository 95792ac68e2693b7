// RUN: red-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected at least one input and one output}}
  "red.generic"(%x) <{static_extents = array<i64: 4>, reduced_dims = array<i64: 0>, maps = [],
                      operandSegmentSizes = array<i32: 1, 0, 0, 0, 0, 0>}> ({
  ^bb0(%a: f32):
    red.yield %a : f32
  }) : (memref<4xf32>) -> ()
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<i4>) {
  // expected-error@+1 {{expected a supported element type, found 'i4'}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<i4>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected all tensors or all memrefs, found both}}
  red.generic ins(%x : tensor<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected no negative extent, found -4}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [-4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected ascending reduced dimensions below 1, found 1}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [1] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected 2 maps, found 1}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected a linear map from 1 dimensions and 0 symbols to 'memref<4xf32>'}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i mod 2)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected only inputs to use the reduced dimension 0}}
  red.generic ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected a combiner and no red.rank in the form `reduction`, found 1 inputs, 0 combiners and 0 of red.rank}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    red.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected a body of type '(f32) -> f32', found '(f32, f32) -> f32'}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32, %b: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    // expected-error@+1 {{cannot be in a reduction: expected an elementwise op on scalars}}
    %m = memref.alloc() : memref<f32>
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    // expected-error@+1 {{expected a term made of the inputs}}
    %t = red.combine %s <sum, input = f32, acc = f32, result = f32>
    red.yield %t : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    // expected-error@+1 {{expected values of a whole slice}}
    red.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%a: f32):
    // expected-error@+1 {{expected the combiner's types, 'f64' and 'f64', found 'f32' and 'f32'}}
    %s = "red.combine"(%a) <{combiner = #red.combiner<sum, input = f64, acc = f64, result = f64>}> : (f32) -> f32
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32, strided<[2]>>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a buffer of stride 1 in the default memory space}}
  red.strided ins(%x : memref<4xf32, strided<[2]>>) outs(%y : memref<1xf32>) offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0) {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected 2 offsets, found 1}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>) offsets [0] kept(1 by [1, 1]) reduced(4 by [1] weight 0) {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected kept groups with 2 strides and reduced groups with 1}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>) offsets [0, 0] kept(1 by [1]) reduced(4 by [1] weight 0) {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected 1 dynamic layout operands, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>) offsets [-9223372036854775808, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0) {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf8E5M2>, %y: memref<1xf32>) {
  red.strided ins(%x : memref<4xf8E5M2>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0) {
  ^bb0(%a: f8E5M2):
    // expected-error@+1 {{expected a combiner without 8-bit floats or index}}
    %s = red.combine %a <sum, input = f8E5M2, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

// expected-error@+1 {{expected argmin or argmax of f32, f64 or a wide integer for `with_element`, found argmax of 'f16'}}
#half = #red.combiner<argmax, input = f16, acc = f16, result = i64, with_element = true>

// -----

// expected-error@+1 {{expected one integer type throughout for bit_or of 'i8', found 'i16'}}
#widening = #red.combiner<bit_or, input = i8, acc = i16, result = i16>

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected only late inputs and elementwise ops in the form `map`}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] form = map {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected one red.rank and no combiner in the form `sort`}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] form = sort {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected a combiner and no red.rank in the form `staged`}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] form = staged {
  ^bb0(%a: f32):
    %p, %s = red.rank %a descending : f32 -> i64
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error@+1 {{expected a sort to have one reduced dimension, which is not the last}}
  red.generic ins(%x : memref<4xf32>) outs(%y : memref<f32>) extents [4] reduce [0] maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] form = sort {
  ^bb0(%a: f32):
    %p, %s = red.rank %a descending : f32 -> i64
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%none: memref<0x8xf32>, %ids: memref<4xi64>, %table: memref<9x8xf32>, %y: memref<8xf32>) {
  red.generic ins(%none, %ids, %table : memref<0x8xf32>, memref<4xi64>, memref<9x8xf32>) outs(%y : memref<8xf32>) extents [4, 8] reduce [0]
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (j)>] {
  ^bb0(%stand_in: f32, %id: i64, %t: f32):
    // expected-error@+1 {{the table to have no other use}}
    %e = red.gather %t[%id] axes [0] for %t : f32
    %s = red.combine %e <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%none: memref<0x8xf32>, %ids: memref<4xi64>, %table: memref<9x8xf32>, %y: memref<8xf32>) {
  red.generic ins(%none, %ids, %table : memref<0x8xf32>, memref<4xi64>, memref<9x8xf32>) outs(%y : memref<8xf32>) extents [4, 8] reduce [0]
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (j)>] {
  ^bb0(%stand_in: f32, %id: i64, %t: f32):
    // expected-error@+1 {{an index for each, found 2 and 1}}
    %e = red.gather %t[%id] axes [0, 1] for %stand_in : f32
    %s = red.combine %e <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%none: memref<0x8xf32>, %ids: memref<4xi64>, %table: memref<9x8xf32>, %y: memref<8xf32>) {
  red.generic ins(%none, %ids, %table : memref<0x8xf32>, memref<4xi64>, memref<9x8xf32>) outs(%y : memref<8xf32>) extents [4, 8] reduce [0]
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (j)>] {
  ^bb0(%stand_in: f32, %id: i64, %t: f32):
    // expected-error@+1 {{expected ascending axes below 2, found 2}}
    %e = red.gather %t[%id] axes [2] for %stand_in : f32
    %s = red.combine %e <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%none: memref<0x8xf32>, %ids: memref<4xi64>, %table: memref<9x8xf32>, %y: memref<8xf32>) {
  red.generic ins(%none, %ids, %table : memref<0x8xf32>, memref<4xi64>, memref<9x8xf32>) outs(%y : memref<8xf32>) extents [4, 8] reduce [0]
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>] {
  ^bb0(%stand_in: f32, %id: i64, %t: f32):
    // expected-error@+1 {{expected the table's map to give 0 for axis 0}}
    %e = red.gather %t[%id] axes [0] for %stand_in : f32
    %s = red.combine %e <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%none: memref<0x8xf32>, %ids: memref<4xi64>, %table: memref<9x8xf32>, %y: memref<8xf32>) {
  // expected-error@+1 {{expected a contraction to gather only from late inputs}}
  red.generic ins(%none, %ids, %table : memref<0x8xf32>, memref<4xi64>, memref<9x8xf32>) outs(%y : memref<8xf32>) extents [4, 8] reduce [0]
      maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (j)>] form = contraction {
  ^bb0(%stand_in: f32, %id: i64, %t: f32):
    %e = red.gather %t[%id] axes [0] for %stand_in : f32
    %s = red.combine %e <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}
