// The finished strands of each record of a table.
//
// A record holds only its group's latest strand. A strand that is full moves to
// the record's stack of finished subtrees, which has one for each set bit of
// the number of strands. Most groups never need one, so the stacks are linked
// lists, whose *nodes* come from a pool of the task's. The caller keeps the
// state of each node, and this class keeps the links.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_STRANDSTACKS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_STRANDSTACKS_H

#include "Conversion/Common/GroupWork.h"

namespace mlir::red {

struct StackPlan {
  /// Each of the `tasks` takes up to so many `elements`, into some of the
  /// `records`.
  StackPlan(WorkspacePlan &workspace, Index records, Index tasks,
            Index elements);

  Index nodesPerTask;
  Index nodes;
  /// For each record, the number of its strands and its top node. For each
  /// node, the one below it.
  Span heads;
  Span links;
};

class StrandStacks {
public:
  StrandStacks(GroupWork &work, const StackPlan &plan, Index task);

  /// Takes the number of a node, among those of all tasks.
  using Visit = function_ref<void(Index)>;

  void clear(Index record) const;
  /// Moves a full strand to the stack. `prepend` merges a node's state in front
  /// of the record's, and `move` gives the record's state to a new node.
  void push(Index record, Visit prepend, Visit move) const;
  /// Merges the whole stack into the record. Gives the number of its elements.
  Index drain(Index record, Visit prepend) const;
  /// Whether the task has pushed any strand.
  Condition hasNodes() const;

private:
  /// Visits so many nodes from the top down, and gives the next.
  Index pop(Index record, Index count, Visit prepend) const;

  Emitter &emitter;
  /// Heads and links count from the task's first node.
  Index firstNode;
  Value heads;
  Value links;
  Value used;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_STRANDSTACKS_H
