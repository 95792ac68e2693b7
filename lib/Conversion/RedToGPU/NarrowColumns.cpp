// Narrow columns on a GPU. The L rows of a *deal* lie side by side, so threads
// load them as one wide row. A block takes a few *pieces*, each one leaf of one
// slab, and merges their lanes through shared memory.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// The neighbouring elements of a deal that one load of a thread takes.
struct Spot {
  Index pieceInBlock;
  /// The number of the first of them in its deal.
  Index inDeal;
  Index slab;
  Index leaf;
  /// Whether the block has room for its piece, and whether that piece exists.
  Condition hasRoom;
  Condition exists;
};

class NarrowReducer {
public:
  NarrowReducer(const GpuReduction &reduction, GpuVersionAttr version,
                const GpuGrid &grid)
      : reduction(reduction), emitter(reduction.emitter),
        combiners(reduction.combiners), layout(reduction.layout),
        across(layout.kept.back()), down(layout.reduced.back()), grid(grid),
        width(version.getLoadWidth()),
        threads(version.getWarpsPerBlock() * kWarpLanes),
        capacity(version.getWarpsPerBlock() * version.getRowsPerWarp()),
        deal(grid.lanes * across.extent), piecesPerBlock(capacity / deal),
        pieces(grid.strips * grid.parts), levels(bitWidth(grid.lanes - 1)) {}

  void launch(StringRef role) {
    PartMerger merger(reduction, grid, threads);
    reduction.launcher.launch(
        role, ceilDiv(pieces, piecesPerBlock), threads,
        [&](Index block, Index thread) {
          SmallVector<Spot> spots;
          State states;
          for (int64_t first = 0; first < capacity; first += threads * width) {
            spots.push_back(locateSpot(block, thread * width + first));
            llvm::append_range(states, reduceLanes(spots.back()));
          }
          store(spots, mergeLanes(spots, states));
          Span own = getPiece(pieces, piecesPerBlock, block);
          emitter.loop(select(grid.parts == 1, 0, own.size), [&](Index i) {
            Index piece = own.begin + i;
            merger.mergeIfLast(piece / grid.parts, piece % grid.parts, thread);
          });
        });
    merger.launchLevels();
  }

private:
  Spot locateSpot(Index block, Index number) {
    Index inBlock = number / deal;
    Index piece = block * piecesPerBlock + inBlock;
    Condition hasRoom = deal.is(capacity) ? true : inBlock < piecesPerBlock;
    return {inBlock,
            number % deal,
            piece / grid.parts,
            piece % grid.parts,
            hasRoom,
            hasRoom && piece < pieces};
  }

  /// The state of each element of `spot`, over all the deals of its leaf.
  State reduceLanes(const Spot &spot) {
    Point slab =
        locate({layout.offsets}, ArrayRef(layout.kept).drop_back(), spot.slab);
    LeafPlace leaf = locateLeaf(layout, grid, slab, spot.leaf);
    Index lane = spot.inDeal / across.extent;
    Point first = locate(locate(leaf.first, down, lane), across,
                         spot.inDeal % across.extent);
    Index deals = leaf.size / grid.lanes;
    Group toNextDeal{
        deals, advance(Offsets(down.strides.size()), down.strides, grid.lanes),
        down.weight * grid.lanes};
    Condition exists = spot.exists && leaf.exists;

    // A load may run on into later lanes, whose elements have later positions.
    auto sweep = [&](const Point &top, Index rows, int64_t loads) {
      SmallVector<State> states =
          sweepColumns(reduction, top, width, toNextDeal, rows, loads);
      for (int64_t v = 1; v < width; ++v)
        states[v] = combiners.advance(
            states[v],
            ((spot.inDeal + v) / across.extent - lane) * down.weight);
      return states;
    };
    State states = emitter.choose(
        exists && deals > 0,
        [&] { return joinLists(sweep(first, deals, kColumnLoads)); },
        [&] {
          return joinLists(SmallVector<State>(width, reduction.getIdentity()));
        });
    if ((down.extent % grid.lanes).is(0))
      return states;
    return emitter.choose(
        exists && lane < leaf.size % grid.lanes,
        [&] {
          SmallVector<State> last =
              sweep(locate(first, toNextDeal, deals), 1, 1);
          for (auto [v, state] : llvm::enumerate(last))
            state = combiners.merge(combiners.pick(states, v), state);
          return joinLists(last);
        },
        [&] { return states; });
  }

  /// Calls `visit` with the spot, the place in the deal and the state of each
  /// element of this thread.
  void
  forEachElement(ArrayRef<Spot> spots, const State &states,
                 function_ref<void(const Spot &, Index, const State &)> visit) {
    for (auto [turn, spot] : llvm::enumerate(spots))
      for (int64_t v = 0; v < width; ++v)
        visit(spot, spot.inDeal + v, combiners.pick(states, turn * width + v));
  }

  /// At each level, the upper half of the lanes hands its states to the lower.
  /// States that are too wide for shared memory go through it in several turns.
  State mergeLanes(ArrayRef<Spot> spots, const State &states) {
    int64_t slots = capacity / 2;
    int64_t room =
        std::clamp<int64_t>(countSharedStates(reduction.launcher.getTarget(),
                                              combiners.getStateBytes()),
                            1, slots);
    StateArray shared = reduction.allocateShared(room);
    return emitter.loop(
        0, levels, 1, states, [&](Index level, const State &start) {
          Index half = powerOfTwo(levels - 1 - level) * across.extent;
          return emitter.loop(
              0, slots, room, start, [&](Index first, const State &before) {
                return handDown(spots, before, half, shared, {first, room});
              });
        });
  }

  /// Merges into each of the first `half` elements of a deal the state that is
  /// `half` further on. Each such pair has a slot, and `shared` holds `slots`.
  State handDown(ArrayRef<Spot> spots, const State &states, Index half,
                 const StateArray &shared, Span slots) {
    auto getSlot = [&](const Spot &spot, Index at) {
      return spot.pieceInBlock * half + at;
    };
    auto isDue = [&](const Spot &spot, Index at) -> Condition {
      if (slots.size.is(capacity / 2))
        return spot.hasRoom;
      Index slot = getSlot(spot, at);
      return spot.hasRoom && slot >= slots.begin &&
             slot < slots.begin + slots.size;
    };
    forEachElement(
        spots, states, [&](const Spot &spot, Index at, const State &own) {
          emitter.when(
              isDue(spot, at - half) && at >= half && at < 2 * half, [&] {
                shared.store(own, getSlot(spot, at) - half - slots.begin);
              });
        });
    gpu::BarrierOp::create(emitter);
    State after;
    forEachElement(
        spots, states, [&](const Spot &spot, Index at, const State &own) {
          auto merge = [&] {
            return combiners.merge(
                own, shared.load(getSlot(spot, at) - slots.begin));
          };
          llvm::append_range(after, emitter.choose(isDue(spot, at) && at < half,
                                                   merge, [&] { return own; }));
        });
    gpu::BarrierOp::create(emitter);
    return after;
  }

  void store(ArrayRef<Spot> spots, const State &states) {
    SmallVector<SliceState> own;
    SmallVector<Index> leaves;
    forEachElement(spots, states,
                   [&](const Spot &spot, Index at, const State &state) {
                     own.push_back({spot.exists && at < across.extent,
                                    spot.slab * across.extent + at, state});
                     leaves.push_back(spot.leaf);
                   });
    reduction.rescueIfDoubtful(grid.parts == 1, own, [&] {
      for (size_t i = 0; i < own.size(); ++i)
        emitter.when(own[i].exists, [&] {
          storePart(reduction, own[i].slice, leaves[i], grid.parts,
                    own[i].state);
        });
    });
  }

  const GpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  const Layout &layout;
  const Group &across;
  const Group &down;
  const GpuGrid &grid;
  int64_t width;
  int64_t threads;
  /// The elements of deals that a block holds.
  int64_t capacity;
  Index deal;
  Index piecesPerBlock;
  Index pieces;
  Index levels;
};
} // namespace

void red::launchNarrowColumns(const GpuReduction &reduction,
                              GpuVersionAttr version, const GpuGrid &grid,
                              StringRef role) {
  NarrowReducer(reduction, version, grid).launch(role);
}
