// The IR after each stage prints, parses again, finishes lowering and runs.
// The default run goes through the stages in one chain for each device. The
// exhaustive run also stops after each stage by itself.

// DEFINE: %{finish} = red-opt --red-to-cpu | %run | FileCheck %s
// RUN: %if exhaustive %{ cat %s | %{finish} %}
// RUN: %if exhaustive %{ red-opt %s --red-generalize | %{finish} %}
// RUN: %if exhaustive %{ red-opt %s --red-generalize --red-bufferize | %{finish} %}
// RUN: %if exhaustive %{ red-opt %s --red-canonicalize-layout | %{finish} %}
// RUN: %if exhaustive %{ red-opt %s --red-tile-cpu | %{finish} %}
// RUN: red-opt %s --red-tile-cpu --emit-bytecode | %{finish}
// RUN: %if exhaustive %{ red-opt %s --convert-red-to-vector | %{finish} %}
// RUN: red-opt %s --convert-red-to-vector --canonicalize --cse --inline | %{finish}
// RUN: red-opt %s --convert-red-to-loops | %{finish}
// RUN: red-opt %s --red-generalize | red-opt --red-bufferize | red-opt --red-canonicalize-layout \
// RUN:   | red-opt --red-tile-cpu | red-opt --convert-red-to-vector | red-opt --red-lower-to-llvm \
// RUN:   | %run | FileCheck %s
// RUN: red-opt %s --red-to-cpu=threads=1 | %run_without_runtime | FileCheck %s
// RUN: red-opt %s --red-to-loops | %run_without_runtime | FileCheck %s

// DEFINE: %{finish_gpu} = red-opt --red-to-nvvm=emulate | %emulate | FileCheck %s
// RUN: %if exhaustive %{ cat %s | %{finish_gpu} %}
// RUN: %if exhaustive %{ red-opt %s --red-tile-gpu | %{finish_gpu} %}
// RUN: %if exhaustive %{ red-opt %s --convert-red-to-gpu | %{finish_gpu} %}
// RUN: %if exhaustive %{ red-opt %s --convert-red-to-gpu --red-lower-gpu-to-nvvm=emulate | %{finish_gpu} %}
// RUN: red-opt %s --red-tile-gpu | red-opt --convert-red-to-gpu \
// RUN:   | red-opt --red-lower-gpu-to-nvvm=emulate | %{finish_gpu}

func.func private @printMemrefF32(tensor<*xf32>)

func.func @reduce(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<i64>, tensor<i1>) {
  %means = red.reduce mean %x axis = 0 : tensor<?x?xf32> -> tensor<?xf32>
  %peak = red.argreduce max %x tie = last : tensor<?x?xf32> -> tensor<i64>
  %nonzero = red.reduce all %x axis = 0 : tensor<?x?xf32> -> tensor<?xi1>
  %some = red.reduce any %nonzero : tensor<?xi1> -> tensor<i1>
  return %means, %peak, %some : tensor<?xf32>, tensor<i64>, tensor<i1>
}

func.func @main() {
  %c3 = arith.constant 3 : index
  %rows = arith.constant 100000 : index
  %x = tensor.generate %rows, %c3 {
  ^bb0(%i: index, %j: index):
    %column = arith.index_cast %j : index to i32
    %value = arith.sitofp %column : i32 to f32
    tensor.yield %value : f32
  } : tensor<?x?xf32>
  %means, %peak, %some = call @reduce(%x) : (tensor<?x?xf32>) -> (tensor<?xf32>, tensor<i64>, tensor<i1>)

  // CHECK: [0, 1, 2]
  %printed = tensor.cast %means : tensor<?xf32> to tensor<*xf32>
  call @printMemrefF32(%printed) : (tensor<*xf32>) -> ()
  // CHECK-NEXT: 299999
  %position = tensor.extract %peak[] : tensor<i64>
  vector.print %position : i64
  // CHECK-NEXT: 1
  %truth = tensor.extract %some[] : tensor<i1>
  vector.print %truth : i1
  return
}
