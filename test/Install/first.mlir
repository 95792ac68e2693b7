// One of the modules of two_modules_host.c.
func.func @main(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %y = red.reduce sum %x axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  return %y : tensor<?xf32>
}
