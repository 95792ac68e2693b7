// The softmax of each row is one kernel. The sums of its columns need another.
func.func @attention_received(%scores: tensor<512x512xf32>) -> tensor<512xf32> {
  %weights = red.softmax %scores axis = 1 : tensor<512x512xf32> -> tensor<512x512xf32>
  %totals = red.reduce sum %weights axis = 0 : tensor<512x512xf32> -> tensor<512xf32>
  return %totals : tensor<512xf32>
}
