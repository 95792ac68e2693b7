// Counts the 32-byte sectors that the loads of a launch touch.

#ifndef RED_LIB_EMULATOR_LOADREPORT_H
#define RED_LIB_EMULATOR_LOADREPORT_H

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace red::emulator {

class LoadReport {
public:
  /// With `listsLoads`, prints a line for each load of a warp too.
  LoadReport(std::string kernel, bool listsLoads)
      : kernel(std::move(kernel)), listsLoads(listsLoads) {}

  void record(int32_t thread, int32_t site, uintptr_t address, int32_t size);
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
  std::string kernel;
  bool listsLoads;
  /// How often each thread of this block has passed each site.
  std::map<std::pair<int32_t, int32_t>, int64_t> passes;
  /// A warp's load is those of its lanes on the same pass of a site.
  std::map<int32_t, std::map<std::pair<int32_t, int64_t>, std::vector<Load>>>
      loadsOfWarps;
  uint64_t warpLoads = 0;
  /// Counting a sector once for each load, or once for each warp.
  Footprint byLoad;
  Footprint byWarp;
};

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_LOADREPORT_H
