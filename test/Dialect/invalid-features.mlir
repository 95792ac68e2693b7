// Quantized input, axes as an operand, gradients and sorts.

// RUN: red-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3x!quant.uniform<i8:f32:0, {0.5, 0.25}>>) {
  // expected-error@+1 {{per-axis quantization}}
  %0 = red.reduce max %x : tensor<2x3x!quant.uniform<i8:f32:0, {0.5, 0.25}>> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x3x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error@+1 {{found per-axis quantization}}
  %0 = red.reduce max %x axis = 1 : tensor<2x3x!quant.uniform<i8:f32, 0.5>> -> tensor<2x!quant.uniform<i8:f32:0, {0.5, 0.25}>>
  return
}

// -----

func.func @f(%x: tensor<3x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error@+1 {{expected min, max, sum or mean for a quantized input, found var}}
  %0 = red.reduce var %x : tensor<3x!quant.uniform<i8:f32, 0.5>> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error@+1 {{expected a quantized or float result}}
  %0 = red.reduce sum %x : tensor<3x!quant.uniform<i8:f32, 0.5>> -> tensor<i32>
  return
}

// -----

func.func @f(%x: tensor<3x!quant.uniform<i4:f32, 0.5>>) {
  // expected-error@+1 {{expected integers of 8 to 16 bits}}
  %0 = red.reduce sum %x : tensor<3x!quant.uniform<i4:f32, 0.5>> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error@+1 {{expected no `unsigned`}}
  %0 = red.reduce sum %x unsigned : tensor<3x!quant.uniform<i8:f32, 0.5>> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error@+1 {{expected `acc` to be i64}}
  %0 = red.reduce sum %x acc = i32 : tensor<3x!quant.uniform<i8:f32, 0.5>> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected a plain result type}}
  %0 = red.reduce sum %x : tensor<3xf32> -> tensor<!quant.uniform<i8:f32, 0.5>>
  return
}

// -----

func.func @f(%x: tensor<3x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error@+1 {{expected a plain input type}}
  %0 = red.argsort %x : tensor<3x!quant.uniform<i8:f32, 0.5>> -> tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected integers of rank 0 or 1 as the axes}}
  %0 = red.reduce sum %x axis = %x : tensor<3xf32> : tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3xi32>) {
  // expected-error@+1 {{expected `axis` once}}
  %0 = red.reduce sum %x axis = %x : tensor<3xi32> axis = 0 : tensor<3xi32> -> tensor<i32>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error@+1 {{expected a kind that has a gradient, found any}}
  %0 = red.reduce_grad any %x, %x : tensor<f32>, tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<i32>) {
  // expected-error@+1 {{expected f16, bf16, f32, f64, f8E4M3FN or f8E5M2 throughout}}
  %0 = red.reduce_grad sum %x, %x : tensor<i32>, tensor<i32> -> tensor<i32>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected the gradient of a 'tensor<f32>'}}
  %0 = red.reduce_grad sum %x, %x : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<3xf32>'}}
  %0 = red.reduce_grad sum %x, %x axis = [] : tensor<3xf32>, tensor<3xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<3x2xf32>) {
  // expected-error@+1 {{expected one axis, found 2}}
  %0 = red.argsort %x axis = [0, 1] : tensor<3x2xf32> -> tensor<3x2xi64>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error@+1 {{expected an input that has an axis}}
  %0 = red.argsort %x : tensor<f32> -> tensor<i64>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{found 'nan'}}
  %0 = red.argsort %x nan = ignore : tensor<3xf32> -> tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<129xf32>) {
  // expected-error@+1 {{holds the last position, 128,}}
  %0 = red.argsort %x : tensor<129xf32> -> tensor<129xi8>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected an i8, i16, i32, i64 or index result for a sort}}
  %0 = red.argsort %x : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected the clause `k`}}
  %0:2 = red.topk max %x : tensor<3xf32> -> tensor<3xf32>, tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected `k` from 0 to 3, found 4}}
  %0:2 = red.topk max %x k = 4 : tensor<3xf32> -> tensor<4xf32>, tensor<4xi64>
  return
}

// -----

func.func @f(%x: tensor<?xf32>) {
  // expected-error@+1 {{expected `k` from 0 to the extent, found -1}}
  %0:2 = red.topk max %x k = -1 : tensor<?xf32> -> tensor<?xf32>, tensor<?xi64>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected values of the input's type}}
  %0:2 = red.topk min %x k = 3 : tensor<3xf32> -> tensor<3xf64>, tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<2xi64>'}}
  %0:2 = red.topk min %x k = 2 : tensor<3xf32> -> tensor<2xf32>, tensor<3xi64>
  return
}
