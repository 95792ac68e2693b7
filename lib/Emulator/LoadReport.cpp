#include "LoadReport.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

using namespace red::emulator;

static constexpr uintptr_t kSectorBytes = 32;
static constexpr int32_t kWarpLanes = 32;

/// Adds the distinct bytes and sectors of `loads` to `total`, and returns them.
static LoadReport::Footprint measure(std::vector<LoadReport::Load> loads,
                                     LoadReport::Footprint &total) {
  std::sort(loads.begin(), loads.end(),
            [](auto a, auto b) { return a.address < b.address; });
  LoadReport::Footprint own;
  uintptr_t nextByte = 0;
  uintptr_t nextSector = 0;
  auto extend = [](uintptr_t &next, uintptr_t begin, uintptr_t end) {
    begin = std::max(begin, next);
    next = std::max(begin, end);
    return next - begin;
  };
  for (auto [address, size] : loads) {
    own.bytes += extend(nextByte, address, address + size);
    own.sectors += extend(nextSector, address / kSectorBytes,
                          (address + size - 1) / kSectorBytes + 1);
  }
  total.bytes += own.bytes;
  total.sectors += own.sectors;
  return own;
}

void LoadReport::record(uint64_t block, int32_t thread, int32_t site,
                        uintptr_t address, int32_t size) {
  BlockLoads &own = runningBlocks[block];
  own.ofWarps[thread / kWarpLanes][{site, own.passes[{thread, site}]++}]
      .push_back({address, size});
}

void LoadReport::endBlock(uint64_t block) {
  for (const auto &[warp, loads] : runningBlocks[block].ofWarps) {
    std::map<Allocation, std::vector<Load>> all;
    for (const auto &[place, lanes] : loads) {
      Allocation source = memory.findAllocation(lanes.front().address);
      Footprint own = measure(lanes, reads[source].byLoad);
      all[source].insert(all[source].end(), lanes.begin(), lanes.end());
      ++warpLoads;
      if (listsLoads)
        std::fprintf(stderr,
                     "red-emulator: load kernel=%s block=%" PRIu64
                     " warp=%d site=%d bytes=%" PRIu64 " sectors=%" PRIu64 "\n",
                     kernel.c_str(), block, warp, place.first, own.bytes,
                     own.sectors);
    }
    for (const auto &[source, own] : all)
      measure(own, reads[source].byWarp);
  }
  runningBlocks.erase(block);
}

void LoadReport::print(uint64_t blocks, uint64_t threads) const {
  Footprint byLoad;
  Footprint byWarp;
  for (const auto &[source, own] : reads) {
    byLoad = {byLoad.bytes + own.byLoad.bytes,
              byLoad.sectors + own.byLoad.sectors};
    byWarp = {byWarp.bytes + own.byWarp.bytes,
              byWarp.sectors + own.byWarp.sectors};
  }
  std::fprintf(stderr,
               "red-emulator: launch kernel=%s blocks=%" PRIu64
               " threads=%" PRIu64 " loads=%" PRIu64 " load_bytes=%" PRIu64
               " load_sectors=%" PRIu64 " warp_bytes=%" PRIu64
               " warp_sectors=%" PRIu64 "\n",
               kernel.c_str(), blocks, threads, warpLoads, byLoad.bytes,
               byLoad.sectors, byWarp.bytes, byWarp.sectors);
  if (!listsReads)
    return;
  for (const auto &[source, own] : reads)
    std::fprintf(
        stderr,
        "red-emulator: read kernel=%s allocation_bytes=%zu load_bytes=%" PRIu64
        " warp_bytes=%" PRIu64 "\n",
        kernel.c_str(), source.second, own.byLoad.bytes, own.byWarp.bytes);
}
