// The strategies that vectorize along rows, which differ in what they read at
// once.

#include "EarlyExit.h"
#include "RowRuns.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

void red::emitShortRows(const Kernel &kernel, const Tile &tile) {
  ArrayRef<Index> across = kernel.getKept().strides;
  auto reduceRows = [&](Index begin, Index end, int64_t count) {
    kernel.emitter.loop(begin, end, count, [&](Index row) {
      SmallVector<Offsets> starts{advance(tile.first.offsets, across, row)};
      kernel.prefetchRun(
          starts.front(),
          select(across.front() <= 2 * tile.length, across.front() * count, 0));
      for (int64_t i = 1; i < count; ++i)
        starts.push_back(advance(starts.back(), across, 1));
      kernel.deliver(tile, reduceLeavesTogether(kernel, starts, tile.length),
                     row);
    });
  };
  int64_t streams = kernel.version.getStreams();
  Index whole = tile.width - tile.width % streams;
  reduceRows(0, whole, streams);
  reduceRows(whole, tile.width, 1);
}

void red::emitRows(const Kernel &kernel, const Tile &tile) {
  // More streams than rows would only repeat the last.
  int64_t streams = kernel.version.getStreams();
  while ((tile.width <= streams / 2).isTrue())
    streams /= 2;
  reduceRuns(
      kernel, kernel.combiners, streams,
      {tile.first.offsets, kernel.getKept().strides, tile.width, tile.length},
      [&](Index row, const State &state) { kernel.deliver(tile, state, row); });
}

/// The state of `length` elements from `first`, whose leaves are `leafWeight`
/// apart in position.
static State reduceLeaves(const Kernel &kernel, const CombinerSet &combiners,
                          const Offsets &first, Index length,
                          Index leafWeight) {
  Emitter &emitter = kernel.emitter;
  int64_t leaf = kernel.sizes.getRowLeaf();
  Offsets leafStrides = advance(Offsets(kernel.operands.getNumInputs()),
                                kernel.getReduced().strides, leaf);
  StateArray states = kernel.allocateStates(kMostLeavesPerLongTile);

  Index whole = length / leaf;
  Index count = ceilDiv(length, leaf);
  auto reduce = [&](Index begin, Index leaves, Index each, int64_t streams) {
    reduceRuns(kernel, combiners, streams,
               {advance(first, leafStrides, begin), leafStrides, leaves, each},
               [&](Index number, const State &state) {
                 number = begin + number;
                 states.store(combiners.advance(state, number * leafWeight),
                              number);
               });
  };
  reduce(0, whole, leaf, kernel.version.getStreams());
  emitter.when(length % leaf != 0, [&] { reduce(whole, 1, length % leaf, 1); });
  return mergeLeaves(emitter, combiners, states, count, 1);
}

static State reduceLongRow(const Kernel &kernel, const Offsets &first,
                           Index length) {
  const Group &along = kernel.getReduced();
  int64_t leaf = kernel.sizes.getRowLeaf();
  std::optional<CombinerSet> screen = kernel.combiners.createScreen();
  if (!screen)
    return reduceLeaves(kernel, kernel.combiners, first, length,
                        along.weight * leaf);

  // With leaves 1 apart, the winning position is the number of a leaf.
  Lanes winner = reduceLeaves(kernel, *screen, first, length, 1).front().back();
  Span span =
      getPiece(length, leaf,
               kernel.emitter.index(Value(winner.cast<arith::IndexCastOp>(
                   kernel.emitter.getIndexType()))));
  return kernel.combiners.advance(
      searchLeaf(kernel, advance(first, along.strides, span.begin), span.size),
      span.begin * along.weight);
}

void red::emitLongRows(const Kernel &kernel, const Tile &tile) {
  const CombinerSet &combiners = kernel.combiners;
  kernel.emitter.loop(tile.width, [&](Index row) {
    Point first = locate(tile.first, kernel.getKept(), row);
    auto reduceAll = [&] {
      return reduceLongRow(kernel, first.offsets, tile.length);
    };
    auto probeFirst = [&] {
      int64_t probed = std::min(kProbedBytes * 8 / kernel.operands.getBits(0),
                                kernel.sizes.getRowLeaf());
      State start = searchLeaf(kernel, first.offsets, min(tile.length, probed));
      return kernel.emitter.choose(
          holdsInEachLane(combiners.isDecided(start)), [&] { return start; },
          reduceAll);
    };
    State state =
        combiners.getTraits().canBeDecided ? probeFirst() : reduceAll();
    tile.results->store(combiners.advance(state, first.position), row);
  });
}
