// A crew whose blocks send no mail waits for ever, and the emulator says so.

// RUN: red-opt %s --red-prepare --red-fuse --red-fuse-maps --red-fuse-stages --red-bufferize --convert-red-to-gpu -o %t
// RUN: red-opt %t --red-to-nvvm=emulate | %emulate -e main | FileCheck %s --check-prefix=SOUND
// SOUND: 5e-05

// This clears the flag of each message, which leaves a mailbox empty if its data are 0.
// RUN: sed 's/arith.constant 1 : i64/arith.constant 0 : i64/' %t | red-opt --red-to-nvvm=emulate -o %t.lost
// RUN: %fails %emulate %t.lost -e main 2>&1 | FileCheck %s --check-prefix=LOST
// LOST: polls a counter that no block of its crew will change

func.func @probabilities(%x: tensor<20000xf32>) -> tensor<20000xf32> {
  %y = red.softmax %x axis = 0 : tensor<20000xf32> -> tensor<20000xf32>
  return %y : tensor<20000xf32>
}

func.func @main() {
  %zeros = arith.constant dense<0.0> : tensor<20000xf32>
  %y = call @probabilities(%zeros) : (tensor<20000xf32>) -> tensor<20000xf32>
  %last = arith.constant 19999 : index
  %value = tensor.extract %y[%last] : tensor<20000xf32>
  vector.print %value : f32
  return
}
