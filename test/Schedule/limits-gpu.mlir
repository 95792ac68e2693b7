// RUN: red-opt %s --red-tile-gpu --split-input-file --verify-diagnostics

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a power of two up to 16 for `load_width`}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [<rows, load_width = 3, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a power of two up to 32 for `lanes_per_row`, found 64}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [<rows, load_width = 1, loads = 1, lanes_per_row = 64, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected 1 to 32 times 8 for `rows_per_warp`, found 9}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [<rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 9, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected up to 8 `warps_per_block`, a multiple of `warps_per_row`}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [<rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 2, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected one block for each row, or else a power of two of warps}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [<rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 3, warps_per_block = 3, blocks_per_row = 2>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `index_bits` to be 32 or 64, found 16}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 16, max_blocks = 1, versions = [<rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `max_blocks` from 1 to 2^31 - 1, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 32, max_blocks = 0, versions = [<rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}
