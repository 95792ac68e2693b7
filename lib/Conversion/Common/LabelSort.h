// Sorts the places along an axis by their labels, so that each group becomes a
// segment of that order. The elements stay where they are.
//
// It is a stable counting sort, a digit of the labels at a time. The places are
// cut into *chunks*. For each digit, each chunk counts its labels, the counts
// are summed up, and each chunk then puts its places where those sums say. A
// CPU has a chunk for each thread, and mostly takes a whole label as one digit.

#ifndef RED_LIB_CONVERSION_COMMON_LABELSORT_H
#define RED_LIB_CONVERSION_COMMON_LABELSORT_H

#include "GroupWork.h"

namespace mlir::red {

/// Places are stored in 32 bits.
inline constexpr int64_t kMostSortedLabels = llvm::maxIntN(32);

class LabelSort {
public:
  /// `chunks` is a power of two. With several `blocks`, each group gets a
  /// segment for each, so there are `size * blocks` segments.
  LabelSort(const GroupShape &shape, WorkspacePlan &workspace, Index chunks,
            Index digitBits, Index blocks = 1);

  /// Emits the kernels that fill the arrays below, and note wrong labels.
  void emit(GroupWork &work) const;

  /// The place along the axis that is number `rank` in the sorted order.
  /// Skipped labels come last.
  Index loadPlace(GroupWork &work, Index rank) const;
  /// The rank at which `segment` begins. The one after the last has one too.
  Index loadStart(GroupWork &work, Index segment) const;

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
  void findStarts(GroupWork &work) const;

  Index chunkBits;
  Index keyBits;
  Index digitBits;
  Index passes;
  Index blocks;
  /// The counters are summed in pieces of this length.
  Index pieceLength;
  /// Pieces of the workspace. With several passes, there are two orders.
  Span orders;
  Span counters;
  Span sums;
  Span starts;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_LABELSORT_H
