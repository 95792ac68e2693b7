// Frozen: every public op and attribute of bytecode version 1. Never edit.
func.func @kinds(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xi1>, tensor<2xi1>) {
  %0 = red.reduce sum %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %1 = red.reduce prod %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %2 = red.reduce min %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %3 = red.reduce max %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %4 = red.reduce mean %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %5 = red.reduce sum_sq %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %6 = red.reduce l1 %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %7 = red.reduce l2 %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %8 = red.reduce log_sum %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %9 = red.reduce logsumexp %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %10 = red.reduce var %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %11 = red.reduce std %x axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
  %12 = red.reduce any %x axis = 1 : tensor<2x3xf32> -> tensor<2xi1>
  %13 = red.reduce all %x axis = 1 : tensor<2x3xf32> -> tensor<2xi1>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xi1>, tensor<2xi1>
}
func.func @clauses(%x: tensor<?x4x2xf16>, %bytes: tensor<8xi8>) -> (tensor<4xf32>, tensor<?x4x1xbf16>, tensor<?x4x2xf16>, tensor<i64>, tensor<f64>) {
  %0 = red.reduce mean %x axis = [0, 2] acc = f64 : tensor<?x4x2xf16> -> tensor<4xf32>
  %1 = red.reduce var %x axis = -1 keepdim nan = ignore correction = 1.5 : tensor<?x4x2xf16> -> tensor<?x4x1xbf16>
  %2 = red.reduce l1 %x axis = [] : tensor<?x4x2xf16> -> tensor<?x4x2xf16>
  %3 = red.reduce sum %bytes unsigned : tensor<8xi8> -> tensor<i64>
  %4 = "red.reduce"(%x) <{kind = #red.kind<max>, nan = #red.nan<propagate>}> : (tensor<?x4x2xf16>) -> tensor<f64>
  return %0, %1, %2, %3, %4 : tensor<4xf32>, tensor<?x4x1xbf16>, tensor<?x4x2xf16>, tensor<i64>, tensor<f64>
}
func.func @positions(%x: tensor<8x4xf64>, %words: tensor<8x4xi16>) -> (tensor<8x1xi64>, tensor<i32>, tensor<4xi8>) {
  %0 = red.argreduce max %x axis = 1 keepdim nan = ignore tie = last : tensor<8x4xf64> -> tensor<8x1xi64>
  %1 = red.argreduce min %words unsigned : tensor<8x4xi16> -> tensor<i32>
  %2 = "red.argreduce"(%x) <{axis = array<i64: 0>, kind = #red.kind<min>, tie = #red.tie<first>}> : (tensor<8x4xf64>) -> tensor<4xi8>
  return %0, %1, %2 : tensor<8x1xi64>, tensor<i32>, tensor<4xi8>
}
