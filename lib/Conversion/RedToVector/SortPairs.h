// Stable sorts of pairs in memory, whose time is at most linear in any input.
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

/// Hands `store` each of the `count` pairs that `load` gives, with its place.
/// Their keys are bytes, and not all equal.
void emitByteSort(Sorter &sorter, function_ref<State(Index)> load, Index count,
                  Index shares, function_ref<void(const State &, Index)> store);

/// Gives so many lanes of keys from a position on: all, or the valid ones.
using ReadKeys = function_ref<Lanes(Index, int64_t, std::optional<Index>)>;

/// How many of `count` keys are below the one before them, on the same threads.
Index emitSharedDescents(Sorter &sorter, ReadKeys read, Index count,
                         Index shares);

/// How many of the first `count` keys are in order, or a few less.
Index countOrderedKeys(Sorter &sorter, ReadKeys read, Index count);

/// With the constant 1 for `shares`, this may stand outside a core function.
void forEachShare(Sorter &sorter, StringRef role, Index shares,
                  function_ref<void(Index)> body);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SORTPAIRS_H
