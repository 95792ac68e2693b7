// The sort of labels on a CPU, and in the reference lowering.
//
// It is a stable counting sort, a digit of the labels at a time. The places are
// cut into *chunks*. For each digit, each chunk counts its labels, the counts
// are summed up, and each chunk then puts its places where those sums say. A
// CPU has a chunk for each thread, and mostly takes a whole label as one digit.

#ifndef RED_LIB_CONVERSION_COMMON_LABELSORT_H
#define RED_LIB_CONVERSION_COMMON_LABELSORT_H

#include "LabelOrder.h"

namespace mlir::red {

class LabelSort final : public LabelOrder {
public:
  /// `chunks` is a power of two.
  LabelSort(const GroupShape &shape, WorkspacePlan &workspace, Index chunks,
            Index digitBits, Index blocks = 1);

  void emit(GroupWork &work) const override;

private:
  /// The sort by one digit.
  struct Pass {
    Index number;
    Index shift;
    Index buckets;
  };

  Pass getPass(const GroupWork &work, Index number) const;
  /// Counts the places of `chunk`. If there is a `target`, it also stores each
  /// place in that order, at the rank that its counter had.
  void walkChunk(GroupWork &work, const Pass &pass, Index chunk,
                 std::optional<Index> target) const;
  void sumCounters(GroupWork &work, const Pass &pass) const;
  void emitPass(GroupWork &work, const Pass &pass) const;
  /// The ranks among which the segments of `group` begin.
  Span findBucket(GroupWork &work, Index group) const;

  Index chunkBits;
  Index digitBits;
  Index passes;
  /// The counters are summed in pieces of this length.
  Index pieceLength;
  /// Pieces of the workspace.
  Span counters;
  Span sums;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_LABELSORT_H
