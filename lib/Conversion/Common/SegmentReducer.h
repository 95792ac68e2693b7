// Reduces segments: the groups that offsets give, or those of sorted labels.
//
// One segment may have nearly all the elements. So a long one is cut into
// *parts*, and the kernels go by these three steps:
//
//   parts    Reduces each part but the first of its segment. Any stretch of the
//            axis that is as long as a part holds the start of at most one such
//            part. So the stretches are the tasks, and each has one state.
//   merges   Merges each 32 of those into the first, and so on, level by level.
//   groups   Reduces the first part of each segment, merges in what the other
//            steps have left for it, and writes the results.
//
// Parts are subtrees of the order of addition, so their length changes no bit.

#ifndef RED_LIB_CONVERSION_COMMON_SEGMENTREDUCER_H
#define RED_LIB_CONVERSION_COMMON_SEGMENTREDUCER_H

#include "ColumnStrips.h"
#include "LabelOrder.h"

namespace mlir::red {

/// How a device walks the segments. The defaults give each thread of a GPU one
/// column of one leaf.
struct SegmentMethod {
  /// The strands of a leaf: 1, or kSegmentLanes. The order of addition says
  /// which.
  int64_t strands = 1;
  /// Whether vectors run along those strands, or else across the columns.
  bool usesVectors = false;
  /// A power of two.
  int64_t leavesPerPart = 1;
  /// If set, the last step has about so many tasks, each with the same number
  /// of elements. Otherwise it has one for each segment.
  std::optional<Index> tasks = std::nullopt;
};

struct SegmentPlan {
  SegmentPlan(const GroupShape &shape, const GroupCombiner &combiner,
              const SegmentMethod &method, WorkspacePlan &workspace);

  /// The length of the pieces that `level` merges, and the number of levels
  /// that it takes to merge so many `elements`.
  Index getPieceLength(Index level) const;
  Index countLevels(Index elements) const;

  const GroupCombiner &combiner;
  SegmentMethod method;
  int64_t partLength;
  ColumnStrips strips;
  /// The states of all parts, and their piece of the workspace.
  Index states;
  Span bytes;
};

struct BlockOfGroup {
  Index block;
  Index group;
  /// The number of a strip of columns.
  Index strip;
};

/// Where the segments come from, and where their states go.
struct SegmentSource {
  /// Null if the op has offsets.
  const LabelOrder *sort = nullptr;
  /// Each segment is one of so many blocks of a group.
  Index blocks = 1;
  /// If there are several, this takes the states and the count of each.
  function_ref<void(const BlockOfGroup &, const StateArray &, Index)> store =
      nullptr;
};

void reduceSegments(GroupWork &work, const SegmentPlan &plan,
                    const SegmentSource &source);

/// Emits the kernel that notes offsets that descend or lie outside the axis.
void checkOffsets(GroupWork &work);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_SEGMENTREDUCER_H
