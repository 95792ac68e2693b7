// Merges sorted runs of pairs, where threads may each take a part of the
// result.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SORTMERGES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SORTMERGES_H

#include "Conversion/Common/Sort.h"

namespace mlir::red {

struct SortedRun {
  Index size;
  /// Gives so many lanes of pairs from a number on.
  function_ref<State(Index, int64_t)> load;
};

/// Where merged pairs go.
struct Destination {
  /// The most pairs that `store` takes at once: a power of two.
  int64_t lanes;
  function_ref<void(const State &, Index)> store;
};

/// Stores `places` of the merge of two runs, in which `a` wins ties. Only `b`
/// may be empty, and then the pair before it must be readable.
void emitMerge(Sorter &sorter, const SortedRun &a, const SortedRun &b,
               Span places, const Destination &destination);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SORTMERGES_H
