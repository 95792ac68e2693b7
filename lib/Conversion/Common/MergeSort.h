// A sort for any back end: each round merges neighbouring runs, with one
// independent step for each element.

#ifndef RED_LIB_CONVERSION_COMMON_MERGESORT_H
#define RED_LIB_CONVERSION_COMMON_MERGESORT_H

#include "CallingConvention.h"

namespace mlir::red {

Index countMergeSortBytes(StridedOp op, const Layout &layout);
void emitMergeSort(Emitter &emitter, const Core &core, Backend &backend);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_MERGESORT_H
