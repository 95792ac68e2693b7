// Horner's rule for each row. Its steps cannot be taken in another order.
func.func @horner(%coefficients: tensor<8x8xf32>, %start: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %values = linalg.reduce ins(%coefficients : tensor<8x8xf32>) outs(%start : tensor<8xf32>) dimensions = [1]
      (%coefficient: f32, %value: f32) {
    %next = math.fma %value, %x, %coefficient : f32
    linalg.yield %next : f32
  }
  return %values : tensor<8xf32>
}
