// RUN: red-opt %s --convert-red-to-gpu --split-input-file --verify-diagnostics

func.func @f(%x: memref<4294967296xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected 64 `index_bits` for a layout that is large or dynamic}}
  red.strided ins(%x : memref<4294967296xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4294967296 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 32, max_blocks = 1, versions = [
        <rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a schedule that covers its layout at any alignment}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <rows, load_width = 4, loads = 1, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a version that loads at most one leaf at a time}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <rows, load_width = 4, loads = 32, lanes_per_row = 32, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a version that gives each warp a power of two of leaves if it shares a row}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <rows, load_width = 1, loads = 1, lanes_per_row = 4, rows_per_warp = 24, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 2>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a version that gives each block whole leaves of a narrow column}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <narrow_columns, load_width = 1, loads = 8, lanes_per_row = 1, rows_per_warp = 32, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 0>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a version that gives its threads whole runs of the order}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <rows, load_width = 1, loads = 2, lanes_per_row = 4, rows_per_warp = 8, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a version that loads at most 16 bytes at once}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <rows, load_width = 8, loads = 1, lanes_per_row = 2, rows_per_warp = 16, warps_per_row = 1, warps_per_block = 1, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected a version that fits in the device's shared memory}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.gpu_schedule<index_bits = 64, max_blocks = 1, versions = [
        <columns, load_width = 1, loads = 8, lanes_per_row = 1, rows_per_warp = 1024, warps_per_row = 8, warps_per_block = 8, blocks_per_row = 1>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <var, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}
