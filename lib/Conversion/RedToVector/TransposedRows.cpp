// Short rows of any length, each in a lane: as slices, or as the segments of
// one.

#include "Transposing.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

static_assert(kLongestTransposedRow <= kRowSample,
              "a row is its own sample, and a single run");

namespace {
/// One sweep over a vector of rows.
struct RowSweep {
  /// The partial of elements `first`, `first + step` and so on.
  State takeEvery(int64_t first, int64_t step) const {
    const CombinerSet &combiners = reduction.combiners;
    return combiners.settle(
        sweep, reduction.emitter.loop(first, length, step,
                                      combiners.start(reduction.emitter, sweep),
                                      [&](Index i, const State &previous) {
                                        return combiners.step(sweep, previous,
                                                              read(sweep, i), i,
                                                              context);
                                      }));
  }

  /// The same in the order of addition, whose lanes join by halves.
  State joinEvery(int64_t first, int64_t step) const {
    if (step == kRowLanes || reduction.combiners.isExactIn(sweep))
      return takeEvery(first, step);
    State even = joinEvery(first, 2 * step);
    return reduction.combiners.join(sweep, even,
                                    joinEvery(first + step, 2 * step));
  }

  const CpuReduction &reduction;
  Sweep sweep;
  const State &context;
  Index length;
  ReadRow read;
};
} // namespace

/// Hands `consume` the states of `count` rows, a vector at a time: with the
/// number of the first, and how many they are.
static void
reduceRows(const CpuReduction &reduction, const Offsets &first,
           const Group &across, Index count, Index length,
           function_ref<void(const State &, Index, Index)> consume) {
  Sweep sweep;
  sweep.lanes = reduction.combiners.isExactIn(sweep)
                    ? reduction.getColumnLanes()
                    : reduction.sizes.native;
  Slabs rows{first,
             across.strides,
             count,
             length,
             /*width=*/1,
             std::min(reduction.version.getExtent(), kLongestTransposedRow),
             1,
             1};
  forEachTransposed(
      reduction, rows, sweep.lanes, [&](Index row, Index valid, ReadRow read) {
        auto takeLeaf = [&](Sweep own, const State &context) {
          return std::pair(
              RowSweep{reduction, own, context, length, read}.joinEvery(0, 1),
              Leaf{length, reduction.getReduced().weight});
        };
        consume(sweepLeaf(reduction.combiners, sweep, takeLeaf), row, valid);
      });
}

void red::emitTransposedRows(const CpuReduction &reduction, const Tile &tile) {
  reduceRows(reduction, tile.first.offsets, reduction.getKept(), tile.width,
             tile.length, [&](const State &state, Index row, Index valid) {
               reduction.deliver(tile, state, row, valid);
             });
}

/// Merges `count` states pairwise, whose positions count from starts that are
/// `weight` apart.
static State mergeNeighbours(const CpuReduction &reduction,
                             const StateArray &states, Index count,
                             Index weight) {
  Emitter &emitter = reduction.emitter;
  int64_t lanes = reduction.sizes.state;
  emitter.loop(bitWidth(count - 1), [&](Index level) {
    Index apart = powerOfTwo(level);
    Index left = ceilDiv(count, apart);
    emitter.loop(0, ceilDiv(left, 2), lanes, [&](Index i) {
      State low = states.load(i * 2, lanes);
      State high = states.load(i * 2 + lanes, lanes);
      auto pick = [&](int64_t parity) {
        return zipFields(low, high, [&](Lanes a, Lanes b) {
          return a.shuffle(b, lanes,
                           [&](int64_t lane) { return 2 * lane + parity; });
        });
      };
      State even = pick(0);
      states.store(
          reduction.mergeSome(even, pick(1), apart * weight, left / 2 - i), i);
    });
  });
  return states.load(0);
}

void red::emitShortSegments(const CpuReduction &reduction, const Tile &tile) {
  const Group &segments = reduction.layout.reduced.front();
  StateArray states = reduction.allocateStates(kSegmentsPerTile);
  reduction.emitter.loop(tile.width, [&](Index slice) {
    reduceRows(reduction,
               locate(tile.first, reduction.getKept(), slice).offsets, segments,
               tile.segments, tile.length,
               [&](const State &state, Index segment, Index) {
                 states.store(state, segment);
               });
    reduction.deliver(
        tile,
        mergeNeighbours(reduction, states, tile.segments, segments.weight),
        slice);
  });
}
