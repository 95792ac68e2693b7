// Stable sorts of pairs in memory, whose time is linear in any input.
//
// The pairs lie in one of two *halves* of `pitch` each, which a sort takes
// turns between. It is given the offset of that half, and returns the new one.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SORTPAIRS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SORTPAIRS_H

#include "Conversion/Common/Sort.h"

namespace mlir::red {

struct Halves {
  StateArray pairs;
  Index pitch;
};

/// Defines a function that sorts on one thread. It takes the workspace and its
/// number of pairs, the first of the halves and their pitch, the offset, and
/// the count, which is at most `mostPairs`.
func::FuncOp defineSortFunction(Sorter &sorter, Index mostPairs);

/// Sorts on the threads of the core, each with a *share* of the pairs.
Index emitSharedSort(Sorter &sorter, const Halves &halves, Index count,
                     Index shares);

/// Gives so many lanes of keys from a position on: all, or the valid ones.
using ReadKeys = function_ref<Lanes(Index, int64_t, std::optional<Index>)>;

/// How many of `count` keys are below the one before them, on the same threads.
Index emitSharedDescents(Sorter &sorter, ReadKeys read, Index count,
                         Index shares);

/// Share number `which` of `total` things. Their sizes differ by at most 1.
Span getShare(Index total, Index shares, Index which);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SORTPAIRS_H
