// The order of addition on a CPU: the tree in which the floats of a slice meet.
//
// It follows from the layout and the types alone, never from the batch, the
// threads, an address or the vector width. Work is split only at this tree's
// nodes.
//
// 1. The fastest reduced group is a *segment* of the slice. It is cut into
//    *leaves* of a fixed length, the last one shorter.
// 2. In a row, element i of a leaf is added to lane i mod 16, and the lanes
//    join by halves: lane j with j + 8, then j + 4, j + 2 and j + 1.
// 3. In a column, the elements of a leaf are added one at a time: in
//    rounds that take the next of each quarter of the leaf, and then those left
//    over. A narrow column has L lanes: element i goes to lane i mod L, each
//    lane concludes a state, the elements after the last full round merge in
//    singly, and the lanes merge by halves, the larger half first.
// 4. The leaves of a segment merge pairwise, and then the segments do.
//
// No lane takes more than 128 additions. Exact kinds are free of all this.

#ifndef RED_SCHEDULE_CPU_CPUORDER_H
#define RED_SCHEDULE_CPU_CPUORDER_H

#include "red/Schedule/Common/Schedule.h"

namespace mlir::red {

/// One cache line of `f32`. A fixed number, rather than the CPU's own, gives
/// every CPU the same sums.
inline constexpr int64_t kRowLanes = 16;
inline constexpr int64_t kRowSteps = kMaxSteps;
/// How much of a row's leaf a first sweep takes, unless it needs all.
inline constexpr int64_t kRowSample = 128;

/// The quarters of a column's leaf are distant streams, which memory serves up
/// to twice as fast as neighbouring rows.
inline constexpr int64_t kColumnStreams = 4;
/// A leaf of up to this many rows has no rounds: all are left over.
inline constexpr int64_t kLongestShortColumn = 8;

/// Below this length, merging lanes costs more than full vectors save.
inline constexpr int64_t kShortestNarrowColumn = 64;
/// Slabs up to this wide can be *packed*: several of them fill one vector.
inline constexpr int64_t kMostPackedColumns = 8;
/// So their columns become narrow ones only from this length on.
inline constexpr int64_t kShortestUnpackedColumn = 256;
/// The rounds of a column's leaf, and so the rows in each quarter.
Index getColumnRounds(Index rows);

/// The most elements in the lanes of all narrow columns together: wide enough
/// that neighbouring steps are separate streams to the prefetcher.
int64_t getNarrowRowElements(const Layout &layout);

/// Steps in a leaf of a column. Few, so that it is a serial one, and a second
/// sweep finds a strip of leaves still in the L2 cache.
int64_t getColumnSteps(const CombinerTraits &traits);

/// Whether a column reduction has several lanes, and if so how many: a power of
/// two.
Index getColumnLanes(const Layout &layout);
Condition isNarrow(const Layout &layout);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUORDER_H
