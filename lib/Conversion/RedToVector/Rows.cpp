// The strategies that vectorize along rows, which differ in what they read at
// once.

#include "EarlyExit.h"
#include "RowRuns.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

void red::emitShortRows(const CpuReduction &reduction, const Tile &tile) {
  ArrayRef<Index> across = reduction.getKept().strides;
  auto reduceRows = [&](Index begin, Index end, int64_t count) {
    reduction.emitter.loop(begin, end, count, [&](Index row) {
      SmallVector<Offsets> starts{advance(tile.first.offsets, across, row)};
      for (int64_t i = 1; i < count; ++i)
        starts.push_back(advance(starts.back(), across, 1));
      reduction.deliver(
          tile, reduceLeavesTogether(reduction, starts, tile.length), row);
    });
  };
  int64_t streams = reduction.version.getStreams();
  Index whole = tile.width - tile.width % streams;
  reduceRows(0, whole, streams);
  reduceRows(whole, tile.width, 1);
}

void red::emitRows(const CpuReduction &reduction, const Tile &tile) {
  // More streams than rows would only repeat the last.
  int64_t streams = reduction.version.getStreams();
  while ((tile.width <= streams / 2).isTrue())
    streams /= 2;
  reduceRuns(reduction, reduction.combiners, streams,
             {tile.first.offsets, reduction.getKept().strides, tile.width,
              tile.length},
             [&](Index row, const State &state) {
               reduction.deliver(tile, state, row);
             });
}

/// The state of `length` elements from `first`, whose leaves are `leafWeight`
/// apart in position.
static State reduceLeaves(const CpuReduction &reduction,
                          const CombinerSet &combiners, const Offsets &first,
                          Index length, Index leafWeight) {
  Emitter &emitter = reduction.emitter;
  int64_t leaf = reduction.sizes.rowLeaf;
  Offsets leafStrides = advance(Offsets(reduction.operands.getNumInputs()),
                                reduction.getReduced().strides, leaf);
  StateArray states = reduction.allocateStates(kMostLeavesPerLongTile);

  Index whole = length / leaf;
  Index count = ceilDiv(length, leaf);
  auto reduce = [&](Index begin, Index leaves, Index each, int64_t streams) {
    reduceRuns(reduction, combiners, streams,
               {advance(first, leafStrides, begin), leafStrides, leaves, each},
               [&](Index number, const State &state) {
                 number = begin + number;
                 states.store(combiners.advance(state, number * leafWeight),
                              number);
               });
  };
  reduce(0, whole, leaf, reduction.version.getStreams());
  emitter.when(length % leaf != 0, [&] { reduce(whole, 1, length % leaf, 1); });
  return mergeLeaves(emitter, combiners, states, count, 1);
}

/// An argmax *screens* the leaves with a plain maximum, and searches only the
/// winning one for the position, which costs less than searching them all.
static State reduceLongRow(const CpuReduction &reduction, const Offsets &first,
                           Index length) {
  const Group &along = reduction.getReduced();
  int64_t leaf = reduction.sizes.rowLeaf;
  std::optional<CombinerSet> screen = reduction.combiners.createScreen();
  if (!screen)
    return reduceLeaves(reduction, reduction.combiners, first, length,
                        along.weight * leaf);

  // With leaves 1 apart, the winning position is the number of a leaf.
  Lanes winner =
      reduceLeaves(reduction, *screen, first, length, 1).front().back();
  Span span = getPiece(length, leaf, reduction.emitter.toIndex(winner));
  return reduction.combiners.advance(
      searchLeaf(reduction, advance(first, along.strides, span.begin),
                 span.size),
      span.begin * along.weight);
}

void red::emitLongRows(const CpuReduction &reduction, const Tile &tile) {
  const CombinerSet &combiners = reduction.combiners;
  reduction.emitter.loop(tile.width, [&](Index row) {
    Point first = locate(tile.first, reduction.getKept(), row);
    auto reduceAll = [&] {
      return reduceLongRow(reduction, first.offsets, tile.length);
    };
    auto probeFirst = [&] {
      int64_t probed =
          std::min(kProbedBytes * 8 / reduction.operands.getBits(0),
                   reduction.sizes.rowLeaf);
      State start =
          searchLeaf(reduction, first.offsets, min(tile.length, probed));
      return reduction.emitter.choose(
          holdsInEachLane(combiners.isDecided(start)), [&] { return start; },
          reduceAll);
    };
    State state =
        combiners.getTraits().canBeDecided ? probeFirst() : reduceAll();
    tile.results->store(combiners.advance(state, first.position), row);
  });
}
