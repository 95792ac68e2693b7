// The variance of each row, which the script below computes in chunks of 4.

!op = !transform.any_op

func.func @main() {
  %x = arith.constant dense<[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0],
                             [5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 8.0]]> : tensor<2x9xf32>
  %y = red.reduce var %x axis = 1 correction = 1 : tensor<2x9xf32> -> tensor<2xf32>
  %any = tensor.cast %y : tensor<2xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

func.func private @printMemrefF32(tensor<*xf32>)

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %variance = transform.structured.match ops{["red.reduce"]} in %root : (!op) -> !op
    %stack, %partial, %finish, %loop = transform.structured.tile_reduction_using_for %variance
        by tile_sizes = [0, 4] : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}
