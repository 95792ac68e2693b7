// RUN: red-opt %s --split-input-file --verify-diagnostics
// RUN: %fails red-opt %s --split-input-file --red-to-cpu -o %t 2> %t.errors

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected sum, prod, min, max, mean, sum_sq, l1, l2, log_sum, logsumexp, var, std, any, all or count_nonzero, found 'total'}}
  %0 = red.reduce total %x : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected a kind that gives a value, found argmax}}
  %0 = red.reduce argmax %x : tensor<4xf32> -> tensor<i64>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected min or max, found sum}}
  %0 = red.argreduce sum %x : tensor<4xf32> -> tensor<i64>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected one of the clauses axis, keepdim, unsigned, acc, nan, correction; found 'tie'}}
  %0 = red.reduce sum %x tie = last : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected one of the clauses axis, keepdim, unsigned, nan, tie; found 'acc'}}
  %0 = red.argreduce max %x acc = f64 : tensor<4xf32> -> tensor<i64>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected `axis` once, found it again}}
  %0 = red.reduce sum %x axis = 0 axis = 0 : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected propagate or ignore, found 'skip'}}
  %0 = red.reduce sum %x nan = skip : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected first or last, found 'any'}}
  %0 = red.argreduce max %x tie = any : tensor<4xf32> -> tensor<i64>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected an axis that fits in 64 bits}}
  %0 = red.reduce sum %x axis = 18446744073709551615 : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected integer value}}
  %0 = red.reduce sum %x axis = 0.5 : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Syntax
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{attribute 'axis' failed to satisfy constraint}}
  %0 = red.reduce sum %x {axis = 0} : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// (C1)
func.func @f(%x: tensor<*xf32>) {
  // expected-error@+1 {{operand #0 must be ranked tensor}}
  %0 = red.reduce sum %x : tensor<*xf32> -> tensor<f32>
  return
}

// -----

// (C1)
func.func @f(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error@+1 {{expected a rank of at most 64, found 65}}
  %0 = red.reduce sum %x : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32> -> tensor<f32>
  return
}

// -----

// (C1)
func.func @f(%x: tensor<4xf32, "sparse">) {
  // expected-error@+1 {{expected a tensor without an encoding}}
  %0 = red.reduce sum %x : tensor<4xf32, "sparse"> -> tensor<f32>
  return
}

// -----

// (C1)
func.func @f(%x: tensor<4294967296x2147483648xf32>) {
  // expected-error@+1 {{expected fewer than 2^63 elements}}
  %0 = red.reduce sum %x : tensor<4294967296x2147483648xf32> -> tensor<f32>
  return
}

// -----

// (C2)
func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected an axis from -2 to 1, found 2}}
  %0 = red.reduce sum %x axis = 2 : tensor<8x4xf32> -> tensor<8xf32>
  return
}

// -----

// (C2)
func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected an axis from -2 to 1, found -3}}
  %0 = red.argreduce max %x axis = -3 : tensor<8x4xf32> -> tensor<8xi64>
  return
}

// -----

// (C2)
func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected each axis once, found axis 1 twice}}
  %0 = red.reduce sum %x axis = [1, -1] : tensor<8x4xf32> -> tensor<8xf32>
  return
}

// -----

// (C2)
func.func @f(%x: tensor<f32>) {
  // expected-error@+1 {{expected no axis for an input of rank 0, found -1}}
  %0 = red.reduce sum %x axis = -1 : tensor<f32> -> tensor<f32>
  return
}

// -----

// (C3)
func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<8xf32>', found 'tensor<4xf32>'}}
  %0 = red.reduce sum %x axis = 1 : tensor<8x4xf32> -> tensor<4xf32>
  return
}

// -----

// (C3)
func.func @f(%x: tensor<8x4xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<8x1xf32>', found 'tensor<8xf32>'}}
  %0 = red.reduce sum %x axis = 1 keepdim : tensor<8x4xf32> -> tensor<8xf32>
  return
}

// -----

// (C3)
func.func @f(%x: tensor<?x4xf32>) {
  // expected-error@+1 {{expected the result type 'tensor<?xf32>', found 'tensor<8xf32>'}}
  %0 = red.reduce sum %x axis = 1 : tensor<?x4xf32> -> tensor<8xf32>
  return
}

// -----

// (C4)
func.func @f(%x: tensor<4xui8>) {
  // expected-error@+1 {{found 'ui8'; integers are signed unless the op says `unsigned`}}
  %0 = red.reduce max %x : tensor<4xui8> -> tensor<ui8>
  return
}

// -----

// (C4)
func.func @f(%x: tensor<4xcomplex<f32>>) {
  // expected-error@+1 {{expected the input type to be f16, bf16, f32, f64, i1, i8, i16, i32, i64, f8E4M3FN or f8E5M2, found 'complex<f32>'}}
  %0 = red.reduce sum %x : tensor<4xcomplex<f32>> -> tensor<f32>
  return
}

// -----

// (C4)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the result type to be}}
  %0 = red.reduce count_nonzero %x : tensor<4xf32> -> tensor<index>
  return
}

// -----

// (C4)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected the accumulator type to be}}
  %0 = red.reduce sum %x acc = f128 : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// (C5)
func.func @f(%x: tensor<4xi8>) {
  // expected-error@+1 {{expected an i1 result for any of 'i8', found 'i8'}}
  %0 = red.reduce any %x : tensor<4xi8> -> tensor<i8>
  return
}

// -----

// (C5)
func.func @f(%x: tensor<4xi1>) {
  // expected-error@+1 {{expected a result wider than i1 for sum of 'i1', found 'i1'}}
  %0 = red.reduce sum %x : tensor<4xi1> -> tensor<i1>
  return
}

// -----

// (C6)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected a float result for sum of 'f32', found 'i32'}}
  %0 = red.reduce sum %x : tensor<4xf32> -> tensor<i32>
  return
}

// -----

// (C6)
func.func @f(%x: tensor<4xi32>) {
  // expected-error@+1 {{expected a float result for var of 'i32', found 'i32'}}
  %0 = red.reduce var %x : tensor<4xi32> -> tensor<i32>
  return
}

// -----

// (C7)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected a result that keeps or widens the input's type for max of 'f32', found 'f16'}}
  %0 = red.reduce max %x : tensor<4xf32> -> tensor<f16>
  return
}

// -----

// (C7)
func.func @f(%x: tensor<4xf16>) {
  // expected-error@+1 {{expected a result that keeps or widens}}
  %0 = red.reduce min %x : tensor<4xf16> -> tensor<bf16>
  return
}

// -----

// (C7)
func.func @f(%x: tensor<4xi32>) {
  // expected-error@+1 {{expected a result that keeps or widens}}
  %0 = red.reduce min %x : tensor<4xi32> -> tensor<f32>
  return
}

// -----

// (C8)
func.func @f(%x: tensor<4xf16>) {
  // expected-error@+1 {{expected `acc` to be 'f32' or a wider float, found 'f16'}}
  %0 = red.reduce sum %x acc = f16 : tensor<4xf16> -> tensor<f16>
  return
}

// -----

// (C8)
func.func @f(%x: tensor<4xi8>) {
  // expected-error@+1 {{expected `acc` to be 'i64' or a wider integer, found 'i32'}}
  %0 = red.reduce mean %x acc = i32 : tensor<4xi8> -> tensor<i8>
  return
}

// -----

// (C8)
func.func @f(%x: tensor<4xi8>) {
  // expected-error@+1 {{expected `acc` to be 'i8' or a wider integer, found 'f64'}}
  %0 = red.reduce sum %x acc = f64 : tensor<4xi8> -> tensor<i8>
  return
}

// -----

// (C9)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected an integer input for `unsigned`, found 'f32'}}
  %0 = red.reduce sum %x unsigned : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// (C9)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected var or std for `correction`, found mean}}
  %0 = red.reduce mean %x correction = 1 : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// (C9)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected a finite `correction`}}
  %0 = red.reduce var %x {correction = 0x7FF0000000000000 : f64} : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// (C10)
func.func @f(%x: tensor<4xf32>) {
  // expected-error@+1 {{expected an i8, i16, i32, i64 or index result for argmax of 'f32', found 'f32'}}
  %0 = red.argreduce max %x : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// (C10)
func.func @f(%x: tensor<3x?x43xf32>) {
  // expected-error@+1 {{expected a result that holds the last position, 128, as a signed number; found 'i8'}}
  %0 = red.argreduce max %x : tensor<3x?x43xf32> -> tensor<i8>
  return
}

// -----

// (C11)
func.func @f(%x: tensor<3x0xf32>) {
  // expected-error@+1 {{expected slices that are not empty, found a reduced extent of 0}}
  %0 = red.argreduce max %x axis = 1 : tensor<3x0xf32> -> tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<4xi8>) {
  // expected-error@+1 {{expected a public kind, found bit_or}}
  %0 = red.reduce bit_or %x : tensor<4xi8> -> tensor<i8>
  return
}
