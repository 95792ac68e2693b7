// RUN: red-opt %s --red-to-nvvm -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx
// CHECK: .ptx("{{.*}}.target sm_80{{.*}}ld.global.v4.b32{{.*}}shfl.sync.bfly.b32

// PTX needs no toolkit. A cubin does.
// RUN: env CUDA_HOME=%t.none red-opt %s --red-to-nvvm | FileCheck %s
// RUN: %fails env CUDA_HOME=%t.none red-opt %s --red-to-nvvm=format=cubin 2>&1 | FileCheck %s --check-prefix=PTXAS
// PTXAS: error: expected a CUDA Toolkit with bin/ptxas for format=cubin, found none

// RUN: %fails red-opt %s --red-to-nvvm=chip=sm_35 2>&1 | FileCheck %s --check-prefix=CHIP
// CHIP: error: expected a `chip` from sm_75 on, {{.*}} found 'sm_35'
// RUN: %fails red-opt %s --red-to-nvvm=format=sass 2>&1 | FileCheck %s --check-prefix=FORMAT
// FORMAT: error: expected ptx or cubin for `format`, found 'sass'
// RUN: %fails red-opt %s --red-to-nvvm=memory=shared 2>&1 | FileCheck %s --check-prefix=MEMORY
// MEMORY: error: expected host or device for `memory`, found 'shared'
// RUN: %fails red-opt %s --red-to-nvvm=memory=device 2>&1 | FileCheck %s --check-prefix=ACCESS
// ACCESS: nvvm.mlir:{{[0-9]+}}:{{[0-9]+}}: error: expected a reduction, an elementwise op, a fill or a copy on device memory, found 'memref.load'

// RUN: %fails env CUDA_VISIBLE_DEVICES=-1 %run %t.ptx 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: red: error: no CUDA {{driver is installed|device is available}}. {{.*}}emulate
// RUN: %fails %emulate %t.ptx 2>&1 | FileCheck %s --check-prefix=IMAGE
// IMAGE: runs only modules that were compiled with `emulate`

// RUN: red-opt %s --red-to-nvvm=emulate -o %t
// RUN: %emulate %t | FileCheck %s --check-prefix=RESULT
// RESULT: 20000
// RUN: %fails env RED_EMULATOR_FAIL=cuInit:100 %emulate %t 2>&1 | FileCheck %s --check-prefix=ABSENT
// RUN: %fails env RED_EMULATOR_FAIL=cuMemAllocFromPoolAsync:2 %emulate %t 2>&1 | FileCheck %s --check-prefix=FULL
// FULL: red: error: out of memory

// Every driver call is checked.
// DEFINE: %{call} =
// DEFINE: %{inject} = %fails env RED_EMULATOR_FAIL=%{call} %emulate %t 2>&1 \
// DEFINE:   | FileCheck %s --check-prefix=INJECTED -DCALL=%{call}
// INJECTED: red: error: [[CALL]] failed with CUDA error 719: injected
// REDEFINE: %{call} = cuInit
// RUN: %{inject}
// REDEFINE: %{call} = cuDeviceGet
// RUN: %{inject}
// REDEFINE: %{call} = cuDevicePrimaryCtxRetain
// RUN: %{inject}
// REDEFINE: %{call} = cuCtxGetCurrent
// RUN: %{inject}
// REDEFINE: %{call} = cuCtxSetCurrent
// RUN: %{inject}
// REDEFINE: %{call} = cuCtxGetDevice
// RUN: %{inject}
// REDEFINE: %{call} = cuMemPoolCreate
// RUN: %{inject}
// REDEFINE: %{call} = cuMemPoolSetAttribute
// RUN: %{inject}
// REDEFINE: %{call} = cuMemAllocFromPoolAsync
// RUN: %{inject}
// REDEFINE: %{call} = cuMemFreeAsync
// RUN: %{inject}
// REDEFINE: %{call} = cuMemcpyAsync
// RUN: %{inject}
// REDEFINE: %{call} = cuStreamSynchronize
// RUN: %{inject}
// REDEFINE: %{call} = cuLibraryLoadData
// RUN: %{inject}
// REDEFINE: %{call} = cuLibraryGetKernel
// RUN: %{inject}
// REDEFINE: %{call} = cuLaunchKernel
// RUN: %{inject}

func.func @main() {
  %one = arith.constant 1.0 : f32
  %x = tensor.splat %one : tensor<20000xf32>
  %sum = red.reduce sum %x : tensor<20000xf32> -> tensor<f32>
  %value = tensor.extract %sum[] : tensor<f32>
  vector.print %value : f32
  return
}
