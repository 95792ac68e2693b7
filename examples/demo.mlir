// The sum of each row of a matrix, and the position of each row's maximum.

func.func private @printMemrefF32(tensor<*xf32>)
func.func private @printMemrefI64(tensor<*xi64>)

func.func @main() {
  %x = arith.constant dense<[[1.0, 7.0, 3.0, 5.0],
                             [8.0, 2.0, 6.0, 4.0],
                             [0.5, 0.5, 9.0, 9.0]]> : tensor<3x4xf32>

  %sums = red.reduce sum %x axis = 1 : tensor<3x4xf32> -> tensor<3xf32>
  %peaks = red.argreduce max %x axis = 1 : tensor<3x4xf32> -> tensor<3xi64>

  %printed_sums = tensor.cast %sums : tensor<3xf32> to tensor<*xf32>
  %printed_peaks = tensor.cast %peaks : tensor<3xi64> to tensor<*xi64>
  call @printMemrefF32(%printed_sums) : (tensor<*xf32>) -> ()
  call @printMemrefI64(%printed_peaks) : (tensor<*xi64>) -> ()
  return
}
