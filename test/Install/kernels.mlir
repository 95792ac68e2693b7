// Has a temporary, two kernels, and with few rows a workspace for its threads.
func.func @centred(%x: tensor<?x?xf32>, %scale: f32) -> (tensor<?x?xf32>, tensor<?x1xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %mean = func.call @mean(%x) : (tensor<?x?xf32>) -> tensor<?xf32>
  %empty = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean : tensor<?x?xf32>, tensor<?xf32>) outs(%empty : tensor<?x?xf32>) {
  ^bb0(%element: f32, %centre: f32, %out: f32):
    %0 = arith.subf %element, %centre : f32
    %1 = arith.mulf %0, %scale : f32
    linalg.yield %1 : f32
  } -> tensor<?x?xf32>
  %flat = red.argreduce max %x axis = 0 : tensor<?x?xf32> -> tensor<?xi8>
  %peak = tensor.expand_shape %flat [[0, 1]] output_shape [%columns, 1] : tensor<?xi8> into tensor<?x1xi8>
  return %y, %peak : tensor<?x?xf32>, tensor<?x1xi8>
}

func.func private @mean(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %mean = red.reduce mean %x axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  return %mean : tensor<?xf32>
}
