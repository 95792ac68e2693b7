#include "red/Order/Order.h"

using namespace mlir;
using namespace mlir::red;

/// A shorter column is not dealt out to lanes, because merging the lanes would
/// cost more than full vectors save.
static constexpr int64_t kShortestNarrowColumn = 64;
/// That limit is higher for slabs of up to kMostPackedColumns, since they can
/// fill a vector side by side.
static constexpr int64_t kShortestUnpackedColumn = 256;
/// Dealing a column out to lanes serves two purposes. The first is to fill
/// vectors: lanes are added until a deal has kFullVectorElements, as long as
/// each lane still gets kStepsToFillVectors elements.
static constexpr int64_t kFullVectorElements = 128;
static constexpr int64_t kStepsToFillVectors = 8;
/// The second is to read distant addresses at once, which needs wider deals.
/// That pays only for a column far larger than a cache, so each lane must get
/// this many elements.
static constexpr int64_t kStepsToMakeStreams = 512;

Index red::getColumnRounds(Index rows) {
  return select(rows <= kLongestShortColumn, 0, rows / kColumnStreams);
}

Condition red::isColumn(const Layout &layout) {
  Index keptStride = abs(layout.kept.back().strides.front());
  Index reducedStride = abs(layout.reduced.back().strides.front());
  if ((reducedStride <= 1).isTrue())
    return false;
  // A kept axis of stride 0 only repeats one slice. It does not make this a
  // column reduction, since the number of repeats must not change the order.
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
/// the only operand. Axes that walk the first input as one are separate groups
/// if a fused operand has other strides, and that must not change the order.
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
