// The sums of the rows of a matrix, written as the columns of its transpose.
func.func @row_sums(%x: tensor<4096x768xf32>) -> tensor<4096xf32> {
  %empty = tensor.empty() : tensor<768x4096xf32>
  %t = linalg.transpose ins(%x : tensor<4096x768xf32>) outs(%empty : tensor<768x4096xf32>) permutation = [1, 0]
  %sums = red.reduce sum %t axis = 0 : tensor<768x4096xf32> -> tensor<4096xf32>
  return %sums : tensor<4096xf32>
}
