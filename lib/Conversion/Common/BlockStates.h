// The state of each group in each block of each column.
//
// A CPU updates these at random, so the fields of one state lie together, as a
// *record*, and mostly share a cache line.

#ifndef RED_LIB_CONVERSION_COMMON_BLOCKSTATES_H
#define RED_LIB_CONVERSION_COMMON_BLOCKSTATES_H

#include "GroupWork.h"
#include "red/Combiner/GroupCombiner.h"

namespace mlir::red {

class BlockStates {
public:
  /// Without room for the records, unless they `areUsed`.
  BlockStates(const GroupShape &shape, const GroupCombiner &combiner,
              WorkspacePlan &workspace, Index blocks, Condition areUsed = true);

  struct Record {
    State state;
    /// The number of its elements, or 1 if the combiner needs no count.
    Index count;
  };

  int64_t getRecordBytes() const { return recordBytes; }
  /// A *table* has a record for each group, of one block of one column. This
  /// gives the number of its first record.
  Index locateTable(Index block, Index column) const {
    return (block * shape.columns + column) * shape.size;
  }
  /// The *address* of a record is its offset in the workspace, in bytes.
  Index getAddress(Index number) const {
    return bytes.begin + number * recordBytes;
  }
  Index getNumber(Index address) const {
    return (address - bytes.begin) / recordBytes;
  }

  Record load(const GroupWork &work, Index address) const;
  void store(const GroupWork &work, const Record &record, Index address) const;
  void prefetch(const GroupWork &work, Index address) const;

  /// Emits the kernel that merges the blocks, and writes the results.
  void finish(GroupWork &work) const;

private:
  /// An array whose one element is that field of the record.
  Value viewField(const GroupWork &work, size_t field, Index address) const;

  const GroupShape &shape;
  const GroupCombiner &combiner;
  Index blocks;
  /// Whether a record has a count beside its state.
  bool storesCount;
  /// Those of the state, and then that of the count.
  SmallVector<Type> types;
  SmallVector<int64_t> byteOffsets;
  int64_t recordBytes = 0;
  Span bytes;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_BLOCKSTATES_H
