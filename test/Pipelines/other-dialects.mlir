// The pipelines take whole modules.

// RUN: red-opt %s --red-to-cpu | %run | FileCheck %s
// RUN: red-opt %s --red-to-loops | %run | FileCheck %s
// RUN: red-opt %s --red-to-nvvm=emulate | %emulate | FileCheck %s

func.func @show(%x: tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %v = vector.transfer_read %x[%c0], %zero : tensor<2xf32>, vector<2xf32>
  vector.print %v : vector<2xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %x = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %empty = tensor.empty() : tensor<2x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>

  // CHECK: ( 17, 37 )
  %product = linalg.matmul ins(%x, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  %0 = red.reduce sum %product axis = 1 : tensor<2x2xf32> -> tensor<2xf32>
  call @show(%0) : (tensor<2xf32>) -> ()

  // CHECK: ( 0.995322, 1 )
  %erf = math.erf %x : tensor<2x2xf32>
  %1 = red.reduce max %erf axis = 1 : tensor<2x2xf32> -> tensor<2xf32>
  call @show(%1) : (tensor<2xf32>) -> ()

  // CHECK: ( 0.75, 1.75 )
  %padded = tensor.pad %x low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<2x2xf32> to tensor<2x4xf32>
  %halves = arith.truncf %padded : tensor<2x4xf32> to tensor<2x4xbf16>
  %2 = red.reduce mean %halves axis = 1 : tensor<2x4xbf16> -> tensor<2xf32>
  call @show(%2) : (tensor<2xf32>) -> ()

  // CHECK: ( 7, 37 )
  %both = tensor.concat dim(0) %x, %product : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %out = tensor.empty() : tensor<2xf32>
  %3 = scf.forall (%i) in (2) shared_outs(%o = %out) -> tensor<2xf32> {
    %row = arith.muli %i, %c2 : index
    %part = tensor.extract_slice %both[%row, 0] [2, 2] [1, 1] : tensor<4x2xf32> to tensor<2x2xf32>
    %columns = red.reduce max %part axis = 0 : tensor<2x2xf32> -> tensor<2xf32>
    %top = red.reduce sum %columns keepdim : tensor<2xf32> -> tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %top into %o[%i] [1] [1] : tensor<1xf32> into tensor<2xf32>
    }
  }
  call @show(%3) : (tensor<2xf32>) -> ()

  // CHECK: ( 5, 5 )
  %v = arith.constant dense<[[1.0, 4.0], [2.0, 3.0]]> : vector<2x2xf32>
  %m = memref.alloc() : memref<2x2xf32>
  vector.transfer_write %v, %m[%c0, %c0] : vector<2x2xf32>, memref<2x2xf32>
  %t = bufferization.to_tensor %m restrict : memref<2x2xf32> to tensor<2x2xf32>
  %4 = red.reduce sum %t axis = 1 : tensor<2x2xf32> -> tensor<2xf32>
  call @show(%4) : (tensor<2xf32>) -> ()
  memref.dealloc %m : memref<2x2xf32>
  return
}
