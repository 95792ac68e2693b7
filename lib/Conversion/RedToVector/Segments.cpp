// Slices of many short segments, such as the sum of all of x[:, :5]. A tile of
// one segment would cost more to start than to read. So a strategy for rows
// takes many segments as if each were a slice, and their states are then
// merged.

#include "Strategies.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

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

void red::emitAcrossSegments(const CpuReduction &reduction, const Tile &tile,
                             EmitTile emitRows) {
  Emitter &emitter = reduction.emitter;
  // The strip has just the slices that take turns in memory.
  Index slices = tile.width;
  CpuReduction ofSegments = reduction;
  ofSegments.layout = viewSegmentsAsSlices(reduction.layout, slices);
  // The second half has room to collect the states of one slice.
  StateArray states =
      reduction.allocateStates(2 * kSegmentsPerTile + kStatePadding);
  emitRows(ofSegments,
           {{tile.first.offsets}, tile.segments * slices, tile.length, states});

  emitter.loop(slices, [&](Index slice) {
    StateArray own = states.from(select(slices == 1, 0, kSegmentsPerTile));
    emitter.loop(select(slices == 1, 0, tile.segments), [&](Index segment) {
      own.store(states.load(segment * slices + slice), segment);
    });
    reduction.deliver(tile,
                      mergeNeighbours(reduction, own, tile.segments,
                                      reduction.layout.reduced.front().weight),
                      slice);
  });
}
