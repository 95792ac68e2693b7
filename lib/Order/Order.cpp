#include "red/Order/Order.h"

using namespace mlir;
using namespace mlir::red;

/// Below this length, merging lanes costs more than full vectors save.
static constexpr int64_t kShortestNarrowColumn = 64;
/// The same for slabs that are narrow enough to share a vector.
static constexpr int64_t kShortestUnpackedColumn = 256;
/// Lanes serve two ends. A few fill the vectors, up to this many elements,
/// and pay if each lane gets a few steps.
static constexpr int64_t kFullVectorElements = 128;
static constexpr int64_t kStepsToFillVectors = 8;
/// Many more make streams, and pay only for a column far larger than a cache.
static constexpr int64_t kStepsToMakeStreams = 512;

Index red::getColumnRounds(Index rows) {
  return select(rows <= kLongestShortColumn, 0, rows / kColumnStreams);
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

Condition red::hasDenseRows(const Layout &layout) {
  const Group &kept = layout.kept.back();
  Condition result = true;
  for (auto [down, across] :
       llvm::zip(layout.reduced.back().strides, kept.strides))
    result = result && down == across * kept.extent;
  return result;
}

/// The extent that the fastest kept group would have if the first input were
/// the only operand. A fused operand may keep axes apart that merge in it.
static Index getRowWidth(const Layout &layout) {
  Index width = layout.kept.back().extent;
  if (layout.isExact)
    return width;
  Index stride = layout.kept.back().strides.front();
  Condition continues = true;
  for (const Group &outer : llvm::reverse(ArrayRef(layout.kept).drop_back())) {
    continues = continues &&
                (outer.strides.front() == stride * width || outer.extent == 1);
    width = select(continues, width * outer.extent, width);
  }
  return width;
}

static Condition isNarrow(const Layout &layout, int64_t widestDeal) {
  Index width = getRowWidth(layout);
  const Group &down = layout.reduced.back();
  Condition isDense =
      layout.isExact
          ? hasDenseRows(layout)
          : down.strides.front() == layout.kept.back().strides.front() * width;
  return isDense && width <= widestDeal / 2 &&
         down.extent >= select(width <= kMostPackedColumns,
                               kShortestUnpackedColumn,
                               kShortestNarrowColumn) &&
         (width <= kFullVectorElements / 2 ||
          down.extent >= 2 * kStepsToMakeStreams);
}

Condition red::isInFamily(const Layout &layout, Family family,
                          int64_t widestDeal) {
  if (family == Family::Row)
    return !isColumn(layout);
  Condition narrow = isNarrow(layout, widestDeal);
  return isColumn(layout) &&
         (family == Family::NarrowColumn ? narrow : !narrow);
}

Index red::getColumnLanes(const Layout &layout, int64_t widestDeal) {
  Index width = getRowWidth(layout);
  Index length = layout.reduced.back().extent;
  Index few = min(kFullVectorElements / width, length / kStepsToFillVectors);
  Index many = min(widestDeal / width, length / kStepsToMakeStreams);
  return floorPowerOfTwo(max(max(few, many), 1));
}
