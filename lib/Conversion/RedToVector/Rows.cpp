// Rows, vectorized along each. Several are read at once, which hides the
// latency of the accumulators and gives the prefetcher several streams.

#include "Strategies.h"

#include "red/Schedule/CpuThresholds.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// `count` leaves of `length` elements, `strides` apart.
struct Leaves {
  Offsets first;
  Offsets strides;
  Index count;
  Index length;
};

class RowReducer {
public:
  RowReducer(const Kernel &kernel, const CombinerSet &combiners,
             int64_t streams)
      : kernel(kernel), emitter(kernel.emitter), combiners(combiners),
        streams(streams),
        isShort(kernel.version.getStrategy() == CpuStrategy::ShortRows),
        prefetched(
            kernel.getPrefetchOffsets(kernel.getReduced(), kernel.getKept())) {
    VectorSizes sizes(combiners.getTraits(), kernel.sizes.bits);
    // A second register would only be more to join.
    lanes = isShort && combiners.getTraits().isExact ? sizes.native : sizes.row;
  }

  /// For one stream of an exact kind, whose steps would wait for each other.
  RowReducer &widen() {
    lanes = std::min(lanes * kStreams, kMaxLanes);
    return *this;
  }

  /// Hands the number and state of each leaf to `consume`, some more than once.
  void reduce(const Leaves &leaves,
              function_ref<void(Index, const State &)> consume) {
    Index perStream = ceilDiv(leaves.count, streams);
    Condition isEven = leaves.count % streams == 0;
    emitter.loop(perStream, [&](Index trip) {
      // A stream that has run out repeats the last leaf, from the cache.
      SmallVector<Index> numbers;
      SmallVector<Offsets> starts;
      for (int64_t stream = 0; stream < streams; ++stream) {
        Index number = trip + perStream * stream;
        numbers.push_back(isEven.isTrue() ? number
                                          : min(number, leaves.count - 1));
        starts.push_back(advance(leaves.first, leaves.strides, numbers.back()));
      }
      State state = reduceTogether(leaves, starts);
      for (int64_t stream = 0; stream < streams; ++stream)
        consume(numbers[stream], getLane(state, stream));
    });
  }

  /// The state of the leaf at each of `starts`, in a lane of its own.
  State reduceTogether(const Leaves &leaves, ArrayRef<Offsets> starts) {
    State state;
    Sweep sweep;
    sweep.lanes = lanes;
    sweep.sharesSlice = true;
    sweep.isShort = isShort || (leaves.length <= 2 * lanes).isTrue();
    const CombinerTraits &traits = combiners.getTraits();
    for (; sweep.number < traits.sweeps; ++sweep.number) {
      Leaves seen = leaves;
      if (sweep.number + 1 < traits.sweeps && !traits.needsWholeFirstSweep)
        seen.length = min(leaves.length, kRowSample);
      state = combiners.conclude(
          sweep, joinLanes(sweep, accumulate(sweep, seen, starts, state)),
          state, {seen.length, kernel.getReduced().weight});
    }
    return state;
  }

private:
  static State getLane(const State &state, int64_t lane) {
    return mapFields(state, [&](Lanes field) { return field.extract(lane); });
  }

  void prefetch(Sweep sweep, const Offsets &offsets, const Leaves &leaves) {
    ArrayRef<Index> strides = kernel.getReduced().strides;
    int64_t distance = kernel.getPrefetchDistance();
    Offsets ahead = advance(offsets, prefetched, 1);
    // So that the next leaf's first sweep does not wait for memory.
    if (sweep.number > 0)
      kernel.prefetch(advance(ahead, leaves.strides, 1), strides, lanes);
    else if (distance != 0 && combiners.getTraits().sweeps == 1)
      kernel.prefetch(ahead, strides, lanes);
  }

  /// The settled accumulators of each stream. `context` has a lane for each.
  SmallVector<State> accumulate(Sweep sweep, const Leaves &leaves,
                                ArrayRef<Offsets> starts,
                                const State &context) {
    ArrayRef<Index> strides = kernel.getReduced().strides;
    SmallVector<State> contexts;
    State all;
    for (int64_t stream = 0; stream < streams; ++stream) {
      contexts.push_back(mapFields(getLane(context, stream), [&](Lanes field) {
        return field.splat(lanes);
      }));
      llvm::append_range(all, combiners.start(emitter, sweep));
    }
    auto getOwn = [&](const State &state, int64_t stream) {
      return State(
          ArrayRef(state).slice(stream * combiners.size(), combiners.size()));
    };
    auto step = [&](Index i, const State &previous,
                    std::optional<Index> valid) {
      State next;
      for (int64_t stream = 0; stream < streams; ++stream) {
        Offsets offsets = advance(starts[stream], strides, i);
        if (!isShort)
          prefetch(sweep, offsets, leaves);
        Terms terms = kernel.operands.read({offsets, strides, lanes, valid});
        llvm::append_range(next, combiners.step(sweep, getOwn(previous, stream),
                                                terms.values, i,
                                                contexts[stream], terms.mask));
      }
      return next;
    };

    // Leaves are whole vectors but for the last, which ends where the row does.
    Index rest =
        (kernel.getReduced().extent % lanes).is(0) ? 0 : leaves.length % lanes;
    Index whole = leaves.length - rest;
    all =
        emitter.loop(0, whole, lanes, all, [&](Index i, const State &previous) {
          return step(i, previous, std::nullopt);
        });
    all = emitter.choose(
        rest != 0, [&] { return step(whole, all, rest); }, [&] { return all; });
    return llvm::map_to_vector(llvm::seq(streams), [&](int64_t stream) {
      return combiners.settle(sweep, getOwn(all, stream));
    });
  }

  /// Joins lane `pick(i)` of `a` followed by `b` with the lane `distance` on.
  State joinPicked(Sweep sweep, const State &a, const State &b, int64_t count,
                   int64_t distance, function_ref<int64_t(int64_t)> pick) {
    auto take = [&](int64_t shift) {
      return zipFields(a, b, [&](Lanes x, Lanes y) {
        return x.shuffle(y, count, [&](int64_t i) { return pick(i) + shift; });
      });
    };
    State low = take(0);
    return combiners.join(sweep, low, take(distance));
  }

  /// Joins the lanes of each stream by halves, leaving stream s in lane s.
  /// Streams share a vector as soon as they fit, and so share the later steps.
  State joinLanes(Sweep sweep, SmallVector<State> partials) {
    Lanes model(emitter, flatten(partials.front()).front());
    int64_t size = model.size();
    int64_t shared = std::max(kernel.sizes.bits / model.getBits(), streams);
    if (size < streams)
      shared = 1;
    for (; size > shared; size /= 2)
      for (State &partial : partials)
        partial = joinPicked(sweep, partial, partial, size / 2, size / 2,
                             [](int64_t i) { return i; });
    if (size < streams)
      return gatherScalars(partials);

    // `width` lanes are left of each stream.
    int64_t width = size;
    for (int64_t count = streams / 2; count > 0; count /= 2) {
      width /= 2;
      for (int64_t s = 0; s < count; ++s)
        partials[s] = joinPicked(
            sweep, partials[s], partials[s + count], size, width,
            [&](int64_t i) { return i & width ? size + i - width : i; });
    }
    State joined = partials.front();
    for (width /= 2; width > 0; width /= 2)
      joined = joinPicked(
          sweep, joined, joined, streams * width, width,
          [&](int64_t i) { return i / width * 2 * width + i % width; });
    return joined;
  }

  State gatherScalars(ArrayRef<State> scalars) {
    SmallVector<Value> vectors;
    for (size_t field = 0; field < flatten(scalars.front()).size(); ++field) {
      auto elements = llvm::map_to_vector(
          scalars, [&](const State &state) { return flatten(state)[field]; });
      vectors.push_back(vector::FromElementsOp::create(
          emitter, VectorType::get(streams, elements[0].getType()), elements));
    }
    return unflatten(scalars.front(), vectors);
  }

  const Kernel &kernel;
  Emitter &emitter;
  const CombinerSet &combiners;
  int64_t streams;
  bool isShort;
  Offsets prefetched;
  int64_t lanes;
};
} // namespace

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
      kernel.deliver(tile,
                     RowReducer(kernel, kernel.combiners, count)
                         .reduceTogether({{}, {}, count, tile.length}, starts),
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
  RowReducer(kernel, kernel.combiners, streams)
      .reduce({tile.first.offsets, kernel.getKept().strides, tile.width,
               tile.length},
              [&](Index row, const State &state) {
                kernel.deliver(tile, state, row);
              });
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
  StateArray states = kernel.allocateStates(kLeavesPerLongTile);

  Index whole = length / leaf;
  Index count = ceilDiv(length, leaf);
  auto reduce = [&](Index begin, Index leaves, Index each, int64_t streams) {
    RowReducer(kernel, combiners, streams)
        .reduce({advance(first, leafStrides, begin), leafStrides, leaves, each},
                [&](Index number, const State &state) {
                  number = begin + number;
                  states.store(combiners.advance(state, number * leafWeight),
                               number);
                });
  };
  reduce(0, whole, leaf, kernel.version.getStreams());
  emitter.when(length % leaf != 0, [&] { reduce(whole, 1, length % leaf, 1); });

  emitter.loop(bitWidth(count - 1), [&](Index level) {
    Index apart = powerOfTwo(level);
    emitter.loop(0, count - apart, apart * 2, [&](Index i) {
      State left = states.load(i);
      states.store(combiners.merge(left, states.load(i + apart)), i);
    });
  });
  return states.load(0);
}

void red::emitLongRows(const Kernel &kernel, const Tile &tile) {
  const Group &along = kernel.getReduced();
  const CombinerSet &combiners = kernel.combiners;
  int64_t leaf = kernel.sizes.getRowLeaf();
  std::optional<CombinerSet> screen = combiners.createScreen();
  kernel.emitter.loop(tile.width, [&](Index row) {
    Point first = locate(tile.first, kernel.getKept(), row);
    auto store = [&](Index, const State &state) {
      tile.results->store(combiners.advance(state, first.position), row);
    };
    if (!screen)
      return store(row, reduceLeaves(kernel, combiners, first.offsets,
                                     tile.length, along.weight * leaf));

    // With leaves 1 apart, the winning position is the number of a leaf.
    Lanes winner = reduceLeaves(kernel, *screen, first.offsets, tile.length, 1)
                       .front()
                       .back();
    Span span =
        getPiece(tile.length, leaf,
                 kernel.emitter.index(Value(winner.cast<arith::IndexCastOp>(
                     kernel.emitter.getIndexType()))));
    first = locate(first, along, span.begin);
    RowReducer(kernel, combiners, 1)
        .widen()
        .reduce({first.offsets, {}, 1, span.size}, store);
  });
}
