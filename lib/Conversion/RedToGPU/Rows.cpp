// Rows on a GPU. A group of lanes holds a leaf in registers. The groups of a
// warp take neighbouring leaves of one slice, or if it has too few, of several.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

static int64_t countLoadsInPass(const Layout &layout, GpuVersionAttr version) {
  return layout.isExact ? version.getLoads()
                        : std::min(version.getLoads(), kRunSteps);
}

/// The number, in its leaf, of the element at which load `k` of `lane` starts.
static Index numberLoad(const Layout &layout, GpuVersionAttr version, int64_t k,
                        Index lane) {
  int64_t width = version.getLoadWidth();
  int64_t lanes = version.getLanesPerRow();
  // Exact kinds are free to give neighbouring lanes neighbouring elements.
  if (layout.isExact)
    return lane * width + k * lanes * width;
  int64_t inPass = k % countLoadsInPass(layout, version);
  return numberLoadInRuns(inPass, width, lanes, lane) +
         (k - inPass) * lanes * width;
}

/// Which of its warp's leaves a thread takes in that `turn`.
static Index getSlotInWarp(GpuVersionAttr version, const Place &place,
                           Index turn) {
  int64_t lanes = version.getLanesPerRow();
  return lanes == kWarpLanes ? turn
                             : place.lane / lanes + turn * (kWarpLanes / lanes);
}

namespace {
/// The leaf that a thread takes in each of its turns.
struct RowLeaves {
  RowLeaves(const Layout &layout, GpuVersionAttr version, const GpuGrid &grid,
            const Place &place) {
    Index perWarp = grid.leavesPerWarp;
    for (int64_t turn : llvm::seq(version.getRowsPerWarp() *
                                  version.getLanesPerRow() / kWarpLanes)) {
      Index slot = getSlotInWarp(version, place, turn);
      slices.push_back(place.firstSlice + slot / perWarp);
      numbersInWarp.push_back(slot % perWarp);
      // Spare lanes take part in the shuffles, so they repeat the last slice.
      starts.push_back(locate({layout.offsets}, layout.kept,
                              min(slices.back(), grid.slices - 1)));
      leaves.push_back(
          locateLeaf(layout, grid, starts.back(),
                     place.share * perWarp + numbersInWarp.back()));
    }
  }

  SmallVector<Index> slices;
  /// The first element of each of the `slices`.
  SmallVector<Point> starts;
  /// Each leaf's number among the leaves that the warp has of its slice.
  SmallVector<Index> numbersInWarp;
  SmallVector<LeafPlace> leaves;
};

class RowReducer {
public:
  RowReducer(const GpuReduction &reduction, GpuVersionAttr version,
             const GpuGrid &grid, const Place &place)
      : reduction(reduction), emitter(reduction.emitter),
        combiners(reduction.combiners), layout(reduction.layout),
        along(layout.reduced.back()), version(version), grid(grid),
        place(place), width(version.getLoadWidth()),
        lanes(version.getLanesPerRow()), lane(place.lane % lanes) {}

  /// The state of each of `leaves`, in its group's first lane.
  SmallVector<State> reduce(ArrayRef<LeafPlace> leaves) {
    if (leaves.size() > 1 ||
        !grid.leafLength.is(lanes * version.getLoads() * width))
      return reduce(leaves, false);
    if (!reduction.hasShuffles() || reduction.getHeldTerms)
      return reduce(leaves, (along.extent % grid.leafLength).is(0));
    // The whole warp takes one side, and most leaves need no masks.
    const LeafPlace &leaf = leaves.front();
    Index firstLeaf = place.share * grid.leavesPerWarp;
    Condition isFull = false;
    if ((along.extent % grid.leafLength).is(0) || lanes == kWarpLanes)
      isFull = leaf.size == grid.leafLength;
    else if (layout.reduced.size() == 1)
      isFull =
          (firstLeaf + grid.leavesPerWarp) * grid.leafLength <= along.extent;
    Condition hasWork = lanes == kWarpLanes || leaf.exists.isTrue()
                            ? leaf.exists
                            : firstLeaf < grid.leaves.total;
    return {emitter.choose(
        hasWork,
        [&] {
          return emitter.choose(
              isFull, [&] { return reduce(leaves, true).front(); },
              [&] { return reduce(leaves, false).front(); });
        },
        [&] { return reduction.getIdentity(); })};
  }

private:
  SmallVector<State> reduce(ArrayRef<LeafPlace> leaves, bool isFull) {
    auto getSize = [&](const LeafPlace &leaf) {
      return isFull ? grid.leafLength : leaf.size;
    };
    // All loads come first, so that they are in flight together. But those of
    // several passes would take too many registers.
    SmallVector<SmallVector<Load>> loads(leaves.size());
    for (size_t turn = 0; turn < leaves.size() && countPasses() == 1; ++turn)
      loads[turn] = load(turn, leaves[turn], getSize(leaves[turn]), 0);
    SmallVector<State> states;
    for (auto [turn, leaf] : llvm::enumerate(leaves)) {
      State state =
          layout.isExact
              ? mergeInWarp(reduction, sweepInOrder(loads[turn]), lanes)
              : sweepPasses(turn, leaf, getSize(leaf), loads[turn]);
      states.push_back(selectState(
          leaf.exists, combiners.advance(state, leaf.first.position),
          reduction.getIdentity()));
    }
    return states;
  }

  Index numberLoad(int64_t k, Index ofLane) const {
    return ::numberLoad(layout, version, k, ofLane);
  }

  int64_t countLoadsInPass() const {
    return ::countLoadsInPass(layout, version);
  }
  int64_t countPasses() const {
    return version.getLoads() / countLoadsInPass();
  }
  int64_t getPassLength() const { return countLoadsInPass() * lanes * width; }

  SmallVector<Load> load(size_t turn, const LeafPlace &leaf, Index size,
                         Index pass) {
    Index lastPass = pass.getConstant().value_or(countPasses() - 1);
    return llvm::map_to_vector(llvm::seq(countLoadsInPass()), [&](int64_t k) {
      Index number = pass * getPassLength() + numberLoad(k, lane);
      bool isSure =
          (lastPass * getPassLength() + numberLoad(k, lanes - 1) < size)
              .isTrue();
      Condition exists = isSure || pass * getPassLength() + numberLoad(k, 0) <
                                       size - numberLoad(0, lane);
      if (reduction.getHeldTerms)
        return Load{
            reduction.getHeldTerms(
                turn, pass.getConstant().value_or(0) * countLoadsInPass() + k),
            number, exists};
      Offsets offsets = advance(leaf.first.offsets, along.strides,
                                isSure ? number : min(number, size - width));
      return Load{loadTerms(reduction, offsets, width, along.strides), number,
                  exists};
    });
  }

  /// `loaded` has the loads of a leaf of one pass.
  State sweepPasses(size_t turn, const LeafPlace &leaf, Index size,
                    ArrayRef<Load> loaded) {
    bool isHeld = static_cast<bool>(reduction.getHeldTerms);
    // All lanes of a warp must make the same shuffles.
    Index passes = countPasses() > 1 && lanes == kWarpLanes &&
                           reduction.hasShuffles() && !isHeld
                       ? ceilDiv(size, getPassLength())
                       : countPasses();
    auto loadPass = [&](Index pass) {
      return loaded.empty() ? load(turn, leaf, size, pass)
                            : SmallVector<Load>(loaded);
    };
    return sweepRuns(reduction, {lanes, lane, width, passes, loadPass, isHeld},
                     {size, along.weight});
  }

  /// The state of this lane's loads, taken as a leaf of their own.
  State sweepInOrder(ArrayRef<Load> loads) {
    Sweep sweep{0, 1, false, /*isShort=*/true};
    State accumulator = combiners.start(emitter, sweep);
    for (auto [k, load] : llvm::enumerate(loads)) {
      State next = accumulator;
      for (int64_t v = 0; v < width; ++v)
        next = combiners.step(sweep, next, load.terms[v],
                              numberLoad(static_cast<int64_t>(k), 0) + v, {});
      accumulator = selectState(k == 0 || load.exists, next, accumulator);
    }
    State state = combiners.conclude(
        sweep, combiners.settle(sweep, accumulator), {},
        {static_cast<int64_t>(loads.size()) * width, along.weight});
    return selectState(
        loads.front().exists,
        combiners.advance(state, loads.front().number * along.weight),
        reduction.getIdentity());
  }

  const GpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  const Layout &layout;
  const Group &along;
  GpuVersionAttr version;
  const GpuGrid &grid;
  const Place &place;
  int64_t width;
  int64_t lanes;
  /// Within the group.
  Index lane;
};
} // namespace

/// Merges the leaves that a warp has of one slice into the first of them.
/// `states` has one for each turn of the warp's groups.
static void mergeLeavesInWarp(const GpuReduction &reduction, int64_t lanes,
                              Index leaves, MutableArrayRef<State> states) {
  for (State &state : states)
    state = mergeInWarp(reduction, state, leaves * lanes, lanes);
  int64_t perTurn = kWarpLanes / lanes;
  for (size_t apart = 1; apart < states.size(); apart *= 2)
    for (size_t turn = 0; turn + apart < states.size(); turn += 2 * apart)
      states[turn] = reduction.emitter.choose(
          leaves > perTurn * static_cast<int64_t>(apart),
          [&] {
            return reduction.combiners.merge(states[turn],
                                             states[turn + apart]);
          },
          [&] { return states[turn]; });
}

/// Gives the first warp of each slice the merged state, in its first lane.
static State mergeAcrossWarps(const GpuReduction &reduction,
                              GpuVersionAttr version, Index warps,
                              const Place &place, const State &state) {
  Emitter &emitter = reduction.emitter;
  StateArray shared = reduction.allocateShared(version.getWarpsPerBlock());
  emitter.when(place.lane == 0, [&] { shared.store(state, place.warp); });
  gpu::BarrierOp::create(emitter);
  return reduction.shuffleIf(
      place.shareInBlock == 0,
      [&] {
        Index first = place.warp - place.shareInBlock;
        State own = selectState(place.lane < warps,
                                shared.load(first + min(place.lane, warps - 1)),
                                reduction.getIdentity());
        return mergeInWarp(reduction, own, warps);
      },
      state);
}

SmallVector<Turn> red::listRowTurns(const Layout &layout,
                                    GpuVersionAttr version, const GpuGrid &grid,
                                    const Place &place) {
  RowLeaves row(layout, version, grid, place);
  int64_t lanes = version.getLanesPerRow();
  SmallVector<Turn> turns;
  for (auto [slice, start, leaf] :
       llvm::zip_equal(row.slices, row.starts, row.leaves)) {
    Condition exists = leaf.exists && grid.hasSlice(slice);
    // A thread's loads lie at constant distances from its first one.
    Index number = numberLoad(layout, version, 0, place.lane % lanes);
    Point first = locate(leaf.first, layout.reduced.back(), number);
    Index left = select(exists, leaf.size - number, 0);
    turns.push_back({start.offsets, {}});
    for (int64_t k = 0; k < grid.loadsOfLeaf; ++k) {
      Index distance = numberLoad(layout, version, k, 0);
      bool isInLeaf =
          (numberLoad(layout, version, k, lanes - 1) < leaf.size).isTrue();
      turns.back().loads.push_back(
          {locate(first, layout.reduced.back(), distance),
           isInLeaf ? exists : distance < left});
    }
  }
  return turns;
}

void red::emitRowKernel(const GpuReduction &reduction, GpuVersionAttr version,
                        const GpuGrid &grid, const Place &place) {
  Emitter &emitter = reduction.emitter;
  const Layout &layout = reduction.layout;
  int64_t lanes = version.getLanesPerRow();
  Index perWarp = grid.leavesPerWarp;
  RowLeaves row(layout, version, grid, place);
  SmallVector<State> states =
      RowReducer(reduction, version, grid, place).reduce(row.leaves);
  mergeLeavesInWarp(reduction, lanes, perWarp, states);
  states.front() = reduction.shuffleIf(
      grid.warpsPerSlice > 1,
      [&] {
        return mergeAcrossWarps(reduction, version, grid.warpsPerSlice, place,
                                states.front());
      },
      states.front());

  auto storeAll = [&] {
    forEachSliceBelow(emitter, row.slices,
                      place.firstSlice + version.getRowsPerWarp() / perWarp,
                      grid.slices, [&](size_t turn) {
                        emitter.when(row.numbersInWarp[turn] == 0, [&] {
                          storePart(reduction, row.slices[turn], place.block,
                                    grid.parts, states[turn]);
                        });
                      });
  };
  emitter.when(place.lane % lanes == 0 && place.shareInBlock == 0, [&] {
    SmallVector<SliceState> own;
    for (auto [slice, leaf, state] :
         llvm::zip(row.slices, row.numbersInWarp, states))
      own.push_back({slice < grid.slices && leaf == 0, slice, state});
    reduction.rescueIfDoubtful(grid.parts == 1, own, storeAll, [&](Index turn) {
      return place.firstSlice + getSlotInWarp(version, place, turn) / perWarp;
    });
  });
}
