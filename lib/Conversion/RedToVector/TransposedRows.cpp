// Short rows of any length, each in a lane.

#include "Transposing.h"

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

void red::emitTransposedRows(const CpuReduction &reduction, const Tile &tile) {
  Sweep sweep;
  sweep.lanes = reduction.combiners.isExactIn(sweep)
                    ? reduction.getColumnLanes()
                    : reduction.sizes.native;
  Slabs rows{tile.first.offsets,
             reduction.getKept().strides,
             tile.width,
             tile.length,
             /*width=*/1,
             reduction.version.getMaxLength(),
             1,
             1};
  forEachTransposed(
      reduction, rows, sweep.lanes, [&](Index row, Index valid, ReadRow read) {
        auto takeLeaf = [&](Sweep own, const State &context) {
          return std::pair(
              RowSweep{reduction, own, context, tile.length, read}.joinEvery(0,
                                                                             1),
              Leaf{tile.length, reduction.getReduced().weight});
        };
        reduction.deliver(tile, sweepLeaf(reduction.combiners, sweep, takeLeaf),
                          row, valid);
      });
}
