// What kernels that were compiled with `emulate` call in libred_emulator.so.

#ifndef RED_RUNTIME_EMULATOR_H
#define RED_RUNTIME_EMULATOR_H

#include <cstdint>

/// An emulated image is this word, then a name and a RedEmulatedKernel for each
/// kernel, and then a null name.
#define RED_EMULATOR_MAGIC INT64_C(0x756d652d646572)

extern "C" {

/// Runs one thread. `parameters` is as for `cuLaunchKernel`.
using RedEmulatedKernel = void (*)(void **parameters);

enum RedAccessFlags : uint8_t { RedAccessStore = 1, RedAccessShared = 2 };

/// `site` tells the accesses, shuffles and barriers of an image apart.
void redEmulatorAccess(void *address, int32_t size, int32_t alignment,
                       int32_t flags, int32_t site);
/// `shfl.sync.bfly`.
uint32_t redEmulatorShuffleXor(uint32_t members, uint32_t value,
                               uint32_t laneMask, uint32_t segmentAndClamp,
                               int32_t site);
void redEmulatorBarrier(int32_t site);

/// tid, ntid, ctaid and nctaid, each with x, y and z, are 0 to 11.
uint32_t redEmulatorReadRegister(int32_t number);
/// The block's array of that number.
void *redEmulatorSharedArray(int32_t number, int32_t bytes);
}

#endif // RED_RUNTIME_EMULATOR_H
