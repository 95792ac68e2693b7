// What kernels that were compiled with `emulate` call in libred_emulator.so.

#ifndef RED_RUNTIME_EMULATOR_H
#define RED_RUNTIME_EMULATOR_H

#include <cstdint>

/// An emulated image is this word; then for each kernel a name, a
/// RedEmulatedKernel and the number of its parameters; and then a null name.
#define RED_EMULATOR_MAGIC INT64_C(0x32756d652d646572)

extern "C" {

/// Runs one thread. `parameters` is as for `cuLaunchKernel`.
using RedEmulatedKernel = void (*)(void **parameters);

enum RedAccessFlags : uint8_t {
  RedAccessStore = 1,
  RedAccessShared = 2,
  RedAccessAtomic = 4,
  /// The kernel has atomics in device memory, so its blocks may read what
  /// others have written.
  RedAccessAmongBlocks = 8
};

/// `site` tells the accesses, shuffles and barriers of an image apart.
void redEmulatorAccess(void *address, int32_t size, int32_t alignment,
                       int32_t flags, int32_t site);
/// `shfl.sync.bfly`.
uint32_t redEmulatorShuffleXor(uint32_t members, uint32_t value,
                               uint32_t laneMask, uint32_t segmentAndClamp,
                               int32_t site);
void redEmulatorBarrier(int32_t site);
/// A fence for the whole device.
void redEmulatorFence();

/// `cvt.rn.bf16.f32`. Some CPUs' own instruction would drop subnormals.
uint16_t redEmulatorRoundToBFloat(uint32_t bits);

/// tid, ntid, ctaid and nctaid, each with x, y and z, are 0 to 11.
uint32_t redEmulatorReadRegister(int32_t number);
/// The block's array of that number.
void *redEmulatorSharedArray(int32_t number, int32_t bytes);

/// Runs all work that waits. Unlike a driver, the emulator has no copy of a
/// kernel's code, so a host calls this or `redGpuUnload` before it unloads any.
void redEmulatorFinish();

/// For tests: the bytes that are allocated on this thread's device, and the
/// libraries that are loaded.
int64_t redEmulatorCountBytes();
int64_t redEmulatorCountLibraries();

// These stand in for CUDA's graphs, in tests. Until the capture ends, the work
// of `stream` goes into a graph, which may then be replayed on any stream.
// The graph is null if a call has spoiled the capture.
void redEmulatorBeginCapture(void *stream);
void *redEmulatorEndCapture(void *stream);
void redEmulatorReplay(void *graph, void *stream);
}

#endif // RED_RUNTIME_EMULATOR_H
