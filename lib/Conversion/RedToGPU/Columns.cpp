// Columns on a GPU. Neighbouring lanes take neighbouring slices, so their loads
// coalesce, and each thread walks down one leaf of its slices.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

/// The row of a leaf that is added in step `first + k`. `first` starts a round.
static Index getRowOfStep(Index first, int64_t k, Index rows, Index rounds) {
  if (rounds.is(0))
    return first + k;
  Index inRound = first / kColumnStreams +
                  (k % kColumnStreams * rounds + k / kColumnStreams);
  if ((rounds * kColumnStreams == rows).isTrue())
    return inRound;
  return select(first + k < rounds * kColumnStreams, inRound, first + k);
}

/// The rounds of a leaf of so many `rows`, of which a thread takes `loads` at
/// once. With fewer loads than usual, the leaf is too short to have any.
static Index countRounds(const Layout &layout, Index rows, int64_t loads) {
  return layout.isExact || loads < kColumnLoads ? 0 : getColumnRounds(rows);
}

SmallVector<State> red::sweepColumns(const GpuReduction &reduction,
                                     ArrayRef<Point> firsts, int64_t width,
                                     const Group &down, Index rows,
                                     int64_t loads) {
  Emitter &emitter = reduction.emitter;
  const CombinerSet &combiners = reduction.combiners;
  bool isLoadedAtOnce = loads != kColumnLoads || reduction.getHeldTerms;
  Index rounds = countRounds(reduction.layout, rows, loads);
  auto load = [&](size_t turn, Index first) {
    return llvm::map_to_vector(llvm::seq(loads), [&](int64_t k) {
      Condition exists =
          k == 0 || (isLoadedAtOnce ? k < rows
                                    : (rows % loads).is(0) || first + k < rows);
      Index row = getRowOfStep(first, k, rows, rounds);
      if (reduction.getHeldTerms)
        return Load{reduction.getHeldTerms(turn, k), row, exists};
      Offsets offsets =
          advance(firsts[turn].offsets, down.strides, select(exists, row, 0));
      return Load{loadTerms(reduction, offsets, width,
                            reduction.layout.kept.back().strides),
                  row, exists};
    });
  };

  SmallVector<State> states(firsts.size() * width);
  Sweep sweep{0, 1, false, /*isShort=*/true, false, /*isSerial=*/true};
  auto addRows = [&](Index first, const State &previous) {
    // All loads come first, so that they are in flight together.
    auto loaded =
        llvm::map_to_vector(llvm::seq(firsts.size()),
                            [&](size_t turn) { return load(turn, first); });
    State all;
    for (auto [i, context] : llvm::enumerate(states)) {
      State accumulator = combiners.pick(previous, i);
      for (const Load &row : loaded[i / width]) {
        const Fields &terms = row.terms[i % width];
        State next =
            rounds.is(0)
                ? combiners.step(sweep, accumulator, terms, row.number, context)
                : combiners.stepAnywhere(sweep, accumulator, terms, row.number,
                                         context);
        accumulator = selectState(row.exists, next, accumulator);
      }
      llvm::append_range(all, accumulator);
    }
    return all;
  };
  for (; sweep.number < combiners.getTraits().serialSweeps; ++sweep.number) {
    State all;
    for (size_t i = 0; i < states.size(); ++i)
      llvm::append_range(
          all, combiners.startColumn(emitter, sweep, rounds, [&](Index row) {
            return loadTerms(
                reduction,
                advance(firsts[i / width].offsets, down.strides, row), width,
                reduction.layout.kept.back().strides)[i % width];
          }));
    all = emitter.loop(0, isLoadedAtOnce ? 1 : rows, loads, all, addRows);
    for (auto [i, state] : llvm::enumerate(states))
      state = combiners.conclude(
          sweep, combiners.settle(sweep, combiners.pick(all, i)), state,
          {rows, down.weight});
  }
  for (auto [i, state] : llvm::enumerate(states))
    state = combiners.advance(state, firsts[i / width].position);
  return states;
}

/// Where slice `i` of a thread is among those of its warp.
static Index getSliceInWarp(const Place &place, int64_t width, int64_t i) {
  return place.lane * width + (i / width * kWarpLanes * width + i % width);
}

SmallVector<Turn> red::listColumnTurns(const Layout &layout,
                                       GpuVersionAttr version,
                                       const GpuGrid &grid,
                                       const Place &place) {
  int64_t width = version.getLoadWidth();
  SmallVector<Turn> turns;
  for (int64_t i = 0; i < version.getRowsPerWarp() / kWarpLanes; i += width) {
    Index slice = place.firstSlice + getSliceInWarp(place, width, i);
    Point start =
        locate({layout.offsets}, layout.kept, min(slice, grid.slices - width));
    LeafPlace leaf = locateLeaf(layout, grid, start, place.share);
    Condition exists = leaf.exists && grid.hasSlice(slice);
    Index rows = select(exists, leaf.size, 0);
    Index rounds = countRounds(layout, leaf.size, grid.loadsOfLeaf);
    turns.push_back({start.offsets, {}});
    for (int64_t k = 0; k < grid.loadsOfLeaf; ++k)
      turns.back().loads.push_back(
          {locate(leaf.first, layout.reduced.back(),
                  getRowOfStep(0, k, leaf.size, rounds)),
           (k < leaf.size).isTrue() ? exists : k < rows});
  }
  return turns;
}

namespace {
class ColumnReducer {
public:
  ColumnReducer(const GpuReduction &reduction, GpuVersionAttr version,
                const GpuGrid &grid, const Place &place)
      : reduction(reduction), emitter(reduction.emitter),
        combiners(reduction.combiners), layout(reduction.layout),
        version(version), grid(grid), place(place),
        width(version.getLoadWidth()),
        perThread(version.getRowsPerWarp() / kWarpLanes) {}

  void emit() {
    State states = reduceInThread();
    if (version.getWarpsPerRow() > 1)
      return mergeAcrossWarps(states);
    auto slices = llvm::map_to_vector(llvm::seq(perThread), [&](int64_t i) {
      return place.firstSlice + getSliceInWarp(i);
    });
    SmallVector<SliceState> own;
    for (auto [i, slice] : llvm::enumerate(slices))
      own.push_back({slice < grid.slices, slice, combiners.pick(states, i)});
    reduction.rescueIfDoubtful(grid.parts == 1, own, [&] {
      forEachSliceBelow(emitter, slices,
                        place.firstSlice + version.getRowsPerWarp(),
                        grid.slices, [&](size_t i) { store(own[i]); });
    });
  }

private:
  Index getSliceInWarp(int64_t i) const {
    return ::getSliceInWarp(place, width, i);
  }

  /// The states of all this thread's slices, as one list.
  State reduceInThread() {
    LeafPlace leaf = locateLeaf(layout, grid, {layout.offsets}, place.share);
    SmallVector<Point> firsts;
    // Spare lanes repeat the last slices.
    for (int64_t i = 0; i < perThread; i += width)
      firsts.push_back(locate(
          leaf.first, layout.kept,
          min(place.firstSlice + getSliceInWarp(i), grid.slices - width)));
    auto sweep = [&](int64_t loads) {
      return joinLists(sweepColumns(reduction, firsts, width,
                                    layout.reduced.back(), leaf.size, loads));
    };
    State nothing =
        joinLists(SmallVector<State>(perThread, reduction.getIdentity()));
    if (reduction.getHeldTerms)
      return selectState(leaf.exists, sweep(grid.loadsOfLeaf), nothing);
    return emitter.choose(
        leaf.exists, [&] { return sweep(version.getLoads()); },
        [&] { return nothing; });
  }

  /// Each warp of a slice then merges and stores some of the slices.
  void mergeAcrossWarps(const State &states) {
    int64_t perWarp = version.getRowsPerWarp();
    Index warps = grid.warpsPerSlice;
    StateArray shared =
        reduction.allocateShared(version.getWarpsPerBlock() * perWarp);
    for (int64_t i = 0; i < perThread; ++i)
      shared.store(combiners.pick(states, i),
                   place.warp * perWarp + getSliceInWarp(i));
    gpu::BarrierOp::create(emitter);
    StateArray own = shared.from((place.warp - place.shareInBlock) * perWarp);
    int64_t most = warps.getConstant().value_or(version.getWarpsPerRow());
    emitter.loop(
        place.shareInBlock * kWarpLanes + place.lane,
        min(grid.slices - place.firstSlice, perWarp), warps * kWarpLanes,
        [&](Index slice) {
          auto shares = llvm::map_to_vector(llvm::seq(most), [&](int64_t warp) {
            return selectState(warp < warps,
                               own.load(slice + min(warp, warps - 1) * perWarp),
                               reduction.getIdentity());
          });
          SliceState merged{true, place.firstSlice + slice,
                            combiners.mergePairwise(shares)};
          reduction.rescueIfDoubtful(grid.parts == 1, merged,
                                     [&] { store(merged); });
        });
  }

  void store(const SliceState &own) {
    storePart(reduction, own.slice, place.block, grid.parts, own.state);
  }

  const GpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  const Layout &layout;
  GpuVersionAttr version;
  const GpuGrid &grid;
  const Place &place;
  int64_t width;
  int64_t perThread;
};
} // namespace

void red::emitColumnKernel(const GpuReduction &reduction,
                           GpuVersionAttr version, const GpuGrid &grid,
                           const Place &place) {
  ColumnReducer(reduction, version, grid, place).emit();
}
