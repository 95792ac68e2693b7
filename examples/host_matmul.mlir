// A layer and a softmax. OpenBLAS takes the matmul, and `red` the rest.

module attributes {transform.with_named_sequence} {
  func.func @classify(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> tensor<2x4xf32> {
    %zeros = arith.constant dense<0.0> : tensor<2x4xf32>
    %scores = linalg.matmul ins(%x, %w : tensor<2x3xf32>, tensor<3x4xf32>) outs(%zeros : tensor<2x4xf32>) -> tensor<2x4xf32>
    %empty = tensor.empty() : tensor<2x4xf32>
    %shares = linalg.softmax dimension(1) ins(%scores : tensor<2x4xf32>) outs(%empty : tensor<2x4xf32>) -> tensor<2x4xf32>
    return %shares : tensor<2x4xf32>
  }

  // Replaces each matmul that transposes nothing by a call of @blas_matmul.
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmuls = transform.structured.match ops{["linalg.matmul"]} attributes {indexing_maps = [
        affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
        in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %matmuls : !transform.any_op {
    ^bb0(%matmul: !transform.any_op):
      %operands = transform.get_operand %matmul[all] : (!transform.any_op) -> !transform.any_value
      %result = transform.get_result %matmul[0] : (!transform.any_op) -> !transform.any_value
      %call = transform.func.cast_and_call @blas_matmul(%operands) -> %result before %matmul {
        transform.type_conversion.tensor.cast_shape_dynamic_dims
      } : (!transform.any_op, !transform.any_value, !transform.any_value) -> !transform.any_op
    }
    transform.yield
  }

  // This is `cblas_sgemm`: the package scipy-openblas32 puts a prefix before each name.
  func.func private @scipy_cblas_sgemm(
      i32, i32, i32, i32, i32, i32, f32, !llvm.ptr, i32, !llvm.ptr, i32, f32, !llvm.ptr, i32)

  // Gives a @ b + c.
  func.func private @blas_matmul(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
    %left = bufferization.to_buffer %a read_only : tensor<?x?xf32> to memref<?x?xf32>
    %right = bufferization.to_buffer %b read_only : tensor<?x?xf32> to memref<?x?xf32>
    %copy = bufferization.alloc_tensor() copy(%c) : tensor<?x?xf32>
    %total = bufferization.to_buffer %copy : tensor<?x?xf32> to memref<?x?xf32>
    %pa, %m, %k = call @describe(%left) : (memref<?x?xf32>) -> (!llvm.ptr, i32, i32)
    %pb, %depth, %n = call @describe(%right) : (memref<?x?xf32>) -> (!llvm.ptr, i32, i32)
    %pc, %rows, %columns = call @describe(%total) : (memref<?x?xf32>) -> (!llvm.ptr, i32, i32)
    %row_major = arith.constant 101 : i32
    %as_it_is = arith.constant 111 : i32
    %one = arith.constant 1.0 : f32
    call @scipy_cblas_sgemm(%row_major, %as_it_is, %as_it_is, %m, %n, %k, %one, %pa, %k, %pb, %n, %one, %pc, %n)
        : (i32, i32, i32, i32, i32, i32, f32, !llvm.ptr, i32, !llvm.ptr, i32, f32, !llvm.ptr, i32) -> ()
    %result = bufferization.to_tensor %total restrict writable : memref<?x?xf32> to tensor<?x?xf32>
    return %result : tensor<?x?xf32>
  }

  // The address, rows and columns of a dense matrix.
  func.func private @describe(%matrix: memref<?x?xf32>) -> (!llvm.ptr, i32, i32) {
    %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %matrix
        : memref<?x?xf32> -> memref<f32>, index, index, index, index, index
    %start = memref.extract_aligned_pointer_as_index %matrix : memref<?x?xf32> -> index
    %address = arith.index_cast %start : index to i64
    %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
    %rows = arith.index_cast %sizes#0 : index to i32
    %columns = arith.index_cast %sizes#1 : index to i32
    return %pointer, %rows, %columns : !llvm.ptr, i32, i32
  }

  func.func private @printMemrefF32(tensor<*xf32>)

  func.func @main() {
    %x = arith.constant dense<[[1.0, 2.0, 0.0], [0.0, 1.0, 1.0]]> : tensor<2x3xf32>
    %w = arith.constant dense<[[2.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 3.0, 0.0]]> : tensor<3x4xf32>
    %shares = call @classify(%x, %w) : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
    %printed = tensor.cast %shares : tensor<2x4xf32> to tensor<*xf32>
    call @printMemrefF32(%printed) : (tensor<*xf32>) -> ()
    return
  }
}
