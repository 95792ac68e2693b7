// Sorts on a CPU, in one of three ways.
//
// - For a tiny k, each lane keeps the best of a slice of its own in registers.
// - For few, long slices that are sorted whole, the threads share each slice.
// - Otherwise a *worker* fills a buffer with the pairs of a slice and sorts it.
//   If more elements follow, it keeps the first k, lets in only what beats the
//   last of those, and sorts again whenever the buffer is full.

#ifndef RED_SCHEDULE_CPU_SORTMETHOD_H
#define RED_SCHEDULE_CPU_SORTMETHOD_H

#include "red/Schedule/Common/SortShape.h"

namespace mlir::red {

/// A sort may read and write this many pairs past its last.
inline constexpr int64_t kPairPadding = 128;

struct SortMethod {
  /// For an op with a CPU schedule, and a layout that is not empty.
  SortMethod(StridedOp op, const Layout &layout, Index availableThreads);

  Index threads;
  Condition usesLanes = false;
  Condition isShared = false;
  /// Whether a buffer holds a whole slice.
  Condition isWhole = false;
  Index capacity;
  /// With several parts for each slice, each part has a worker of its own.
  Index parts;
  Index workers;
  Index pitch;
  /// In the workspace.
  Index pairs;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_SORTMETHOD_H
