// Counts the 32-byte sectors that the loads of a launch touch.

#ifndef RED_LIB_EMULATOR_LOADREPORT_H
#define RED_LIB_EMULATOR_LOADREPORT_H

#include "DeviceMemory.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace red::emulator {

class LoadReport {
public:
  /// `detail` says what to print beside the line for the launch: "loads" for a
  /// line for each load of a warp, or "reads" for one for each allocation.
  LoadReport(std::string kernel, std::string_view detail,
             const DeviceMemory &memory)
      : kernel(std::move(kernel)), listsLoads(detail == "loads"),
        listsReads(detail == "reads"), memory(memory) {}

  void record(uint64_t block, int32_t thread, int32_t site, uintptr_t address,
              int32_t size);
  void endBlock(uint64_t block);
  void print(uint64_t blocks, uint64_t threads) const;

  struct Load {
    uintptr_t address;
    int32_t size;
  };
  struct Footprint {
    uint64_t bytes = 0;
    uint64_t sectors = 0;
  };

private:
  struct BlockLoads {
    /// How often each thread has passed each site.
    std::map<std::pair<int32_t, int32_t>, int64_t> passes;
    /// A warp's load is those of its lanes on the same pass of a site.
    std::map<int32_t, std::map<std::pair<int32_t, int64_t>, std::vector<Load>>>
        ofWarps;
  };

  std::string kernel;
  bool listsLoads;
  bool listsReads;
  const DeviceMemory &memory;
  std::map<uint64_t, BlockLoads> runningBlocks;
  /// Counting a sector once for each load, or once for each warp.
  struct Reads {
    Footprint byLoad;
    Footprint byWarp;
  };
  /// The start and the size.
  using Allocation = std::pair<uintptr_t, size_t>;
  std::map<Allocation, Reads> reads;
  uint64_t warpLoads = 0;
};

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_LOADREPORT_H
