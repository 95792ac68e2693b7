// RUN: red-opt %s --red-tile-cpu --split-input-file --verify-diagnostics

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `strip` from 1 to 8192, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<rows, strip = 0>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `streams` to be 1, 2, 4 or 8, found 3}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<rows, strip = 8, streams = 3>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `max_length` from 1 to 16 for packed_rows, found 17}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<packed_rows, strip = 8, max_length = 17>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `min_length` to be 4 too for packed_rows, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<packed_rows, strip = 8, max_length = 4>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `max_width` from 2 to 64 for packed_columns, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<packed_columns, strip = 8>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected no `across_segments` for long_rows}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<long_rows, strip = 1, across_segments = true>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `max_length` from 1 to 16384 for rows, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 1, versions = [<rows, strip = 1, across_segments = true>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `vector_bits` to be 128, 256 or 512, found 64}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 64, grain = 1, versions = [<rows, strip = 8>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<1xf32>) {
  // expected-error@+1 {{expected `grain` from 1 to 2^40, found 0}}
  red.strided ins(%x : memref<4xf32>) outs(%y : memref<1xf32>)
      offsets [0, 0] kept(1 by [1, 1]) reduced(4 by [1] weight 0)
      schedule #red.cpu_schedule<cpu = "native", vector_bits = 256, grain = 0, versions = [<rows, strip = 8>]> {
  ^bb0(%a: f32):
    %s = red.combine %a <sum, input = f32, acc = f32, result = f32>
    red.yield %s : f32
  }
  return
}
