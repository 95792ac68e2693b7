// A sort that needs nothing but loops whose turns are independent.

#ifndef RED_LIB_CONVERSION_COMMON_MERGESORT_H
#define RED_LIB_CONVERSION_COMMON_MERGESORT_H

#include "Sort.h"

namespace mlir::red {

/// The workspace for merging sorted runs that start `width` elements long.
Index countMergeBytes(const SortShape &shape, Index width);

/// Where the first k pairs of those runs go, one run after another.
StateArray viewFirstRuns(Sorter &sorter, Index width);
/// How many pairs each slice has there.
Index countPairsOfRuns(const SortShape &shape, Index width);

/// Merges those runs, and writes the results.
void emitMerges(Sorter &sorter, Backend &backend, Index width);

/// The whole sort, from runs of one element.
void emitMergeSort(Emitter &emitter, const Core &core, Backend &backend);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_MERGESORT_H
