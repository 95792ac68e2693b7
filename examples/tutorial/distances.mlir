// The distance between each row of %a and the same row of %b, and their largest difference.
// The sum is written as a front end would write it, in linalg.

!matrix = tensor<4096x768xf32>
!column = tensor<4096xf32>
func.func @distances(%a: !matrix, %b: !matrix) -> (!column, !column) {
  %gap = arith.subf %a, %b : !matrix
  %square = arith.mulf %gap, %gap : !matrix
  %zeros = arith.constant dense<0.0> : !column
  %sum = linalg.reduce { arith.addf } ins(%square : !matrix) outs(%zeros : !column) dimensions = [1]
  %length = math.sqrt %sum : !column
  %largest = red.reduce max %gap axis = 1 : !matrix -> !column
  return %length, %largest : !column, !column
}
