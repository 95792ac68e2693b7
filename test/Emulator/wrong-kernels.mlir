// Kernels that are wrong on purpose, and the emulator's word on each.

// RUN: red-opt %s --red-to-nvvm=emulate -o %t

// New device memory is poisoned.
// RUN: env RED_EMULATOR_REPORT=loads %emulate %t -e run_sound 2>&1 | FileCheck %s --check-prefix=SOUND
// SOUND: load kernel=sound block=0 warp=1 site={{[0-9]+}} bytes=128 sectors=4
// SOUND: launch kernel=sound blocks=1 threads=64 loads=2 load_bytes=256 load_sectors=8
// SOUND: nan

// RUN: %fails %emulate %t -e run_load_out_of_bounds 2>&1 | FileCheck %s --check-prefix=LOAD-OUT-OF-BOUNDS
// LOAD-OUT-OF-BOUNDS: kernel load_out_of_bounds, block 0, thread 63: out of bounds: load of 4 bytes
// RUN: %fails %emulate %t -e run_store_out_of_bounds 2>&1 | FileCheck %s --check-prefix=STORE-OUT-OF-BOUNDS
// STORE-OUT-OF-BOUNDS: thread 0: out of bounds: store of 4 bytes
// RUN: %fails %emulate %t -e run_shared_out_of_bounds 2>&1 | FileCheck %s --check-prefix=SHARED-OUT-OF-BOUNDS
// SHARED-OUT-OF-BOUNDS: thread 63: shared memory access out of bounds
// RUN: %fails %emulate %t -e run_misaligned 2>&1 | FileCheck %s --check-prefix=MISALIGNED
// MISALIGNED: misaligned load of 16 bytes
// RUN: %fails %emulate %t -e run_unwritten 2>&1 | FileCheck %s --check-prefix=UNWRITTEN
// UNWRITTEN: read of shared memory that was never written
// RUN: %fails %emulate %t -e run_read_races 2>&1 | FileCheck %s --check-prefix=READ-RACES
// READ-RACES: race on shared memory: thread {{[0-9]+}} {{wrote|read}} it with no barrier in between
// RUN: %fails %emulate %t -e run_writes_race 2>&1 | FileCheck %s --check-prefix=WRITES-RACE
// WRITES-RACE: race on shared memory: thread {{[0-9]+}} wrote it
// RUN: %fails %emulate %t -e run_missed_barrier 2>&1 | FileCheck %s --check-prefix=MISSED-BARRIER
// MISSED-BARRIER: thread 32: never reaches a barrier that other threads wait at
// RUN: %fails %emulate %t -e run_missed_shuffle 2>&1 | FileCheck %s --check-prefix=MISSED-SHUFFLE
// MISSED-SHUFFLE: shuffle that some lanes in its mask never reach
// RUN: %fails %emulate %t -e run_narrow_shuffle 2>&1 | FileCheck %s --check-prefix=NARROW-SHUFFLE
// NARROW-SHUFFLE: shuffle by a lane that its mask does not name
// RUN: %fails %emulate %t -e run_tall_grid 2>&1 | FileCheck %s --check-prefix=TALL-GRID
// TALL-GRID: launch beyond CUDA's limits: 1 x 70000 x 1 blocks of 64 x 1 x 1 threads
// RUN: %fails %emulate %t -e run_large_block 2>&1 | FileCheck %s --check-prefix=LARGE-BLOCK
// LARGE-BLOCK: launch beyond CUDA's limits: 1 x 1 x 1 blocks of 1025 x 1 x 1 threads

!data = memref<64xf32>
!shared = memref<64xf32, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @sound(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c32 = arith.constant 32 : index
      %one = arith.constant 1 : i32
      %all = arith.constant 32 : i32
      %v = memref.load %data[%t] : !data
      memref.store %v, %shared[%t] : !shared
      gpu.barrier
      %other = arith.xori %t, %c32 : index
      %w = memref.load %shared[%other] : !shared
      %s, %valid = gpu.shuffle xor %w, %one, %all : f32
      memref.store %s, %data[%t] : !data
      gpu.return
    }
    gpu.func @load_out_of_bounds(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c1 = arith.constant 1 : index
      %next = arith.addi %t, %c1 : index
      %v = memref.load %data[%next] : !data
      memref.store %v, %shared[%t] : !shared
      gpu.return
    }
    gpu.func @store_out_of_bounds(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c1 = arith.constant 1 : index
      %before = arith.subi %t, %c1 : index
      %v = memref.load %data[%t] : !data
      memref.store %v, %data[%before] : !data
      gpu.return
    }
    gpu.func @shared_out_of_bounds(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c1 = arith.constant 1 : index
      %next = arith.addi %t, %c1 : index
      %v = memref.load %data[%t] : !data
      memref.store %v, %shared[%next] : !shared
      gpu.return
    }
    gpu.func @misaligned(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c1 = arith.constant 1 : index
      %v = vector.load %data[%c1] {alignment = 16} : !data, vector<4xf32>
      %w = vector.extract %v[0] : f32 from vector<4xf32>
      memref.store %w, %shared[%t] : !shared
      gpu.return
    }
    gpu.func @unwritten(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %v = memref.load %shared[%t] : !shared
      memref.store %v, %data[%t] : !data
      gpu.return
    }
    gpu.func @read_races(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c32 = arith.constant 32 : index
      %v = memref.load %data[%t] : !data
      memref.store %v, %shared[%t] : !shared
      gpu.barrier
      %other = arith.xori %t, %c32 : index
      %w = memref.load %shared[%other] : !shared
      memref.store %w, %shared[%t] : !shared
      gpu.return
    }
    gpu.func @writes_race(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c1 = arith.constant 1 : index
      %v = memref.load %data[%t] : !data
      memref.store %v, %shared[%c1] : !shared
      gpu.return
    }
    gpu.func @missed_barrier(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c32 = arith.constant 32 : index
      %early = arith.cmpi ult, %t, %c32 : index
      scf.if %early {
        gpu.barrier
      }
      gpu.return
    }
    gpu.func @missed_shuffle(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %all = arith.constant 32 : i32
      %v = memref.load %data[%t] : !data
      %others = arith.cmpi ne, %t, %c1 : index
      scf.if %others {
        %s, %valid = gpu.shuffle xor %v, %one, %all : f32
        memref.store %s, %data[%t] : !data
      }
      gpu.return
    }
    gpu.func @narrow_shuffle(%data: !data) workgroup(%shared: !shared) kernel {
      %t = gpu.thread_id x
      %one = arith.constant 1 : i32
      %v = memref.load %data[%t] : !data
      %eight = arith.constant 8 : i32
      %s, %valid = gpu.shuffle xor %v, %one, %eight : f32
      memref.store %s, %data[%t] : !data
      gpu.return
    }
  }

  // Work runs once something waits for it.
  func.func @wait(%data: !data) {
    %copy = memref.alloca() : !data
    gpu.memcpy %copy, %data : !data, !data
    return
  }

  func.func @run_sound() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@sound blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    %copy = memref.alloca() : !data
    gpu.memcpy %copy, %data : !data, !data
    %value = memref.load %copy[%c1] : !data
    vector.print %value : f32
    gpu.dealloc %data : !data
    return
  }

  func.func @run_load_out_of_bounds() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@load_out_of_bounds blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_store_out_of_bounds() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@store_out_of_bounds blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_shared_out_of_bounds() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@shared_out_of_bounds blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_misaligned() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@misaligned blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_unwritten() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@unwritten blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_read_races() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@read_races blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_writes_race() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@writes_race blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_missed_barrier() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@missed_barrier blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_missed_shuffle() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@missed_shuffle blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_narrow_shuffle() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@narrow_shuffle blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_tall_grid() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %tall = arith.constant 70000 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@sound blocks in (%c1, %tall, %c1) threads in (%c64, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }

  func.func @run_large_block() {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %large = arith.constant 1025 : index
    %data = gpu.alloc() : !data
    gpu.launch_func @kernels::@sound blocks in (%c1, %c1, %c1) threads in (%large, %c1, %c1) args(%data : !data)
    call @wait(%data) : (!data) -> ()
    return
  }
}
