// The columns of a wide input, in the *strips* that a task of a CPU takes
// together. Such a task has a *row of states*, with a state for each column of
// its strip, and adds whole rows of elements to it.

#ifndef RED_LIB_CONVERSION_COMMON_COLUMNSTRIPS_H
#define RED_LIB_CONVERSION_COMMON_COLUMNSTRIPS_H

#include "GroupWork.h"
#include "StateArray.h"
#include "red/Combiner/GroupCombiner.h"

namespace mlir::red {

struct ColumnStrips {
  /// Without vectors, each column is a strip by itself.
  ColumnStrips(const GroupShape &shape, const GroupCombiner &combiner,
               bool usesVectors);

  const GroupCombiner &combiner;
  int64_t lanes = 1;
  /// The length of a row of states, and its upper bound.
  Index rowLength = 1;
  int64_t longestRow = 1;
  /// The strips of the fastest loop across the columns, and of all.
  Index perLine;
  Index count;
};

class ColumnStrip {
public:
  ColumnStrip(GroupWork &work, const ColumnStrips &strips, Index number);

  /// The offsets of the strip's first element at `place` along the axis.
  Offsets locateRow(Index place) const {
    return advance(first, work.shape.along.strides, place);
  }
  /// By how many rows prefetches should run ahead.
  Index countRowsAhead() const;
  /// How many rows of one group are best taken together. A long row of states
  /// is then loaded and stored once for all of them.
  int64_t countRowsAtOnce() const;

  void clear(const StateArray &states) const;
  void copy(const StateArray &from, const StateArray &to) const;
  /// `result` may be one of the other two.
  void merge(const StateArray &earlier, const StateArray &later,
             const StateArray &result) const;
  /// The place of a row to add, and that of one to prefetch meanwhile.
  struct Row {
    Index place;
    Index later;
  };
  void takeRows(const StateArray &states, ArrayRef<Row> rows) const;
  /// Writes the results of `group`, which has `count` elements.
  void finish(const StateArray &states, Index group, Index count) const;

private:
  bool isUnrolled() const;
  /// Runs `body` on every `step`th column of the strip, from 0.
  void walk(int64_t step, function_ref<void(Index)> body) const;
  Access getAccess(const Offsets &row, Index at) const;

  GroupWork &work;
  const GroupCombiner &combiner;
  int64_t lanes;
  /// The offsets of the first column, and the number of columns.
  Offsets first;
  Index width = 1;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_COLUMNSTRIPS_H
