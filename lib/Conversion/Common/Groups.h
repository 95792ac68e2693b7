// Groups by kernels whose threads each do a little scalar work and share
// nothing. A GPU runs them in parallel, and the reference lowering in turn.
//
// Labels are sorted, which makes segments of the groups. Where the order of
// addition has blocks, each block of each group is a segment, and a last kernel
// merges the blocks.

#ifndef RED_LIB_CONVERSION_COMMON_GROUPS_H
#define RED_LIB_CONVERSION_COMMON_GROUPS_H

#include "LabelOrder.h"

namespace mlir::red {

/// Takes the workspace for a device's sort of the labels, whose groups have a
/// segment for each of so many `blocks`.
using PlanLabelSort = std::unique_ptr<LabelOrder>(StridedOp, const GroupShape &,
                                                  WorkspacePlan &,
                                                  Index blocks);
/// The sort for a single thread.
PlanLabelSort planSerialSort;

Index countPlainGroupBytes(StridedOp op, const Layout &layout,
                           const Instructions &instructions,
                           PlanLabelSort *planSort = planSerialSort);
/// Gives a RedStatus.
Index emitPlainGroups(GroupWork &work,
                      PlanLabelSort *planSort = planSerialSort);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_GROUPS_H
