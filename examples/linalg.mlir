// A matmul and a row sum, as a front end would write them.
func.func @scores(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> tensor<8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %product = linalg.matmul ins(%a, %b : tensor<8x8xf32>, tensor<8x8xf32>)
      outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  %start = arith.constant dense<0.0> : tensor<8xf32>
  %sums = linalg.reduce { arith.addf } ins(%product : tensor<8x8xf32>)
      outs(%start : tensor<8xf32>) dimensions = [1]
  return %sums : tensor<8xf32>
}
