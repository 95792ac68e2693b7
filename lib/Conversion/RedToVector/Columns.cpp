// Columns, vectorized across: each lane belongs to a slice of its own.

#include "Transposing.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// Whether the order gives no leaf any rounds.
static bool isShort(const CpuReduction &reduction) {
  return reduction.hasLengthUpTo(kLongestShortColumn);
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
  /// If set, the columns are those of several slabs, and this reads them.
  ReadRow readRow = nullptr;
  /// If set, so many columns take each round before any takes the next.
  std::optional<Index> abreast = std::nullopt;
};

/// Where each of a few rows prefetches.
struct Prefetches {
  Offsets locate(Index number) const { return advance(first, step, number); }

  Offsets first;
  Offsets step;
};

/// Reduces a tile whose rows are one step of `down` apart.
class ColumnReducer {
public:
  ColumnReducer(const CpuReduction &reduction, const Tile &tile,
                const Group &down)
      : reduction(reduction), emitter(reduction.emitter),
        combiners(reduction.combiners), prefetcher(reduction.prefetcher),
        tile(tile), down(down),
        rounds(isShort(reduction) ? 0 : getColumnRounds(tile.length)),
        fetchesInOrder(isDenseAndShort()) {}

  /// All columns, a vector at a time.
  void reduceInRegisters() {
    int64_t lanes = reduction.getColumnLanes();
    Index whole = tile.width - tile.width % lanes;
    emitter.loop(0, whole, lanes, [&](Index column) {
      reduceVector({getFirstSweep(lanes, true), column, std::nullopt, {}});
    });
    reduceLastColumns(true);
  }

  /// The slabs from the tile on that fit in one vector, with `pitch` lanes
  /// each. One that is no power of two wide loads a little more than its row.
  void reduceSlabs(int64_t slabs, int64_t pitch) {
    int64_t lanes = slabs * pitch;
    int64_t width = reduction.version.getMaxWidth();
    auto readRow = [&](Sweep sweep, Index row) {
      Offsets first = advance(tile.first.offsets, down.strides, row);
      if (sweep.number == 0)
        prefetchSlabs(slabs, first, row);
      return reduction.operands.runPrologue(llvm::map_to_vector<4>(
          llvm::seq(reduction.operands.getNumInputs()), [&](size_t input) {
            return concatenate(
                llvm::map_to_vector(llvm::seq(slabs), [&](int64_t slab) {
                  return reduction.operands.load(
                      input,
                      {advance(first, reduction.getSlabs().strides, slab),
                       Offsets(first.size(), 1), pitch});
                }));
          }));
    };
    State state =
        reduceWhole({getFirstSweep(lanes, true), 0, std::nullopt, {}, readRow});
    if (width != pitch)
      state = mapFields(state, [&](Lanes field) {
        return field.shuffle(field, lanes, [&](int64_t lane) {
          return lane < slabs * width ? lane / width * pitch + lane % width
                                      : lane;
        });
      });
    reduction.deliver(tile, state, 0, slabs * width);
  }

  void reduceVector(const Vector &vector) {
    reduction.deliver(tile, reduceWhole(vector), vector.column, vector.valid);
  }

  /// All columns, walking memory in order. There are at most `capacity`.
  void reduceThroughCache(int64_t capacity) {
    int64_t lanes = reduction.getColumnLanes();
    Index whole = tile.width - tile.width % lanes;
    std::optional<StateArray> contexts;
    unsigned sweeps = combiners.getTraits().serialSweeps;
    emitter.when(whole != 0, [&] {
      for (Sweep sweep = getFirstSweep(lanes, false); sweep.number < sweeps;
           ++sweep.number)
        contexts = sweepStrip(sweep, whole, capacity, contexts);
    });
    reduceLastColumns(false);
  }

private:
  /// Those that fill no whole vector.
  void reduceLastColumns(bool isShort) {
    int64_t most = reduction.getColumnLanes();
    int64_t native = reduction.sizes.native;
    Index rest = tile.width % most;
    auto reduce = [&](int64_t lanes) {
      reduceVector(
          {getFirstSweep(lanes, isShort), tile.width - rest, rest, {}});
    };
    emitter.when(rest != 0, [&] {
      emitter.when(
          most > native && rest > native, [&] { reduce(most); },
          [&] { reduce(native); });
    });
  }

  State start(const Vector &vector) {
    return combiners.startColumn(emitter, vector.sweep, rounds, [&](Index row) {
      return vector.readRow ? vector.readRow(vector.sweep, row)
                            : load(vector, locateRow(vector, row));
    });
  }

  /// One vector from top to bottom, in registers.
  State reduceWhole(Vector vector) {
    return sweepLeaf(
        combiners, vector.sweep, [&](Sweep sweep, const State &context) {
          vector.sweep = sweep;
          vector.context = context;
          State accumulator =
              emitter.loop(0, rounds, 1, start(vector),
                           [&](Index round, const State &previous) {
                             return addRound(vector, previous, round);
                           });
          return std::pair(addRest(vector, accumulator), getLeaf());
        });
  }

  Condition isDenseAndShort() const {
    // A second sweep fetches the next leaf by itself.
    return combiners.getTraits().serialSweeps == 1 &&
           down.strides.front() == tile.width &&
           tile.width * tile.length <=
               kShortLeafBytes * 8 / reduction.operands.getBits(0);
  }

  /// What `vector` prefetches as it takes `count` rows, `apart` from `row` on,
  /// after `done` others. Usually that lies further along the same rows. But if
  /// leaves are short and adjoin, it is a later leaf. Memory is fastest when it
  /// is asked for in order, so that leaf is fetched from start to end, however
  /// this one is read.
  Prefetches planPrefetches(const Vector &vector, Index row, Index apart,
                            Index count, Index done) {
    if (!prefetcher.isOn())
      return {};
    int64_t distance = prefetcher.getDistance();
    Index toLaterLeaf = max(tile.width * tile.length, kStreams * distance);
    Index width = vector.valid.value_or(vector.sweep.lanes);
    // The column stays outside the choice, so that a loop over columns only
    // adds.
    Index start =
        select(fetchesInOrder,
               toLaterLeaf + done * vector.abreast.value_or(width), distance) +
        vector.column *
            select(fetchesInOrder, vector.abreast ? count : tile.length, 1);
    Index rowOfStart = select(fetchesInOrder, 0, row);
    ArrayRef<Index> across = reduction.getKept().strides;
    Prefetches plan;
    for (size_t input = 0; input < down.strides.size(); ++input) {
      plan.first.push_back(tile.first.offsets[input] + across[input] * start +
                           down.strides[input] * rowOfStart);
      plan.step.push_back(select(fetchesInOrder, across[input] * width,
                                 down.strides[input] * apart));
    }
    return plan;
  }

  /// Returns the contexts of the next sweep, if there is one.
  std::optional<StateArray>
  sweepStrip(Sweep sweep, Index width, int64_t capacity,
             const std::optional<StateArray> &contexts) {
    int64_t lanes = sweep.lanes;
    auto getVector = [&](Index column) {
      return Vector{
          sweep,        column,
          std::nullopt, contexts ? contexts->load(column, lanes) : State(),
          nullptr,      width};
    };
    StateArray accumulators = StateArray::allocate(
        emitter, combiners.start(emitter, sweep), capacity);
    emitter.loop(0, width, lanes, [&](Index column) {
      accumulators.store(start(getVector(column)), column);
    });

    emitter.loop(rounds, [&](Index round) {
      emitter.loop(0, width, lanes, [&](Index column) {
        State accumulator = accumulators.load(column, lanes);
        accumulators.store(addRound(getVector(column), accumulator, round),
                           column);
      });
    });

    std::optional<StateArray> next;
    emitter.loop(0, width, lanes, [&](Index column) {
      Vector vector = getVector(column);
      State state = combiners.conclude(
          sweep, addRest(vector, accumulators.load(column, lanes)),
          vector.context, getLeaf());
      if (sweep.number + 1 == combiners.getTraits().serialSweeps)
        return reduction.deliver(tile, state, column);
      next = StateArray::allocate(emitter, state, capacity);
      next->store(state, column);
    });
    return next;
  }

  Offsets locateRow(const Vector &vector, Index row) {
    return advance(
        advance(tile.first.offsets, reduction.getKept().strides, vector.column),
        down.strides, row);
  }

  /// A line holds as many rows as a vector has slabs, so those take turns.
  void prefetchSlabs(int64_t slabs, const Offsets &first, Index row) {
    Index later = max(prefetcher.getDistance() /
                          (tile.length * reduction.version.getMaxWidth()),
                      slabs);
    prefetcher.fetch(
        {advance(first, reduction.getSlabs().strides, later + row % slabs),
         reduction.getKept().strides});
  }

  Fields read(const Vector &vector, Index row, const Offsets &prefetched) {
    if (vector.readRow)
      return vector.readRow(vector.sweep, row);
    Offsets first = locateRow(vector, row);
    ArrayRef<Index> strides = reduction.getKept().strides;
    int64_t lanes = vector.sweep.lanes;
    // A later sweep reads the cache, so memory is free to fetch the next leaf.
    if (vector.sweep.number == 0)
      prefetcher.fetch({prefetched, strides, lanes});
    else if (!rounds.is(0))
      prefetcher.fetch(
          {advance(first, down.strides, tile.length), strides, lanes});
    return load(vector, first);
  }

  Fields load(const Vector &vector, const Offsets &first) {
    return reduction.operands
        .read({first, reduction.getKept().strides, vector.sweep.lanes,
               vector.valid})
        .values;
  }

  /// Whether a round takes rows that follow one another, and not one of each
  /// quarter. Positions allow any order, and this one settles their ties for
  /// free. But wide quarters are better streams from memory.
  bool takesNeighbours(const Vector &vector) const {
    const CombinerTraits &traits = combiners.getTraits();
    return traits.isExact && traits.needsAscendingSteps &&
           (reduction.version.getStreams() == 1 || vector.readRow);
  }

  State addRound(const Vector &vector, const State &accumulator, Index round) {
    SmallVector<Fields> terms;
    SmallVector<Index> rows;
    bool areNeighbours = takesNeighbours(vector);
    Index first = areNeighbours ? round * kColumnStreams : round;
    Index apart = areNeighbours ? 1 : rounds;
    Prefetches plan = planPrefetches(vector, first, apart, kColumnStreams,
                                     round * kColumnStreams);
    for (int64_t quarter = 0; quarter < kColumnStreams; ++quarter) {
      rows.push_back(first + apart * quarter);
      terms.push_back(read(vector, rows.back(), plan.locate(quarter)));
    }
    Sweep sweep = vector.sweep;
    sweep.isInRounds = true;
    return combiners.stepAnywhere(sweep, accumulator, terms, rows,
                                  vector.context, areNeighbours);
  }

  Leaf getLeaf() const { return {tile.length, down.weight}; }

  /// Adds the rows that the rounds have left over, and settles.
  State addRest(const Vector &vector, State accumulator) {
    Sweep sweep = vector.sweep;
    Index begin = rounds * kColumnStreams;
    Prefetches plan =
        planPrefetches(vector, begin, 1, tile.length - begin, begin);
    auto addRow = [&](Index row, const State &previous) {
      return combiners.step(sweep, previous,
                            read(vector, row, plan.locate(row - begin)), row,
                            vector.context);
    };
    if ((tile.length - begin <= kLongestShortColumn).isTrue())
      for (Index row = begin; (row < tile.length).isTrue(); row = row + 1)
        accumulator = addRow(row, accumulator);
    else
      accumulator = emitter.loop(begin, tile.length, 1, accumulator, addRow);
    return combiners.settle(sweep, accumulator);
  }

  const CpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  const Prefetcher &prefetcher;
  const Tile &tile;
  const Group &down;
  Index rounds;
  Condition fetchesInOrder;
};
} // namespace

/// For rows that fill a block, which can go straight into their lanes.
static void reduceSlabsInPlace(const CpuReduction &reduction, const Tile &tile,
                               Index slabs) {
  int64_t width = reduction.version.getMaxWidth();
  auto pitch = static_cast<int64_t>(llvm::PowerOf2Ceil(width));
  int64_t perVector = std::max<int64_t>(reduction.sizes.native / pitch, 2);
  // What a load takes beyond its row must lie before the end of the next slab.
  Index packed = (slabs - (width == pitch ? 0 : 1)) / perVector * perVector;
  reduction.emitter.loop(0, packed, perVector, [&](Index slab) {
    Tile own = reduction.skipSlabs(tile, slab);
    ColumnReducer(reduction, own, reduction.getReduced())
        .reduceSlabs(perVector, pitch);
  });
  reduction.emitter.loop(packed, slabs, 1, [&](Index slab) {
    Tile own = reduction.skipSlabs(tile, slab);
    ColumnReducer(reduction, own, reduction.getReduced())
        .reduceVector({getFirstSweep(pitch, true), 0, tile.width, {}});
  });
}

static void reduceTransposedSlabs(const CpuReduction &reduction,
                                  const Tile &tile, Index slabs) {
  bool isTiny = isShort(reduction);
  int64_t extent = reduction.version.getMaxWidth();
  int64_t mostWidth = tile.width.getConstant().value_or(extent);
  bool isWidthKnown = tile.width.getConstant() || extent <= kMostPackedColumns;
  Slabs all{tile.first.offsets,
            reduction.getSlabs().strides,
            slabs,
            tile.length,
            tile.width,
            isTiny ? kLongestShortColumn
                   : getColumnSteps(reduction.combiners.getTraits()),
            isWidthKnown ? mostWidth : 2,
            mostWidth};
  ColumnReducer reducer(reduction, tile, reduction.getReduced());
  int64_t lanes = reduction.getTransposedLanes();
  forEachTransposed(
      reduction, all, lanes, [&](Index column, Index valid, ReadRow read) {
        reducer.reduceVector(
            {getFirstSweep(lanes, isTiny), column, valid, {}, read});
      });
}

void red::emitPackedColumns(const CpuReduction &reduction, const Tile &tile,
                            Index slabs) {
  // With one kept group there is a single slab. Such a version never fits.
  if (reduction.layout.kept.size() == 1)
    return;
  int64_t width = reduction.version.getMaxWidth();
  bool fillsBlock = width <= kMostPackedColumns &&
                    2 * width * reduction.operands.getBits(0) > kBlockBits;
  (fillsBlock ? reduceSlabsInPlace : reduceTransposedSlabs)(reduction, tile,
                                                            slabs);
}

void red::emitColumns(const CpuReduction &reduction, const Tile &tile) {
  ColumnReducer reducer(reduction, tile, reduction.getReduced());
  if (isShort(reduction))
    reducer.reduceInRegisters();
  else
    reducer.reduceThroughCache(reduction.version.getStrip());
}

/// Merges `count` states of `source`, `distance` further on in position, into
/// those of `target`. The states of `target` after those keep their values.
static void mergeInto(const CpuReduction &reduction, const StateArray &target,
                      const StateArray &source, Index count, Index distance) {
  Emitter &emitter = reduction.emitter;
  int64_t lanes = reduction.sizes.state;
  emitter.loop(0, count, lanes, [&](Index i) {
    State left = target.load(i, lanes);
    target.store(
        reduction.mergeSome(left, source.load(i, lanes), distance, count - i),
        i);
  });
}

void red::emitNarrowColumns(const CpuReduction &reduction, const Tile &tile) {
  Emitter &emitter = reduction.emitter;
  const Group &down = reduction.getReduced();
  int64_t capacity = getWidestCpuDeal(reduction.layout);
  Index lanes = min(getColumnLanes(reduction.layout, capacity), tile.length);
  Index deals = tile.length / lanes;
  Index leftover = tile.length % lanes;
  Group wideDown{deals,
                 advance(Offsets(down.strides.size()), down.strides, lanes),
                 down.weight * lanes};

  // The full deals, and in a second trip through the same code the leftover.
  int64_t pitch = capacity + kStatePadding;
  StateArray states = reduction.allocateStates(2 * pitch);
  Condition isDense =
      reduction.layout.isExact || hasDenseRows(reduction.layout);
  emitter.loop(select(leftover == 0, 1, 2), [&](Index trip) {
    Point first = locate(tile.first, wideDown, trip * deals);
    Index rows = select(trip == 0, lanes, leftover);
    // Rows that adjoin only in the first input are read one lane at a time.
    emitter.loop(select(isDense, 1, rows), [&](Index lane) {
      Tile wide{locate(first, down, lane),
                select(isDense, rows, 1) * tile.width,
                select(trip == 0, deals, 1),
                states.from(trip * pitch + lane * tile.width)};
      ColumnReducer(reduction, wide, wideDown).reduceThroughCache(capacity);
    });
  });
  mergeInto(reduction, states, states.from(pitch), leftover * tile.width, 0);

  // Only the lanes of one wide row still lack their own positions.
  Index laneWeight = select(isDense, down.weight, 0);
  Index levels = bitWidth(lanes - 1);
  emitter.loop(levels, [&](Index level) {
    Index half = powerOfTwo(levels - 1 - level);
    mergeInto(reduction, states, states.from(half * tile.width),
              min(lanes - half, half) * tile.width, half * laneWeight);
  });
  emitter.loop(0, tile.width, reduction.sizes.state, [&](Index i) {
    tile.results->store(states.load(i, reduction.sizes.state), i);
  });
}
