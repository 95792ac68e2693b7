// Frozen: the ops and types that joined bytecode version 1 later. Never edit.
func.func @engine_ops(%x: tensor<8x4xf32>, %dy: tensor<8x1xf32>, %bytes: tensor<8x4xi8>, %q: tensor<8x4x!quant.uniform<u8:f32, 0.5:3>>) -> (tensor<8x4xi64>, tensor<8x4xi32>, tensor<8x2xf32>, tensor<8x4xf32>, tensor<4xf32>, tensor<8x!quant.uniform<i8:f32, 0.25>>) {
  %axes = arith.constant dense<0> : tensor<1xi32>
  %0 = red.argsort %x axis = 1 descending : tensor<8x4xf32> -> tensor<8x4xi64>
  %1 = red.argsort %bytes unsigned : tensor<8x4xi8> -> tensor<8x4xi32>
  %2:2 = red.topk max %x axis = 1 k = 2 : tensor<8x4xf32> -> tensor<8x2xf32>, tensor<8x2xi64>
  %3 = red.reduce_grad std %x, %dy axis = 1 keepdim acc = f64 nan = ignore correction = 1 : tensor<8x4xf32>, tensor<8x1xf32> -> tensor<8x4xf32>
  %4 = red.reduce sum %x axis = %axes : tensor<1xi32> : tensor<8x4xf32> -> tensor<4xf32>
  %5 = red.reduce mean %q axis = 1 : tensor<8x4x!quant.uniform<u8:f32, 0.5:3>> -> tensor<8x!quant.uniform<i8:f32, 0.25>>
  return %0, %1, %2#0, %3, %4, %5 : tensor<8x4xi64>, tensor<8x4xi32>, tensor<8x2xf32>, tensor<8x4xf32>, tensor<4xf32>, tensor<8x!quant.uniform<i8:f32, 0.25>>
}
