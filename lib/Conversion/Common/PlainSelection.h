// Selects with nothing but the device's own sort, and loops whose turns are
// independent. The reference lowering does all selections so, a CPU those of
// large windows, and a GPU those for which it has no quicker method.
//
// The keys are copied in *batches*, which bound the workspace, and sorted.
// Usually each slice is sorted, and the results are read off. Long windows that
// slide by one share their sorts instead; see SlidingLists.h.

#ifndef RED_LIB_CONVERSION_COMMON_PLAINSELECTION_H
#define RED_LIB_CONVERSION_COMMON_PLAINSELECTION_H

#include "InOrder.h"
#include "red/Schedule/Common/SelectShape.h"

namespace mlir::red {

struct BatchLimits {
  /// A batch has about so many keys, or more if its threads need them.
  int64_t keys;
  /// So many neighbouring keys are copied in one turn of a loop.
  int64_t keysPerTurn;
};
/// Enough work for all threads of a GPU, each of which copies one key.
inline constexpr BatchLimits kDeviceBatch{1 << 24, 1};

/// Whether windows of this `shape` share their sorts.
bool usesSlidingLists(const SelectShape &shape);

Index countPlainSelectionBytes(StridedOp op, const Layout &layout,
                               Index threads, Backend &backend,
                               BatchLimits limits);
void emitPlainSelection(Emitter &emitter, const Core &core, Backend &backend,
                        BatchLimits limits, ForEach forEach);

/// Writes the results of slices that have no elements.
void emitEmptySelection(Emitter &emitter, const Core &core, Backend &backend);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_PLAINSELECTION_H
