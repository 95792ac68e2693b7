// RUN: red-opt %s --red-tile-cpu=cpu=x86-64-v3 | FileCheck %s
// RUN: red-opt %s --red-tile-cpu=cpu=x86-64-v4 | FileCheck %s --check-prefix=AVX512
// RUN: red-opt %s --red-tile-cpu="strategy=long_rows strip=7" | FileCheck %s --check-prefix=FORCED

// A schedule that is already there stays.
// RUN: red-opt %s --red-tile-cpu=cpu=x86-64-v3 --red-tile-cpu=strategy=rows | FileCheck %s

// RUN: %fails red-opt %s --red-tile-cpu=cpu=z80 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: error: expected `native` or an x86-64 or AArch64 CPU {{.*}} found 'z80'
// RUN: %fails red-opt %s --red-tile-cpu=strategy=fast 2>&1 | FileCheck %s --check-prefix=STRATEGY
// STRATEGY: error: expected packed_rows, {{.*}} found 'fast'
// RUN: %fails red-opt %s --red-tile-cpu=vector-bits=100 2>&1 | FileCheck %s --check-prefix=BITS
// BITS: error: expected `vector_bits` to be 128, 256 or 512, found 100

// CHECK-LABEL: func @rows_of_three
// CHECK: versions = [<packed_rows, strip = {{[0-9]+}}, min_length = 3, max_length = 3, prefetch = 4096>]
// AVX512: vector_bits = 512
// FORCED: versions = [<long_rows, strip = 7
func.func @rows_of_three(%x: tensor<?x3xf32>) -> tensor<?xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<?x3xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: func @rows
// CHECK: versions = [<rows, strip = {{[0-9]+}}, streams = 4, max_length = 2048, prefetch = 1024>]
func.func @rows(%x: tensor<1000x768xf32>) -> tensor<1000xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<1000x768xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

// CHECK-LABEL: func @many_accumulators
// CHECK: versions = [<rows, strip = {{[0-9]+}}, streams = 2, max_length = 2048, prefetch = 1024>]
// AVX512-LABEL: func @many_accumulators
// AVX512: streams = 4
func.func @many_accumulators(%x: tensor<1000x768xf32>) -> tensor<1000xf32> {
  %0 = red.reduce var %x axis = 1 : tensor<1000x768xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

// A few leaves would not keep the streams of long_rows busy.
// CHECK-LABEL: func @positions_in_a_few_leaves
// CHECK: versions = [<rows, {{[^>]*}}>]
func.func @positions_in_a_few_leaves(%x: tensor<2000x12000xf32>) -> tensor<2000xi64> {
  %0 = red.argreduce max %x axis = 1 : tensor<2000x12000xf32> -> tensor<2000xi64>
  return %0 : tensor<2000xi64>
}

// CHECK-LABEL: func @one_long_row
// CHECK: versions = [<long_rows, strip = {{[0-9]+}}{{[^>]*}}>]
func.func @one_long_row(%x: tensor<100000000xf32>) -> tensor<f32> {
  %0 = red.reduce sum %x axis = 0 : tensor<100000000xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @few_rows_over_wide_columns
// CHECK: versions = [<columns, strip = {{[0-9]+}}, max_length = 8>]
func.func @few_rows_over_wide_columns(%x: tensor<4x100000xf32>) -> tensor<100000xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<4x100000xf32> -> tensor<100000xf32>
  return %0 : tensor<100000xf32>
}

// CHECK-LABEL: func @wide_columns
// CHECK: versions = [<columns, strip = {{[0-9]+}}{{[^>]*}}>]
func.func @wide_columns(%x: tensor<4096x4096xf32>) -> tensor<4096xi64> {
  %0 = red.argreduce min %x axis = 0 : tensor<4096x4096xf32> -> tensor<4096xi64>
  return %0 : tensor<4096xi64>
}

// CHECK-LABEL: func @narrow_columns
// CHECK: versions = [<narrow_columns, strip = {{[0-9]+}}{{[^>]*}}>]
func.func @narrow_columns(%x: tensor<1000000x3xf32>) -> tensor<3xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<1000000x3xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: func @dynamic_rows
// CHECK: versions = [<packed_rows, {{.*}} max_length = 2, {{.*}} <short_rows, {{[^>]*}}>, <rows, {{[^>]*}} max_length = 2048{{[^>]*}}>, <rows, {{[^>]*}} min_width = 4{{[^>]*}}>, <long_rows, {{[^>]*}}>]
func.func @dynamic_rows(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// With one column, this is a row.
// CHECK-LABEL: func @dynamic_columns
// CHECK: versions = [{{.*}}<rows, {{.*}}<narrow_columns, {{.*}}<columns, {{.*}}max_length = 8{{.*}}<columns, {{[^>]*}}>]
func.func @dynamic_columns(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<?x?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// What fits in a cache is not prefetched.
// CHECK-LABEL: func @small_slabs
// CHECK: versions = [<short_rows, strip = {{[0-9]+}}, streams = 4, max_length = 64>]
// CHECK: versions = [<packed_columns, strip = {{[0-9]+}}, max_length = 8, min_width = 3, max_width = 3>]
// CHECK: versions = [<packed_columns, strip = {{[0-9]+}}, min_width = 3, max_width = 3>]
func.func @small_slabs(%x: tensor<99x20xf32>, %y: tensor<99x5x3xf32>, %z: tensor<99x200x3xf32>)
    -> (tensor<99xf32>, tensor<99x3xf32>, tensor<99x3xf32>) {
  %0 = red.reduce sum %x axis = 1 : tensor<99x20xf32> -> tensor<99xf32>
  %1 = red.reduce sum %y axis = 1 : tensor<99x5x3xf32> -> tensor<99x3xf32>
  %2 = red.reduce sum %z axis = 1 : tensor<99x200x3xf32> -> tensor<99x3xf32>
  return %0, %1, %2 : tensor<99xf32>, tensor<99x3xf32>, tensor<99x3xf32>
}

// A variance has several fields to join, and so takes each row in a lane.
// CHECK-LABEL: func @short_rows_of_a_variance
// CHECK: versions = [<transposed_rows, strip = {{[0-9]+}}, max_length = 48>]
func.func @short_rows_of_a_variance(%x: tensor<99x20xf32>) -> tensor<99xf32> {
  %0 = red.reduce var %x axis = 1 : tensor<99x20xf32> -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

// CHECK-LABEL: func @first_columns_of_a_table
// CHECK: versions = [<transposed_rows, strip = {{[0-9]+}}, max_length = 8, across_segments = true>]
func.func @first_columns_of_a_table(%x: tensor<999x16xf32>) -> tensor<f32> {
  %0 = tensor.extract_slice %x[0, 0] [999, 5] [1, 1] : tensor<999x16xf32> to tensor<999x5xf32>
  %1 = red.reduce sum %0 : tensor<999x5xf32> -> tensor<f32>
  return %1 : tensor<f32>
}

// Three slices are too few to share the cost of a tile.
// CHECK-LABEL: func @around_a_tiny_axis
// CHECK: versions = [<rows, {{[^>]*}}across_segments = true>]
func.func @around_a_tiny_axis(%x: tensor<99x3x200xf32>) -> tensor<3xf32> {
  %0 = red.reduce sum %x axis = [0, 2] : tensor<99x3x200xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// Seventeen bytes leave most of a vector empty.
// CHECK-LABEL: func @slabs_of_bytes
// CHECK: versions = [<packed_columns, strip = {{[0-9]+}}, max_length = 8, max_width = 24>]
func.func @slabs_of_bytes(%x: tensor<99x5x17xi8>) -> tensor<99x17xi8> {
  %0 = red.reduce max %x axis = 1 : tensor<99x5x17xi8> -> tensor<99x17xi8>
  return %0 : tensor<99x17xi8>
}
