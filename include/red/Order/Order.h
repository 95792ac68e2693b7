// The order of addition. Float addition rounds, so a sum depends on the order
// of its terms. Every device therefore adds a *slice*, the elements that give
// one result, in the tree that this file describes. docs/order.md explains the
// tree, and examples/order.py defines it.
//
// This order needs a commutative merge, and not just an associative one. It
// does not keep elements in sequence: in a row, element 0 meets element 16
// before element 1, and several reduced axes are walked as they lie in memory.
// A merge for which merge(a, b) and merge(b, a) differ, such as a product of
// matrices, would give a wrong result.
//
// The tree follows from the layout of the first input alone. It never depends
// on the size of the batch, the threads, an address, the element's width or the
// other operands. Threads and blocks split work only at the tree's nodes.
//
// A *group* is one or more axes that walk through memory as one (Layout.h).
//
// 1. The elements of a slice along its fastest reduced group are a *segment*.
//    A segment is cut into *leaves* of a fixed length, the last one shorter.
// 2. A row's leaf is cut into *runs* of 256 elements. Element i of a run is
//    added to lane i mod 16, and the sums of the runs are added lane by lane.
//    Then lane j is added to lane j + 8, then j + 4, j + 2 and j + 1.
// 3. A column's leaf is added one element at a time, in *rounds* that take the
//    next element of each quarter of the leaf. With 64 elements, that is 0, 16,
//    32, 48, 1, 17 and so on. Elements that are left over come last.
// 4. A narrow column is dealt out to L lanes like cards: element i goes to lane
//    i mod L, and one element for each lane is a *deal*. Each lane adds its
//    elements as in 3, and then merges in its element of an incomplete last
//    deal, if it has one. The lanes merge as in 2. Together they are one leaf.
// 5. The leaves of a segment merge pairwise, as in (0 + 1) + (2 + 3), and then
//    the segments do.
//
// A contraction has an order of its own, which no layout changes. It takes the
// elements of a slice in their logical order, in runs of 64 that are added one
// element at a time. The 16 runs of a leaf are added in turn, and the leaves
// merge pairwise. docs/contractions.md explains it.
//
// An *exact* kind, such as `max` or an integer sum, gives the same result in
// any order, and so need not follow this one.

#ifndef RED_ORDER_ORDER_H
#define RED_ORDER_ORDER_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// The three classes of layouts, each with its own order within a leaf. In a
/// row reduction a reduced group is the fastest in memory, as in axis 1 of a
/// dense matrix. In a column reduction a kept group is, as in axis 0. Narrow
/// columns are long, dense and few, as in axis 0 of 100000 x 3.
enum class Family : uint8_t { Row, Column, NarrowColumn };
inline constexpr Family kFamilies[] = {Family::Row, Family::NarrowColumn,
                                       Family::Column};

/// The lanes that add up a row. 16 `f32` are one cache line, which a CPU loads
/// as a vector, and a GPU with four threads.
inline constexpr int64_t kRowLanes = 16;
/// The elements that each lane adds in one run. A GPU thread can have that many
/// loads in flight at once. With shorter runs, a CPU would spend over a tenth
/// of its time on ending them, for 16-bit floats.
inline constexpr int64_t kRunSteps = 16;
inline constexpr int64_t kRowRun = kRowLanes * kRunSteps;
/// The elements in a row's leaf. They fit in the registers of a warp, so a kind
/// that passes over a leaf twice reads memory once. Leaves half as long would
/// cost a CPU's `logsumexp` up to a sixth of its time.
inline constexpr int64_t kRowLeaf = 8 * kRowRun;
/// The first elements of a row's leaf that serve as a sample of it. `var`
/// measures deviations from their mean.
inline constexpr int64_t kRowSample = 128;

/// The elements in a column's leaf. It is short so that the leaves of many
/// neighbouring columns are still in the cache for a second pass.
inline constexpr int64_t kColumnLeaf = 64;
/// The pieces of a column's leaf that a round takes from. A CPU reads four rows
/// that lie far apart up to twice as fast as four neighbouring ones.
inline constexpr int64_t kColumnStreams = 4;
/// A column's leaf of up to this many rows is added in sequence, not in rounds.
inline constexpr int64_t kLongestShortColumn = 8;
/// The number of rounds in a column's leaf, which is also the number of rows in
/// each quarter.
Index getColumnRounds(Index rows);

/// A deal of narrow columns is L adjacent rows of the input. Together they have
/// at most this many elements, which is what one block of a GPU holds.
inline constexpr int64_t kWidestDeal = 512;
/// A *slab* is one matrix of an [outer, reduced, inner] input. A CPU puts slabs
/// of up to this many columns side by side in one vector. That already fills
/// its vectors, so such columns count as narrow only if they are long.
inline constexpr int64_t kMostPackedColumns = 8;

Condition isColumn(const Layout &layout);
/// If all kinds are exact, the order is free, so a device may pass a
/// `widestDeal` of its own.
Condition isInFamily(const Layout &layout, Family family,
                     int64_t widestDeal = kWidestDeal);
/// L, the number of lanes that a narrow column is dealt out to: a power of two.
Index getColumnLanes(const Layout &layout, int64_t widestDeal = kWidestDeal);

/// Whether, in every input, each row of a column reduction starts where the
/// last one ended. Then several rows can be loaded as one wide row.
Condition hasDenseRows(const Layout &layout);

/// The elements in a run of a contraction, and in its leaf. As in a row's leaf,
/// no term passes through more than 80 additions.
inline constexpr int64_t kContractionRun = 64;
inline constexpr int64_t kContractionLeaf = 16 * kContractionRun;

/// A scan has an order of its own too, which depends on nothing but the
/// position in the slice. It cuts a slice into *packets*, runs and leaves of
/// these lengths. docs/scans.md explains it, and examples/scan_order.py defines
/// it.
inline constexpr int64_t kScanPacket = 16;
inline constexpr int64_t kScanRun = 16 * kScanPacket;
inline constexpr int64_t kScanLeaf = 16 * kScanRun;

/// Within a packet, a scan merges by Sklansky's network. In the step of each
/// `distance` 1, 2, 4 and 8, an element whose number has that bit takes in the
/// state of the element that this gives. The others stay as they are.
inline int64_t findScanPartner(int64_t element, int64_t distance) {
  return element / distance * distance - 1;
}

} // namespace mlir::red

#endif // RED_ORDER_ORDER_H
