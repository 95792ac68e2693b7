// Reduces pieces of rows, vectorized along each. Several are read at once,
// which hides the latency of the accumulators and gives the prefetcher several
// streams.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_ROWRUNS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_ROWRUNS_H

#include "Strategies.h"

namespace mlir::red {

/// `count` runs of `length` elements, `strides` apart.
struct Runs {
  Offsets first;
  Offsets strides;
  Index count;
  Index length;
};

/// Hands the number and state of each run to `consume`, some more than once.
/// A run is one leaf, or with `rows` a few.
void reduceRuns(const CpuReduction &reduction, const CombinerSet &combiners,
                int64_t streams, const Runs &runs,
                function_ref<void(Index, const State &)> consume);

/// The state of the leaf at each of `starts`, in a lane of its own.
State reduceLeavesTogether(const CpuReduction &reduction,
                           ArrayRef<Offsets> starts, Index length);

/// The state of a lone leaf of an exact kind, with positions from `first`.
State searchLeaf(const CpuReduction &reduction, const Offsets &first,
                 Index length);

/// Merges `count` states of `lanes` each, pairwise.
State mergeLeaves(Emitter &emitter, const CombinerSet &combiners,
                  const StateArray &states, Index count, int64_t lanes);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_ROWRUNS_H
