// The radix sort of a GPU, for long slices and for the labels of groups. It
// sorts *pairs* of a signed key and its position, and keeps the order of ties.

#ifndef RED_LIB_CONVERSION_REDTOGPU_RADIXSORT_H
#define RED_LIB_CONVERSION_REDTOGPU_RADIXSORT_H

#include "Launcher.h"

namespace mlir::red {

struct RadixShape {
  Index slices;
  /// Of each slice, and at least 1.
  Index length;
  IntegerType keyType;
  IntegerType positionType;
  /// Only so many of the low bits of the keys differ.
  Index keyBits;
};

/// Where the first pass of a sort gets its keys, and what the last does with
/// the position that belongs at each `place`.
struct RadixEnds {
  function_ref<Lanes(Index slice, Index position)> readKey;
  function_ref<void(Index slice, Index place, Lanes position)> write;
};

Index countRadixSortBytes(const RadixShape &shape, const GpuTarget &target);
/// `workspace` is a `memref<?xi8>` of that size.
void launchRadixSort(Emitter &emitter, Launcher &launcher,
                     const RadixShape &shape, Value workspace,
                     const RadixEnds &ends);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_RADIXSORT_H
