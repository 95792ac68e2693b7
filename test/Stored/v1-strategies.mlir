// The ops that v1-strategies.tuning.json has schedules for.

func.func @packed_rows(%x: tensor<99x3xf32>) -> tensor<99xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<99x3xf32> -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

func.func @short_rows(%x: tensor<99x40xf32>) -> tensor<99xf32> {
  %0 = red.reduce max %x axis = 1 : tensor<99x40xf32> -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

func.func @transposed_rows(%x: tensor<99x20xf32>) -> tensor<99xf32> {
  %0 = red.reduce var %x axis = 1 : tensor<99x20xf32> -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

func.func @short_segments(%x: tensor<99x3x100xf32>) -> tensor<3xf32> {
  %0 = red.reduce sum %x axis = [0, 2] : tensor<99x3x100xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func @rows(%x: tensor<99x700xf32>) -> tensor<99xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<99x700xf32> -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

func.func @few_long_rows(%x: tensor<2x5000xf32>) -> tensor<2xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<2x5000xf32> -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @tiny_columns(%x: tensor<99x5x17xi8>) -> tensor<99x17xi8> {
  %0 = red.reduce max %x axis = 1 : tensor<99x5x17xi8> -> tensor<99x17xi8>
  return %0 : tensor<99x17xi8>
}

func.func @packed_columns(%x: tensor<99x20x3xf32>) -> tensor<99x3xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<99x20x3xf32> -> tensor<99x3xf32>
  return %0 : tensor<99x3xf32>
}

func.func @short_columns(%x: tensor<4x1000xf32>) -> tensor<1000xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<4x1000xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

func.func @columns(%x: tensor<9000x1000xf32>) -> tensor<1000xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<9000x1000xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

func.func @narrow_columns(%x: tensor<9000x3xf32>) -> tensor<3xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<9000x3xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func @dynamic(%x: tensor<?x?x?xi16>) -> tensor<?x?xi16> {
  %0 = red.reduce min %x axis = 1 : tensor<?x?x?xi16> -> tensor<?x?xi16>
  return %0 : tensor<?x?xi16>
}
