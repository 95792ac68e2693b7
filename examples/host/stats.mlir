// The mean and the standard deviation of each column, in one pass.
func.func @columns(%x: tensor<?x3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %mean = red.reduce mean %x axis = 0 : tensor<?x3xf32> -> tensor<3xf32>
  %std = red.reduce std %x axis = 0 : tensor<?x3xf32> -> tensor<3xf32>
  return %mean, %std : tensor<3xf32>, tensor<3xf32>
}
