// The layout of an op of the form `grouped`, with a name for each of its parts,
// and the order of addition that follows from it. docs/groups.md defines that
// order.

#ifndef RED_SCHEDULE_COMMON_GROUPSHAPE_H
#define RED_SCHEDULE_COMMON_GROUPSHAPE_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// A *strand* is up to so many elements of a group, which merge in turn.
inline constexpr int64_t kStrandLength = 128;
/// A leaf of a narrow segment deals its elements to so many strands.
inline constexpr int64_t kSegmentLanes = 16;
/// A *wide* input has at least so many neighbouring columns.
inline constexpr int64_t kFewestWideColumns = 8;
/// A CPU unrolls its loop over a row whose length is static, and at most this.
inline constexpr int64_t kLongestUnrolledRow = 128;

/// Whether `layout` has rows that fill vectors.
Condition hasWideRows(const Layout &layout);

/// On an op whose extents are dynamic: what `isWide` and `hasWideBlocks` will
/// be. With it, the JIT compiles only the code that a call needs.
inline constexpr StringLiteral kAssumeGroupsAttrName = "red.assume_groups";

struct GroupShape {
  /// `op` is a `red.strided`, or the `red.generic` that it came from.
  GroupShape(Operation *op, const Layout &layout);

  /// How many *blocks* the labels are cut into: a power of two. Each block has
  /// a state of its own for each group.
  Index countBlocks() const;
  /// Whether a wide input has several.
  Condition hasWideBlocks() const;
  /// For a layout of constants, the two values of kAssumeGroupsAttrName.
  std::array<bool, 2> listAssumptions() const {
    return {isWide.isTrue(), hasWideBlocks().isTrue()};
  }

  /// Whether the keys are labels, and not offsets.
  bool hasLabels;
  Condition isWide;
  /// The loops along the axis, over the groups, and across the other axes.
  const Group &along;
  const Group &overGroups;
  ArrayRef<Group> across;
  /// The number of steps of each of those three.
  Index length;
  Index size;
  Index columns;

private:
  DenseBoolArrayAttr assumed;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_GROUPSHAPE_H
