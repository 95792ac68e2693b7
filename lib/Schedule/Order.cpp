#include "red/Schedule/Order.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kColumnSteps = 32;
/// Below this length, merging lanes costs more than full vectors save.
static constexpr int64_t kShortestNarrowColumn = 64;
/// Lanes serve two ends. A few fill the vectors, up to this many elements,
/// and pay if each lane gets a few steps.
static constexpr int64_t kFullVectorElements = 128;
static constexpr int64_t kStepsToFillVectors = 8;
/// Many more make streams, and pay only for a column far larger than a cache.
static constexpr int64_t kStepsToMakeStreams = 512;

int64_t red::getColumnSteps(const CombinerTraits &traits) {
  return traits.isExact ? kMaxSteps : kColumnSteps;
}

Condition red::isColumn(const Layout &layout) {
  Index keptStride = abs(layout.kept.back().strides.front());
  Index reducedStride = abs(layout.reduced.back().strides.front());
  if ((reducedStride <= 1).isTrue())
    return false;
  // A broadcast axis is a batch, whose size must not change the order.
  return layout.kept.back().extent > 1 && keptStride != 0 &&
         keptStride < reducedStride;
}

int64_t red::getNarrowRowElements(const Layout &layout) {
  return layout.elementBits <= 16 ? 4096 : 2048;
}

Condition red::isNarrow(const Layout &layout) {
  const Group &kept = layout.kept.back();
  const Group &reduced = layout.reduced.back();
  Condition result = kept.extent <= getNarrowRowElements(layout) / 2 &&
                     reduced.extent >= kShortestNarrowColumn &&
                     (kept.extent <= kFullVectorElements / 2 ||
                      reduced.extent >= 2 * kStepsToMakeStreams);
  // Several rows can act as one only if each starts where the last one ended.
  for (auto [down, across] : llvm::zip(reduced.strides, kept.strides))
    result = result && down == across * kept.extent;
  return result;
}

Index red::getColumnLanes(const Layout &layout) {
  Index width = layout.kept.back().extent;
  Index length = layout.reduced.back().extent;
  Index few = min(kFullVectorElements / width, length / kStepsToFillVectors);
  Index many =
      min(getNarrowRowElements(layout) / width, length / kStepsToMakeStreams);
  return floorPowerOfTwo(max(max(few, many), 1));
}
