// Columns on a GPU. Neighbouring lanes take neighbouring slices, so their loads
// coalesce, and each thread walks down one run of its slices.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// The slices that one load of a thread spans.
struct Bundle {
  Point first;
  Index length;
};

class ColumnReducer {
public:
  ColumnReducer(const GpuReduction &reduction, GpuVersionAttr version,
                const GpuShape &shape, const Place &place, Index parts)
      : reduction(reduction), emitter(reduction.emitter),
        combiners(reduction.combiners), version(version), shape(shape),
        layout(shape.layout), place(place), parts(parts),
        width(version.getLoadWidth()),
        perThread(version.getRowsPerWarp() / kWarpLanes) {}

  void emit() {
    SmallVector<State> states = reduceInThread();
    if (version.getWarpsPerRow() > 1)
      return mergeAcrossWarps(states);
    auto slices = llvm::map_to_vector(llvm::seq(perThread), [&](int64_t i) {
      return place.firstSlice + getSliceInWarp(i);
    });
    forEachSliceBelow(emitter, slices,
                      place.firstSlice + version.getRowsPerWarp(), shape.slices,
                      [&](size_t i) { store(slices[i], states[i]); });
  }

private:
  /// Where slice `i` of this thread is among those of its warp.
  Index getSliceInWarp(int64_t i) const {
    return place.lane * width + (i / width * kWarpLanes * width + i % width);
  }

  Bundle locateBundle(int64_t i) {
    // Spare lanes repeat the last slices.
    Index slice =
        min(place.firstSlice + getSliceInWarp(i), shape.slices - width);
    Index column = slice % layout.kept.back().extent;
    Condition isShorter =
        shape.lastRowWidth != 0 && column >= shape.lastRowWidth;
    return {locate({layout.offsets}, layout.kept, slice),
            shape.length - select(isShorter, 1, 0)};
  }

  SmallVector<State> reduceInThread() {
    SmallVector<Bundle> bundles;
    State all;
    for (int64_t i = 0; i < perThread; ++i) {
      if (i % width == 0)
        bundles.push_back(locateBundle(i));
      llvm::append_range(all, reduction.getIdentity());
    }
    Index begin = place.share * kGpuColumnRun;
    Index end = version.getLoads() < kGpuColumnLeaf
                    ? 1
                    : min(begin + kGpuColumnRun, shape.length);
    all = emitter.loop(
        begin, end, kGpuColumnLeaf, all, [&](Index row, const State &previous) {
          // All loads come first, so that they are in flight together.
          auto leaves = llvm::map_to_vector(bundles, [&](const Bundle &bundle) {
            return loadLeaf(bundle, row);
          });
          State next;
          for (int64_t i = 0; i < perThread; ++i) {
            State state = reduceLeaf(bundles[i / width], leaves[i / width], row,
                                     i % width);
            llvm::append_range(
                next, combiners.merge(combiners.pick(previous, i), state));
          }
          return next;
        });
    return llvm::map_to_vector(llvm::seq(perThread), [&](int64_t i) {
      return combiners.pick(all, i);
    });
  }

  bool hasWholeLeaves(const Bundle &bundle) {
    return (bundle.length % version.getLoads()).is(0);
  }

  SmallVector<Load> loadLeaf(const Bundle &bundle, Index first) {
    SmallVector<Load> rows;
    for (int64_t k = 0; k < version.getLoads(); ++k) {
      Index number = first + k;
      bool isSure = hasWholeLeaves(bundle);
      Point point = locate(bundle.first, layout.reduced,
                           isSure ? number : min(number, bundle.length - 1));
      rows.push_back(loadTerms(reduction, point,
                               isSure ? true : number < bundle.length, width,
                               layout.kept.back().strides));
    }
    return rows;
  }

  /// The state of `rows`, which are evenly spaced in position, in column `v`.
  State sweepRows(ArrayRef<Load> rows, Index count, int64_t v) {
    return sweepLoads(reduction, rows, {count, layout.reduced.back().weight},
                      [&](const Load &row, int64_t k) {
                        return SmallVector<LoadedElement>{{row.terms[v], k}};
                      });
  }

  State reduceLeaf(const Bundle &bundle, ArrayRef<Load> rows, Index first,
                   int64_t v) {
    Index count = hasWholeLeaves(bundle)
                      ? version.getLoads()
                      : min(bundle.length - first, version.getLoads());
    State state = sweepRows(rows, count, v);
    if (layout.reduced.size() == 1)
      return state;
    // Across several groups, positions can be in any order.
    return combiners.replaceExact(state, [&] {
      return mergePairwise(combiners,
                           llvm::map_to_vector(rows, [&](const Load &row) {
                             return sweepRows(row, 1, v);
                           }));
    });
  }

  /// Each warp of a row then merges and stores some of the slices.
  void mergeAcrossWarps(ArrayRef<State> states) {
    int64_t perWarp = version.getRowsPerWarp();
    int64_t warps = version.getWarpsPerRow();
    StateArray shared =
        reduction.allocateShared(version.getWarpsPerBlock() * perWarp);
    for (int64_t i = 0; i < perThread; ++i)
      shared.store(states[i], place.warp * perWarp + getSliceInWarp(i));
    gpu::BarrierOp::create(emitter);
    StateArray own = shared.from((place.warp - place.shareInBlock) * perWarp);
    emitter.loop(place.shareInBlock * kWarpLanes + place.lane,
                 min(shape.slices - place.firstSlice, perWarp),
                 warps * kWarpLanes, [&](Index slice) {
                   auto shares =
                       llvm::map_to_vector(llvm::seq(warps), [&](int64_t warp) {
                         return own.load(slice + warp * perWarp);
                       });
                   store(place.firstSlice + slice,
                         mergePairwise(combiners, shares));
                 });
  }

  void store(Index slice, const State &state) {
    if (version.getStrategy() != GpuStrategy::NarrowColumns)
      return storePart(reduction, slice, place.block, parts, state);
    // Each of the L rows that act as one holds a part of every true slice.
    Index columns = reduction.layout.kept.back().extent;
    Index row = slice / columns;
    Index lane = row % shape.lanes;
    storePart(reduction, row / shape.lanes * columns + slice % columns,
              place.block * shape.lanes + lane, parts,
              combiners.advance(state,
                                lane * reduction.layout.reduced.back().weight));
  }

  const GpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  GpuVersionAttr version;
  const GpuShape &shape;
  const Layout &layout;
  const Place &place;
  Index parts;
  int64_t width;
  int64_t perThread;
};
} // namespace

void red::emitColumnKernel(const GpuReduction &reduction,
                           GpuVersionAttr version, const GpuShape &shape,
                           const Place &place, Index parts) {
  ColumnReducer(reduction, version, shape, place, parts).emit();
}
