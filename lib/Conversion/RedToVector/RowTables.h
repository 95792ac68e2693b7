// Groups of a wide input that has many rows in each group. Memory is quickest
// when it is read in order, so a task reads one strip of one block, and adds
// each row to its group's row of states, in a table that stays in the cache.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_ROWTABLES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_ROWTABLES_H

#include "Conversion/Common/SegmentReducer.h"
#include "StrandStacks.h"

namespace mlir::red {

class RowTables {
public:
  RowTables(const GroupShape &shape, const GroupCombiner &combiner,
            WorkspacePlan &workspace);

  /// Each table is the work of one task.
  Index countTables() const { return tables; }

  /// Emits the tasks that fill the tables, and note wrong labels.
  void fill(GroupWork &work) const;
  /// Fills one record from states that were found in another way.
  void store(GroupWork &work, const BlockOfGroup &of, const StateArray &row,
             Index count) const;
  /// Emits the tasks that merge the blocks, and write the results.
  void finish(GroupWork &work) const;

private:
  void fillTable(GroupWork &work, Index table) const;
  /// Row of states `number`: those of the records, and then those of the nodes.
  StateArray getRow(const GroupWork &work, Index number) const;
  void prefetchRow(const GroupWork &work, Index number) const;

  const GroupCombiner &combiner;
  ColumnStrips strips;
  Index blocks;
  Index blockLength;
  /// Each table has a record for each group: a row of states, and a count.
  Index tables;
  Index records;
  StackPlan stacks;
  Span states;
  Span counts;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_ROWTABLES_H
