// The same sum on three shapes. Each gets another strategy.

func.func @rows(%x: tensor<4096x768xf32>) -> tensor<4096xf32> {
  %y = red.reduce sum %x axis = 1 : tensor<4096x768xf32> -> tensor<4096xf32>
  return %y : tensor<4096xf32>
}

func.func @columns(%x: tensor<4096x768xf32>) -> tensor<768xf32> {
  %y = red.reduce sum %x axis = 0 : tensor<4096x768xf32> -> tensor<768xf32>
  return %y : tensor<768xf32>
}

func.func @pixels(%x: tensor<1080x1920x3xf32>) -> tensor<1080x1920xf32> {
  %y = red.reduce sum %x axis = 2 : tensor<1080x1920x3xf32> -> tensor<1080x1920xf32>
  return %y : tensor<1080x1920xf32>
}
