// Rows on a GPU. A group of lanes holds a leaf in registers: with loads of V
// elements and G lanes, element (k G + lane) V + v comes with a lane's load k.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class RowReducer {
public:
  RowReducer(const GpuReduction &reduction, GpuVersionAttr version,
             const GpuShape &shape, const Place &place)
      : reduction(reduction), emitter(reduction.emitter),
        combiners(reduction.combiners), version(version), shape(shape),
        width(version.getLoadWidth()), lanes(version.getLanesPerRow()),
        lane(place.lane % lanes), begin(place.share * shape.perWarp) {}

  /// The state of the warp's leaf of each of `slices`, in its group's first
  /// lane.
  SmallVector<State> reduce(ArrayRef<Index> slices) {
    int64_t capacity = lanes * version.getLoads() * width;
    if (slices.size() > 1 || capacity < shape.perWarp)
      return reduce(slices, false);
    // The whole warp takes one side, and most leaves need no masks.
    Condition isFull =
        hasNoSpareWarps() ? true : begin + capacity <= shape.length;
    return {emitter.choose(
        isFull, [&] { return reduce(slices, true).front(); },
        [&] {
          // A warp beyond the row's end has nothing to load.
          return emitter.choose(
              begin < shape.length,
              [&] { return reduce(slices, false).front(); },
              [&] { return reduction.getIdentity(); });
        })};
  }

private:
  bool hasNoSpareWarps() {
    return (countBlocksPerRow(version, shape) * version.getWarpsPerRow() *
                shape.perWarp ==
            shape.length)
        .isTrue();
  }

  SmallVector<State> reduce(ArrayRef<Index> slices, bool isFull) {
    // All loads come first, so that they are in flight together.
    auto loads = llvm::map_to_vector(
        slices, [&](Index slice) { return load(slice, isFull); });
    Index elements = isFull ? shape.perWarp
                            : min(max(shape.length - begin, 0), shape.perWarp);
    return llvm::map_to_vector(loads, [&](ArrayRef<Load> own) {
      // Each combiner keeps the state from the way that suits it.
      State state(combiners.size());
      if (!combiners.getTraits().isExact)
        state = selectState(elements > 0, sweepAsTree(own, elements),
                            reduction.getIdentity());
      return combiners.replaceExact(state, [&] {
        return mergeInWarp(reduction, mergeLoads(own), lanes);
      });
    });
  }

  SmallVector<Load> load(Index slice, bool isFull) {
    const Layout &layout = shape.layout;
    Point first = locate({layout.offsets}, layout.kept, slice);
    SmallVector<Load> loads;
    for (int64_t k = 0; k < version.getLoads(); ++k) {
      Index number = begin + lane * width + k * lanes * width;
      bool isSure =
          isFull || (begin + (k + 1) * lanes * width <= shape.length).isTrue();
      Point point = locate(first, layout.reduced,
                           isSure ? number : min(number, shape.length - width));
      loads.push_back(loadTerms(reduction, point,
                                isSure ? true : number < shape.length, width,
                                layout.reduced.back().strides));
    }
    return loads;
  }

  /// The state of a lane's loads, for exact kinds. Across several groups,
  /// positions can be in any order, so there each load is a leaf of its own.
  State mergeLoads(ArrayRef<Load> loads) {
    if (shape.layout.reduced.size() == 1)
      return sweepInOrder(loads);
    return mergePairwise(combiners,
                         llvm::map_to_vector(loads, [&](const Load &load) {
                           return sweepInOrder(load);
                         }));
  }

  /// Takes neighbouring loads of a lane as one leaf.
  State sweepInOrder(ArrayRef<Load> loads) {
    Leaf leaf{static_cast<int64_t>(loads.size()) * width,
              shape.layout.reduced.back().weight};
    return sweepLoads(reduction, loads, leaf, [&](const Load &load, int64_t k) {
      return llvm::map_to_vector(llvm::seq(width), [&](int64_t v) {
        return LoadedElement{load.terms[v], k * lanes * width + v};
      });
    });
  }

  /// The state of the warp's leaf, in the order's tree.
  State sweepAsTree(ArrayRef<Load> loads, Index elements) {
    return sweepLeaf(
        combiners, {0, 1, false, /*isShort=*/true},
        [&](Sweep sweep, const State &context) {
          auto partials = llvm::map_to_vector(llvm::seq(width), [&](int64_t v) {
            return joinInThread(sweep, loads, v, context);
          });
          return std::pair(joinInWarp(sweep, partials), Leaf{elements, 1});
        });
  }

  /// Element `v` of each load.
  State joinInThread(Sweep sweep, ArrayRef<Load> loads, int64_t v,
                     const State &context) {
    State start = combiners.start(emitter, sweep);
    State nothing = combiners.settle(sweep, start);
    auto partials = llvm::map_to_vector(loads, [&](const Load &load) {
      State one = combiners.step(sweep, start, load.terms[v], 0, context);
      return selectState(load.exists, combiners.settle(sweep, one), nothing);
    });
    return combiners.joinByHalves(sweep, partials);
  }

  /// Joins across the lanes, then across `partials`, for every lane to have.
  /// Lanes that meet split the partials between them, which saves shuffles.
  State joinInWarp(Sweep sweep, SmallVector<State> partials) {
    auto joinAcross = [&](const State &own, const State &sent, int64_t mask) {
      return combiners.join(sweep, own, shuffleXor(emitter, sent, mask));
    };
    SmallVector<int64_t> splits;
    for (int64_t mask = lanes / 2; mask > 0; mask /= 2) {
      size_t half = partials.size() / 2;
      if (half == 0) {
        partials[0] = joinAcross(partials[0], partials[0], mask);
        continue;
      }
      Condition isUpper = lane / mask % 2 == 1;
      for (size_t v = 0; v < half; ++v) {
        State own = selectState(isUpper, partials[v + half], partials[v]);
        partials[v] = joinAcross(
            own, selectState(isUpper, partials[v], partials[v + half]), mask);
      }
      partials.truncate(half);
      splits.push_back(mask);
    }
    for (int64_t mask : splits)
      for (State &partial : partials)
        partial = joinAcross(partial, partial, mask);
    return combiners.joinByHalves(sweep, partials);
  }

  const GpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  GpuVersionAttr version;
  const GpuShape &shape;
  int64_t width;
  int64_t lanes;
  /// Within the group.
  Index lane;
  /// The first element of the warp's leaf.
  Index begin;
};
} // namespace

/// Gives the first warp of each row the merged state, in its first lane.
static State mergeAcrossWarps(const GpuReduction &reduction,
                              GpuVersionAttr version, const Place &place,
                              const State &state) {
  Emitter &emitter = reduction.emitter;
  int64_t warps = version.getWarpsPerRow();
  StateArray shared = reduction.allocateShared(version.getWarpsPerBlock());
  emitter.when(place.lane == 0, [&] { shared.store(state, place.warp); });
  gpu::BarrierOp::create(emitter);
  return emitter.choose(
      place.shareInBlock == 0,
      [&] {
        State own =
            selectState(place.lane < warps,
                        shared.load(place.warp + min(place.lane, warps - 1)),
                        reduction.getIdentity());
        return mergeInWarp(reduction, own, ceilPowerOfTwo(warps));
      },
      [&] { return state; });
}

void red::emitRowKernel(const GpuReduction &reduction, GpuVersionAttr version,
                        const GpuShape &shape, const Place &place,
                        Index parts) {
  int64_t lanes = version.getLanesPerRow();
  SmallVector<Index> slices;
  for (int64_t turn = 0; turn < version.getRowsPerWarp();
       turn += kWarpLanes / lanes)
    slices.push_back(place.firstSlice + place.lane / lanes + turn);

  // Spare lanes take part in the shuffles, so they repeat the last slice.
  SmallVector<State> states =
      RowReducer(reduction, version, shape, place)
          .reduce(llvm::map_to_vector(slices, [&](Index slice) {
            return min(slice, shape.slices - 1);
          }));
  if (version.getWarpsPerRow() > 1)
    states.front() =
        mergeAcrossWarps(reduction, version, place, states.front());

  Emitter &emitter = reduction.emitter;
  emitter.when(place.lane % lanes == 0 && place.shareInBlock == 0, [&] {
    forEachSliceBelow(
        emitter, slices, place.firstSlice + version.getRowsPerWarp(),
        shape.slices, [&](size_t turn) {
          storePart(reduction, slices[turn], place.block, parts, states[turn]);
        });
  });
}
