// RUN: red-opt %s --red-tile-gpu | red-opt | FileCheck %s

// RUN: %fails red-opt %s --red-tile-gpu=max-warps=3 2>&1 | FileCheck %s --check-prefix=WARPS
// WARPS: error: expected 1, 2, 4 or 8 for `max-warps` {{.*}} found 3

// CHECK-LABEL: func @one_warp
// CHECK: index_bits = 32, {{.*}} [<rows, load_width = 4, loads = 1, lanes_per_row = 1, rows_per_warp = 32, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>,
// CHECK-SAME: <rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]
func.func @one_warp(%x: tensor<8x4xf32>) -> tensor<8xf32> {
  %0 = red.reduce max %x axis = 1 : tensor<8x4xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: func @short_rows_share_a_warp
// CHECK: [<rows, load_width = 4, loads = 4, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 4, blocks_per_row = 1>
func.func @short_rows_share_a_warp(%x: tensor<100000x64xf32>) -> tensor<100000xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<100000x64xf32> -> tensor<100000xf32>
  return %0 : tensor<100000xf32>
}

// CHECK-LABEL: func @tiny_rows_take_turns
// CHECK: [<rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 128, warps_per_row = 1, warps_per_block = 4, blocks_per_row = 1>]
func.func @tiny_rows_take_turns(%x: tensor<1000000x3xf32>) -> tensor<1000000xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<1000000x3xf32> -> tensor<1000000xf32>
  return %0 : tensor<1000000xf32>
}

// CHECK-LABEL: func @warps_share_a_row
// CHECK: [<rows, load_width = 8, loads = 16, lanes_per_row = 16, rows_per_warp = 2, warps_per_row = 4, warps_per_block = 4, blocks_per_row = 1>
func.func @warps_share_a_row(%x: tensor<1000x16384xf16>) -> tensor<1000xf16> {
  %0 = red.reduce sum %x axis = 1 : tensor<1000x16384xf16> -> tensor<1000xf16>
  return %0 : tensor<1000xf16>
}

// CHECK-LABEL: func @blocks_share_a_row
// CHECK: index_bits = 64, {{.*}} [<rows, load_width = 16, loads = 8, lanes_per_row = 32, rows_per_warp = 1, warps_per_row = 4, warps_per_block = 4, blocks_per_row = 262144>
func.func @blocks_share_a_row(%x: tensor<4294967296xi8>) -> tensor<i64> {
  %0 = red.argreduce max %x axis = 0 : tensor<4294967296xi8> -> tensor<i64>
  return %0 : tensor<i64>
}

// CHECK-LABEL: func @few_rows_over_columns
// CHECK: [<columns, load_width = 4, loads = 8, lanes_per_row = 1, rows_per_warp = 128, warps_per_row = 1, warps_per_block = 8, blocks_per_row = 1>
func.func @few_rows_over_columns(%x: tensor<21x100000xf32>) -> tensor<100000xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<21x100000xf32> -> tensor<100000xf32>
  return %0 : tensor<100000xf32>
}

// CHECK-LABEL: func @columns
// CHECK: [<columns, load_width = 4, loads = 8, lanes_per_row = 1, rows_per_warp = 128, warps_per_row = 4, warps_per_block = 4, blocks_per_row = 16>
func.func @columns(%x: tensor<4096x4096xf32>) -> tensor<4096xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<4096x4096xf32> -> tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// CHECK-LABEL: func @narrow_columns
// CHECK: [<narrow_columns, load_width = 4,
func.func @narrow_columns(%x: tensor<1000000x3xf32>) -> tensor<3xf32> {
  %0 = red.reduce sum %x axis = 0 : tensor<1000000x3xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: func @buckets
// CHECK: index_bits = 64
// CHECK-SAME: lanes_per_row = 4,
// CHECK-SAME: lanes_per_row = 16,
// CHECK-SAME: warps_per_row = 2,
// CHECK-SAME: blocks_per_row = 0>]
func.func @buckets(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %0 = red.reduce sum %x axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
