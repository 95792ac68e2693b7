// Groups of a narrow input on a CPU. With one number for each label, a sort
// would cost far more than the work. So each block of the input is read once,
// in order, and each element goes to its group's record in the block's table.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_GROUPTABLES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_GROUPTABLES_H

#include "Conversion/Common/BlockStates.h"
#include "StrandStacks.h"

namespace mlir::red {

struct GroupTables {
  GroupTables(const GroupShape &shape, const GroupCombiner &combiner,
              Index threads, WorkspacePlan &workspace);

  /// Emits the tasks that fill the tables, and note wrong labels.
  void fill(GroupWork &work) const;
  /// Emits the tasks that merge the blocks, and write the results.
  void finish(GroupWork &work) const { records.finish(work); }

  const GroupCombiner &combiner;
  Index blocks;
  Index blockLength;
  BlockStates records;
  Index tables;
  /// A task fills so many tables at once. If one group has most elements, each
  /// update of its record waits for the last, and other tables fill that time.
  Index tablesPerTask;
  /// If there are too few tables for the threads, so many tasks read each
  /// block, and each takes a range of the groups.
  Index ranges;
  Index tasks;
  StackPlan stacks;
  /// The states of the nodes of those stacks.
  Span nodes;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_GROUPTABLES_H
