// Fills vectors with slices that lie too far apart for one load. A *batch* of
// narrow slabs is copied into the L1 cache with their rows side by side, and is
// then reduced as one wide slab. A short row is a slab of width 1.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_TRANSPOSING_H
#define RED_LIB_CONVERSION_REDTOVECTOR_TRANSPOSING_H

#include "Strategies.h"

namespace mlir::red {

/// `count` slabs of `length` rows, each of `width` adjacent elements.
struct Slabs {
  Offsets first;
  /// From one slab to the next. None is negative.
  ArrayRef<Index> strides;
  Index count;
  Index length;
  Index width;
  /// The bounds that the code is written for.
  int64_t mostLength;
  int64_t leastWidth;
  int64_t mostWidth;
};

/// Gives the terms of a row of some columns, in a sweep.
using ReadRow = function_ref<Fields(Sweep, Index)>;

/// Hands `reduce` the columns of all slabs in ascending order, up to `lanes` at
/// a time: the number of the first, how many they are, and their rows.
void forEachTransposed(const CpuReduction &reduction, const Slabs &slabs,
                       int64_t lanes,
                       function_ref<void(Index, Index, ReadRow)> reduce);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_TRANSPOSING_H
