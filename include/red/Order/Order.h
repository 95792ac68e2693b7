// The order of addition: the tree in which the floats of a slice meet, on every
// device. docs/order.md explains it, and examples/order.py defines it.
//
// It follows from the layout of the first input alone: never from the batch,
// the threads, an address, the element's width or the other operands. Work is
// split only at this tree's nodes.
//
// 1. The fastest reduced group is a *segment* of the slice. It is cut into
//    *leaves* of a fixed length, the last one shorter.
// 2. A row's leaf is cut into *runs*. Element i of a run is added to lane
//    i mod 16, the runs are added lane by lane, and the lanes join by halves:
//    lane j with j + 8, then j + 4, j + 2 and j + 1.
// 3. A column's leaf is added one element at a time: in *rounds* that take the
//    next of each quarter of the leaf, and then those left over.
// 4. A narrow column is dealt out to L lanes, element i to lane i mod L. Each
//    lane concludes a column's leaf, the elements after the last full deal
//    merge in singly, and the lanes merge by halves. That is one leaf.
// 5. The leaves of a segment merge pairwise, and then the segments do.
//
// Exact kinds may take any other order.

#ifndef RED_ORDER_ORDER_H
#define RED_ORDER_ORDER_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// The cases of the order. In a row a reduced group is the fastest in memory,
/// in a column a kept one.
enum class Family : uint8_t { Row, Column, NarrowColumn };
inline constexpr Family kFamilies[] = {Family::Row, Family::NarrowColumn,
                                       Family::Column};

/// One cache line of `f32`: a CPU's vector, or the loads of four GPU threads.
inline constexpr int64_t kRowLanes = 16;
/// A GPU thread has all its loads of a run in flight at once. With fewer,
/// ending runs would cost a CPU over a tenth of its time on halves.
inline constexpr int64_t kRunSteps = 16;
inline constexpr int64_t kRowRun = kRowLanes * kRunSteps;
/// What the registers of a warp hold, so that a second sweep reads no memory.
/// Half of it would cost a CPU's `logsumexp` up to a sixth of its time.
inline constexpr int64_t kRowLeaf = 8 * kRowRun;
/// How much of a row's leaf a sweep takes that needs only a sample.
inline constexpr int64_t kRowSample = 128;

/// Short, so that a second sweep finds a strip of leaves still in the cache.
inline constexpr int64_t kColumnLeaf = 64;
/// The quarters of a column's leaf are distant streams, which a CPU's memory
/// serves up to twice as fast as neighbouring rows.
inline constexpr int64_t kColumnStreams = 4;
/// A leaf of up to this many rows has no rounds: all are left over.
inline constexpr int64_t kLongestShortColumn = 8;
/// The rounds of a column's leaf, and so the rows in each quarter.
Index getColumnRounds(Index rows);

/// The L rows that are dealt out together have up to this many elements, which
/// one block of a GPU holds.
inline constexpr int64_t kWidestDeal = 512;
/// On a CPU, several slabs up to this wide fill one vector. So their columns
/// have no need of lanes until they are long.
inline constexpr int64_t kMostPackedColumns = 8;

Condition isColumn(const Layout &layout);
/// A device may choose another `widestDeal` for an exact layout.
Condition isInFamily(const Layout &layout, Family family,
                     int64_t widestDeal = kWidestDeal);
/// L for a narrow column: a power of two.
Index getColumnLanes(const Layout &layout, int64_t widestDeal = kWidestDeal);

/// Whether, in every input, each row of a column reduction starts where the
/// last one ended. Then several can be read as one.
Condition hasDenseRows(const Layout &layout);

} // namespace mlir::red

#endif // RED_ORDER_ORDER_H
