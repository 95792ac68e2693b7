// The order of addition on a GPU.
//
// Like a CPU's, it follows from the layout and the types alone. The reduced
// groups count as one run of elements, slowest first.
//
// 1. A row is cut into leaves of 32 elements for each lane of a warp. A leaf
//    is a full binary tree that joins by halves: element i with i + 512, then
//    with i + 256, and so on. So it does not matter which lane holds which
//    elements, and aligned and unaligned loads give the same bits.
// 2. A column is cut into runs of 32 elements. A run merges its four leaves one
//    after another, and a leaf adds its eight elements one after another.
// 3. A narrow column is first dealt out to L columns, element i to i mod L.
// 4. The leaves of a row or the runs of a column merge pairwise. In a narrow
//    column, each node of 8 runs is one part for each of the L, and the parts
//    merge pairwise, those of one node first.

#ifndef RED_SCHEDULE_GPU_GPUORDER_H
#define RED_SCHEDULE_GPU_GPUORDER_H

#include "red/Schedule/Common/Schedule.h"

namespace mlir::red {

inline constexpr int64_t kWarpLanes = 32;
inline constexpr int64_t kGpuColumnLeaf = 8;
inline constexpr int64_t kGpuColumnRun = 32;
inline constexpr int64_t kGpuRunsPerNarrowPart = 8;

/// A leaf stays in registers, so that a second sweep reads no memory.
int64_t getGpuRowLeaf(const Layout &layout);

Condition isInGpuFamily(const Layout &layout, Family family);

/// L for a narrow column: a power of two.
Index getGpuColumnLanes(const Layout &layout);

} // namespace mlir::red

#endif // RED_SCHEDULE_GPU_GPUORDER_H
