// Runs a launch, each thread as a fiber.

#ifndef RED_LIB_EMULATOR_BLOCK_H
#define RED_LIB_EMULATOR_BLOCK_H

#include "DeviceMemory.h"
#include "LoadReport.h"
#include "red/Runtime/Emulator.h"

#include <array>

namespace red::emulator {

using Extents = std::array<uint32_t, 3>;

struct Launch {
  RedEmulatedKernel kernel;
  void **parameters;
  Extents grid;
  Extents block;
  /// Whether the blocks along x run at the same time, and so may wait for one
  /// another. Otherwise each block runs to its end before the next starts.
  bool isCooperative;
  /// Decides the order of blocks, warps and lanes.
  uint64_t seed;
  const DeviceMemory &memory;
  /// Null unless a report is wanted.
  LoadReport *report;
};

inline uint64_t count(Extents extents) {
  return uint64_t{extents[0]} * extents[1] * extents[2];
}

/// Returns the first fault, if there is one. Not reentrant.
std::string runBlocks(const Launch &launch);

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_BLOCK_H
