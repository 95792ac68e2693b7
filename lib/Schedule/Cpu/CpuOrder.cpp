#include "red/Schedule/Cpu/CpuOrder.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kColumnSteps = 64;
/// Lanes serve two ends. A few fill the vectors, up to this many elements,
/// and pay if each lane gets a few steps.
static constexpr int64_t kFullVectorElements = 128;
static constexpr int64_t kStepsToFillVectors = 8;
/// Many more make streams, and pay only for a column far larger than a cache.
static constexpr int64_t kStepsToMakeStreams = 512;

int64_t red::getColumnSteps(const CombinerTraits &traits) {
  return traits.isExact ? kMaxSteps : kColumnSteps;
}

Index red::getColumnRounds(Index rows) {
  return select(rows <= kLongestShortColumn, 0, rows / kColumnStreams);
}

int64_t red::getNarrowRowElements(const Layout &layout) {
  return layout.elementBits <= 16 ? 4096 : 2048;
}

Condition red::isNarrow(const Layout &layout) {
  const Group &kept = layout.kept.back();
  const Group &reduced = layout.reduced.back();
  return hasDenseRows(layout) &&
         kept.extent <= getNarrowRowElements(layout) / 2 &&
         reduced.extent >= select(kept.extent <= kMostPackedColumns,
                                  kShortestUnpackedColumn,
                                  kShortestNarrowColumn) &&
         (kept.extent <= kFullVectorElements / 2 ||
          reduced.extent >= 2 * kStepsToMakeStreams);
}

Index red::getColumnLanes(const Layout &layout) {
  Index width = layout.kept.back().extent;
  Index length = layout.reduced.back().extent;
  Index few = min(kFullVectorElements / width, length / kStepsToFillVectors);
  Index many =
      min(getNarrowRowElements(layout) / width, length / kStepsToMakeStreams);
  return floorPowerOfTwo(max(max(few, many), 1));
}
