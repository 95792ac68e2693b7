#include "red/Schedule/Common/GroupShape.h"

#include "red/Order/Order.h"

using namespace mlir;
using namespace mlir::red;

/// Blocks serve to give each thread work, so these many are enough. The columns
/// of a narrow input are work too, and share that number.
static constexpr int64_t kMostBlocks = 64;
static constexpr int64_t kShortestBlock = 4096;
/// A block counts the elements of each group in 32 bits.
static constexpr int64_t kLongestBlock = int64_t{1} << 30;
/// Starting and merging the states of a block costs as much as a few labels for
/// each group. So a block has this many for each.
static constexpr int64_t kLabelsPerState = 32;
/// The first few blocks gain the most, and so need fewer labels. That is truest
/// of a narrow input, since a wide one in one block still has a parallel sort.
static constexpr int64_t kFirstBlocks = 4;
static constexpr int64_t kLabelsPerFirstWideState = 8;
static constexpr int64_t kLabelsPerFirstNarrowState = 4;

Condition red::hasWideRows(const Layout &layout) {
  return layout.kept.back().extent >= kFewestWideColumns && isColumn(layout);
}

static bool takesLabels(Operation *op) {
  return (*op->getRegion(0).getOps<CombineOp>().begin()).getKeys().size() == 1;
}

GroupShape::GroupShape(Operation *op, const Layout &layout)
    : hasLabels(takesLabels(op)), isWide(false), along(layout.reduced.back()),
      overGroups(layout.kept.front()),
      across(ArrayRef(layout.kept).drop_front()), length(along.extent),
      size(overGroups.extent), columns(countPoints(across)),
      assumed(op->getAttrOfType<DenseBoolArrayAttr>(kAssumeGroupsAttrName)) {
  if (assumed && assumed.size() != 2)
    assumed = nullptr;
  isWide = assumed ? assumed[0] : hasWideRows(layout);
}

Condition GroupShape::hasWideBlocks() const {
  if (assumed)
    return assumed[1];
  return hasLabels && isWide && countBlocks() > 1;
}

Index GroupShape::countBlocks() const {
  Index perGroup = length / max(size, 1);
  Index first = select(isWide, perGroup / kLabelsPerFirstWideState,
                       perGroup / kLabelsPerFirstNarrowState);
  Index wanted = max(perGroup / kLabelsPerState, min(first, kFirstBlocks));
  Index most = min(length / kShortestBlock,
                   kMostBlocks / select(isWide, 1, max(columns, 1)));
  return max(floorPowerOfTwo(max(min(wanted, most), 1)),
             ceilPowerOfTwo(max(ceilDiv(length, kLongestBlock), 1)));
}
