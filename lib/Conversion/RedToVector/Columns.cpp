// Columns, vectorized across: each lane belongs to a slice of its own.

#include "Strategies.h"

using namespace mlir;
using namespace mlir::red;

/// A known number of rows up to this is emitted without a loop.
static constexpr int64_t kMostUnrolledRows = 8;

namespace {
/// Reduces a tile whose rows are one step of `down` apart.
class ColumnReducer {
public:
  ColumnReducer(const Kernel &kernel, const Tile &tile, const Group &down)
      : kernel(kernel), emitter(kernel.emitter), combiners(kernel.combiners),
        tile(tile), down(down) {}

  /// Columns `begin` to the last, a vector at a time.
  void reduceInRegisters(Index begin, bool isShort) {
    int64_t lanes = kernel.sizes.native;
    auto reduceVector = [&](Index column, std::optional<Index> valid) {
      State state;
      for (Sweep sweep{0, lanes, false, isShort};
           sweep.number < combiners.getTraits().sweeps; ++sweep.number)
        state = conclude(sweep,
                         addRows(sweep, combiners.start(emitter, sweep), state,
                                 {0, tile.length}, column, valid),
                         state);
      store(state, column);
    };
    Index rest = tile.width % lanes;
    Index whole = tile.width - rest;
    emitter.loop(begin, whole, lanes,
                 [&](Index column) { reduceVector(column, std::nullopt); });
    emitter.when(rest != 0, [&] { reduceVector(whole, rest); });
  }

  /// All columns, walking memory in order. There are at most `capacity`.
  void reduceThroughCache(int64_t capacity) {
    // Two registers take a whole cache line of 32-bit elements with AVX2.
    int64_t lanes = std::min(2 * kernel.sizes.native, kMaxLanes);
    Index whole = tile.width - tile.width % lanes;
    std::optional<StateArray> contexts;
    unsigned sweeps = combiners.getTraits().sweeps;
    emitter.when(whole != 0, [&] {
      for (Sweep sweep{0, lanes}; sweep.number < sweeps; ++sweep.number)
        contexts = sweepStrip(sweep, whole, capacity, contexts);
    });
    reduceInRegisters(whole, false);
  }

private:
  /// Returns the contexts of the next sweep, if there is one.
  std::optional<StateArray>
  sweepStrip(Sweep sweep, Index width, int64_t capacity,
             const std::optional<StateArray> &contexts) {
    int64_t lanes = sweep.lanes;
    auto getContext = [&](Index column) {
      return contexts ? contexts->load(column, lanes) : State();
    };
    State start = combiners.start(emitter, sweep);
    StateArray accumulators = StateArray::allocate(emitter, start, capacity);
    emitter.loop(0, width, lanes,
                 [&](Index column) { accumulators.store(start, column); });

    // The last trip, which also concludes, gets at least one row.
    int64_t streams = kernel.version.getStreams();
    Index early = (tile.length - 1) / streams * streams;
    emitter.loop(0, early, streams, [&](Index row) {
      emitter.loop(0, width, lanes, [&](Index column) {
        State accumulator = accumulators.load(column, lanes);
        accumulators.store(addRows(sweep, accumulator, getContext(column),
                                   {row, streams}, column),
                           column);
      });
    });

    std::optional<StateArray> next;
    emitter.loop(0, width, lanes, [&](Index column) {
      State context = getContext(column);
      State accumulator =
          addRows(sweep, accumulators.load(column, lanes), context,
                  {early, tile.length - early}, column);
      State state = conclude(sweep, accumulator, context);
      if (sweep.number + 1 == combiners.getTraits().sweeps)
        return store(state, column);
      next = StateArray::allocate(emitter, state, capacity);
      next->store(state, column);
    });
    return next;
  }

  /// Spare lanes need no mask: they are slices that nobody asks for.
  State addRows(Sweep sweep, State accumulator, const State &context, Span rows,
                Index column, std::optional<Index> valid = std::nullopt) {
    ArrayRef<Index> across = kernel.getKept().strides;
    Offsets top = advance(tile.first.offsets, across, column);
    auto addRow = [&](Index i, const State &previous) {
      Index row = rows.begin + i;
      Terms terms = kernel.operands.read(
          {advance(top, down.strides, row), across, sweep.lanes, valid});
      return combiners.step(sweep, previous, terms.values, row, context);
    };
    if (!(rows.size <= kMostUnrolledRows).isTrue())
      return emitter.loop(0, rows.size, 1, accumulator, addRow);
    for (int64_t i = 0; !rows.size.is(i); ++i)
      accumulator = addRow(i, accumulator);
    return accumulator;
  }

  State conclude(Sweep sweep, const State &accumulator, const State &context) {
    return combiners.conclude(sweep, combiners.settle(sweep, accumulator),
                              context, {tile.length, down.weight});
  }

  void store(const State &state, Index column) {
    tile.results.store(combiners.advance(state, tile.first.position), column);
  }

  const Kernel &kernel;
  Emitter &emitter;
  const CombinerSet &combiners;
  const Tile &tile;
  const Group &down;
};
} // namespace

void red::emitShortColumns(const Kernel &kernel, const Tile &tile) {
  ColumnReducer(kernel, tile, kernel.getReduced()).reduceInRegisters(0, true);
}

void red::emitColumns(const Kernel &kernel, const Tile &tile) {
  ColumnReducer(kernel, tile, kernel.getReduced())
      .reduceThroughCache(kernel.version.getStrip());
}

/// Merges `count` states of `source`, `distance` further on in position, into
/// those of `target`. The states of `target` after those keep their values.
static void mergeInto(const Kernel &kernel, const StateArray &target,
                      const StateArray &source, Index count, Index distance) {
  Emitter &emitter = kernel.emitter;
  int64_t lanes = kernel.sizes.state;
  Type i32 = emitter.getI32Type();
  emitter.loop(0, count, lanes, [&](Index i) {
    State left = target.load(i, lanes);
    State merged = kernel.combiners.merge(
        left, kernel.combiners.advance(source.load(i, lanes), distance));
    Lanes isMerged = Lanes::iota(emitter, i32, lanes) <
                     Lanes::index(emitter, i32, lanes, count - i);
    target.store(
        zipFields(merged, left,
                  [&](Lanes a, Lanes b) { return select(isMerged, a, b); }),
        i);
  });
}

void red::emitNarrowColumns(const Kernel &kernel, const Tile &tile) {
  Emitter &emitter = kernel.emitter;
  const Group &down = kernel.getReduced();
  Index lanes = min(getColumnLanes(kernel.layout), tile.length);
  Index rounds = tile.length / lanes;
  Index leftover = tile.length % lanes;
  Group wideDown{rounds,
                 advance(Offsets(down.strides.size()), down.strides, lanes),
                 down.weight * lanes};

  // The full rounds, and in a second trip through the same code the leftover.
  int64_t capacity = getNarrowRowElements(kernel.layout);
  int64_t pitch = capacity + kStatePadding;
  StateArray states = kernel.allocateStates(2 * pitch);
  emitter.loop(select(leftover == 0, 1, 2), [&](Index trip) {
    Tile wide{locate(tile.first, wideDown, trip * rounds),
              select(trip == 0, lanes, leftover) * tile.width,
              select(trip == 0, rounds, 1), states.from(trip * pitch)};
    ColumnReducer(kernel, wide, wideDown).reduceThroughCache(capacity);
  });
  mergeInto(kernel, states, states.from(pitch), leftover * tile.width, 0);

  emitter.loop(bitWidth(lanes - 1), [&](Index level) {
    Index left = ceilDiv(lanes, powerOfTwo(level));
    Index half = ceilDiv(left, 2);
    mergeInto(kernel, states, states.from(half * tile.width),
              (left - half) * tile.width, half * down.weight);
  });
  emitter.loop(0, tile.width, kernel.sizes.state, [&](Index i) {
    tile.results.store(states.load(i, kernel.sizes.state), i);
  });
}
