// Chooses how a CPU runs `argsort` and `topk`. A *pair* is an element's key and
// its position, and k is the number of results for each slice.
//
// - For a tiny k, each vector lane takes a slice, and keeps its best k pairs in
//   registers (`usesLanes`).
// - For a few long slices that are sorted whole, all threads work on each slice
//   together (`isShared`).
// - Otherwise each *worker*, a task with a buffer, fills it with the pairs of a
//   slice and sorts it. If more elements follow, it keeps the first k, lets in
//   only what beats the last of those, and sorts again when the buffer is full.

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
  /// The pairs that a buffer takes before it is sorted.
  Index capacity;
  /// With several parts for each slice, each part has a worker of its own.
  Index parts;
  Index workers;
  /// The room for one buffer, in pairs. A worker has two, and sorts from one
  /// into the other.
  Index pitch;
  /// The size of the workspace, in pairs.
  Index pairs;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_SORTMETHOD_H
