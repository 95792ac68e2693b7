#include "red/Schedule/Gpu/GpuOrder.h"

using namespace mlir;
using namespace mlir::red;

/// A warp reads this much with one wide load. Narrower rows leave lanes idle.
static constexpr int64_t kWarpLoadBytes = 512;
/// L rows together are up to this wide, so that few of their warps are partial.
static constexpr int64_t kWideRowBytes = 4 * kWarpLoadBytes;
/// Shorter columns are not worth the second launch that merges their parts.
static constexpr int64_t kShortestNarrowColumn = 256;

static Index getRowBytes(const Layout &layout) {
  return layout.kept.back().extent * (layout.elementBits / 8);
}

int64_t red::getGpuRowLeaf(const Layout &layout) {
  return kWarpLanes * (layout.elementBits == 64 ? 16 : 32);
}

Condition red::isInGpuFamily(const Layout &layout, Family family) {
  return isInFamily(layout, family,
                    hasDenseRows(layout) &&
                        getRowBytes(layout) < kWarpLoadBytes &&
                        layout.reduced.back().extent >= kShortestNarrowColumn &&
                        countPoints(layout.getSegmentGroups()) == 1);
}

Index red::getGpuColumnLanes(const Layout &layout) {
  return floorPowerOfTwo(max(min(kWideRowBytes / getRowBytes(layout),
                                 layout.reduced.back().extent / kGpuColumnRun),
                             1));
}
