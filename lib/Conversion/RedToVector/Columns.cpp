// Columns, vectorized across: each lane belongs to a slice of its own.

#include "Strategies.h"

using namespace mlir;
using namespace mlir::red;

/// Whether the order gives no leaf of `version` any rounds.
static bool isShort(CpuVersionAttr version) {
  return version.getStrategy() == CpuStrategy::ShortColumns &&
         version.getExtent() <= kLongestShortColumn;
}

static Sweep getFirstSweep(int64_t lanes, bool isShort) {
  Sweep sweep{0, lanes};
  sweep.isShort = isShort;
  sweep.isSerial = true;
  return sweep;
}

namespace {
/// Neighbouring columns in one sweep. Spare lanes need no mask: they are slices
/// that nobody asks for.
struct Vector {
  Sweep sweep;
  Index column;
  std::optional<Index> valid;
  State context;
};

/// Reduces a tile whose rows are one step of `down` apart.
class ColumnReducer {
public:
  ColumnReducer(const Kernel &kernel, const Tile &tile, const Group &down)
      : kernel(kernel), emitter(kernel.emitter), combiners(kernel.combiners),
        tile(tile), down(down),
        rounds(isShort(kernel.version) ? 0 : getColumnRounds(tile.length)) {}

  /// Columns `begin` to the last, a vector at a time.
  void reduceInRegisters(Index begin, bool isShort) {
    int64_t lanes = kernel.sizes.native;
    auto reduceVector = [&](Index column, std::optional<Index> valid) {
      State state;
      for (Sweep sweep = getFirstSweep(lanes, isShort);
           sweep.number < combiners.getTraits().serialSweeps; ++sweep.number) {
        Vector vector{sweep, column, valid, state};
        State accumulator =
            emitter.loop(0, rounds, 1, combiners.start(emitter, sweep),
                         [&](Index round, const State &previous) {
                           return addRound(vector, previous, round);
                         });
        state = conclude(vector, accumulator);
      }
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
    // Two registers take a whole cache line of 32-bit elements with AVX2. But
    // LLVM would pack the masks of two comparisons into one, and back.
    int64_t registers = combiners.getTraits().needsAscendingSteps ? 1 : 2;
    int64_t lanes = std::min(registers * kernel.sizes.native, kMaxLanes);
    Index whole = tile.width - tile.width % lanes;
    std::optional<StateArray> contexts;
    unsigned sweeps = combiners.getTraits().serialSweeps;
    emitter.when(whole != 0, [&] {
      for (Sweep sweep = getFirstSweep(lanes, false); sweep.number < sweeps;
           ++sweep.number)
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
    auto getVector = [&](Index column) {
      return Vector{sweep, column, std::nullopt,
                    contexts ? contexts->load(column, lanes) : State()};
    };
    State start = combiners.start(emitter, sweep);
    StateArray accumulators = StateArray::allocate(emitter, start, capacity);
    emitter.loop(0, width, lanes,
                 [&](Index column) { accumulators.store(start, column); });

    emitter.loop(rounds, [&](Index round) {
      emitter.loop(0, width, lanes, [&](Index column) {
        State accumulator = accumulators.load(column, lanes);
        accumulators.store(addRound(getVector(column), accumulator, round),
                           column);
      });
    });

    std::optional<StateArray> next;
    emitter.loop(0, width, lanes, [&](Index column) {
      State state =
          conclude(getVector(column), accumulators.load(column, lanes));
      if (sweep.number + 1 == combiners.getTraits().serialSweeps)
        return store(state, column);
      next = StateArray::allocate(emitter, state, capacity);
      next->store(state, column);
    });
    return next;
  }

  Offsets locateRow(const Vector &vector, Index row) {
    return advance(
        advance(tile.first.offsets, kernel.getKept().strides, vector.column),
        down.strides, row);
  }

  Fields read(const Vector &vector, Index row) {
    return kernel.operands
        .read({locateRow(vector, row), kernel.getKept().strides,
               vector.sweep.lanes, vector.valid})
        .values;
  }

  State addRound(const Vector &vector, const State &accumulator, Index round) {
    SmallVector<Fields> terms;
    SmallVector<Index> rows;
    for (int64_t quarter = 0; quarter < kColumnStreams; ++quarter) {
      rows.push_back(round + rounds * quarter);
      terms.push_back(read(vector, rows.back()));
      // This sweep reads the cache, so memory is free to fetch the next leaf.
      if (vector.sweep.number > 0)
        kernel.operands.prefetch(locateRow(vector, rows.back() + tile.length));
      else if (kernel.needsPrefetch())
        kernel.operands.prefetch(advance(locateRow(vector, rows.back()),
                                         kernel.getKept().strides,
                                         kernel.getPrefetchDistance()));
    }
    return combiners.stepAnywhere(vector.sweep, accumulator, terms, rows,
                                  vector.context);
  }

  /// Adds the rows that the rounds have left over, and ends the sweep.
  State conclude(const Vector &vector, State accumulator) {
    Sweep sweep = vector.sweep;
    Index begin = rounds * kColumnStreams;
    auto addRow = [&](Index row, const State &previous) {
      return combiners.step(sweep, previous, read(vector, row), row,
                            vector.context);
    };
    if ((tile.length - begin <= kLongestShortColumn).isTrue())
      for (Index row = begin; (row < tile.length).isTrue(); row = row + 1)
        accumulator = addRow(row, accumulator);
    else
      accumulator = emitter.loop(begin, tile.length, 1, accumulator, addRow);
    return combiners.conclude(sweep, combiners.settle(sweep, accumulator),
                              vector.context, {tile.length, down.weight});
  }

  void store(const State &state, Index column) {
    tile.results.store(combiners.advance(state, tile.first.position), column);
  }

  const Kernel &kernel;
  Emitter &emitter;
  const CombinerSet &combiners;
  const Tile &tile;
  const Group &down;
  Index rounds;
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
