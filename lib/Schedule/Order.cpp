#include "red/Schedule/Order.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kColumnSteps = 32;
/// Below this length, merging lanes costs more than full vectors save.
static constexpr int64_t kShortestNarrowColumn = 128;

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

Condition red::isNarrow(const Layout &layout) {
  const Group &kept = layout.kept.back();
  const Group &reduced = layout.reduced.back();
  Condition result = kept.extent <= kNarrowRowElements / 2 &&
                     reduced.extent >= kShortestNarrowColumn;
  // Several rows can act as one only if each starts where the last one ended.
  for (auto [down, across] : llvm::zip(reduced.strides, kept.strides))
    result = result && down == across * kept.extent;
  return result;
}

Index red::getColumnLanes(const Layout &layout) {
  Index byWidth = kNarrowRowElements / max(layout.kept.back().extent, 1);
  Index byLength = layout.reduced.back().extent / kColumnSteps;
  return floorPowerOfTwo(max(min(byWidth, byLength), 1));
}
