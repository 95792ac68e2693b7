#include "RowRuns.h"

#include "EarlyExit.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

State red::mergeLeaves(Emitter &emitter, const CombinerSet &combiners,
                       const StateArray &states, Index count, int64_t lanes) {
  emitter.loop(bitWidth(count - 1), [&](Index level) {
    Index apart = powerOfTwo(level);
    emitter.loop(0, count - apart, apart * 2, [&](Index i) {
      State left = states.load(i * lanes, lanes);
      State right = states.load((i + apart) * lanes, lanes);
      states.store(combiners.merge(left, right), i * lanes);
    });
  });
  return states.load(0, lanes);
}

static_assert(kLongestShortRow <= kRowRun && kRowSample <= kRowRun,
              "each is read as a single run");

namespace {
class RowReducer {
public:
  RowReducer(const CpuReduction &reduction, const CombinerSet &combiners,
             int64_t streams)
      : reduction(reduction), emitter(reduction.emitter), combiners(combiners),
        streams(streams),
        isShort(describe(reduction.version).streams ==
                    Streams::NeighbouringRows ||
                reduction.hasLengthUpTo(kVectorsOfShortRow *
                                        reduction.sizes.native)) {
    VectorSizes sizes(combiners.getTraits(), reduction.sizes.bits);
    // A second register would only be more to join.
    lanes = isShort && combiners.getTraits().isExact ? sizes.native : sizes.row;
  }

  /// For one stream of an exact kind, whose steps would wait for each other.
  RowReducer &widen() {
    lanes = std::min(lanes * kStreams, kMaxLanes);
    return *this;
  }

  void reduce(const Runs &runs,
              function_ref<void(Index, const State &)> consume) {
    Index perStream = ceilDiv(runs.count, streams);
    // The last streams may overlap, and then both reduce some runs.
    auto firsts = llvm::map_to_vector(llvm::seq(streams), [&](int64_t stream) {
      return min(perStream * stream, runs.count - perStream);
    });
    bool areLeaves =
        describe(reduction.version).streams != Streams::DistantRows ||
        reduction.hasLengthUpTo(reduction.sizes.rowLeaf);
    emitter.loop(perStream, [&](Index trip) {
      SmallVector<Index> numbers;
      SmallVector<Offsets> starts;
      for (int64_t stream = 0; stream < streams; ++stream) {
        numbers.push_back(trip + firsts[stream]);
        starts.push_back(advance(runs.first, runs.strides, numbers.back()));
      }
      State state = areLeaves ? reduceTogether(runs, starts)
                              : reduceLeafByLeaf(runs, starts);
      for (int64_t stream = 0; stream < streams; ++stream)
        consume(numbers[stream], getLane(state, stream));
    });
  }

  State reduceTogether(const Runs &leaves, ArrayRef<Offsets> starts) {
    Sweep sweep;
    sweep.lanes = lanes;
    sweep.sharesSlice = true;
    sweep.isShort = isShort || (leaves.length <= 2 * lanes).isTrue();
    return sweepLeaf(combiners, sweep, [&](Sweep own, const State &context) {
      Runs seen = leaves;
      if (combiners.getTraits().takesSample(own))
        seen.length = min(leaves.length, kRowSample);
      return std::pair(joinLanes(own, accumulate(own, seen, starts, context)),
                       Leaf{seen.length, reduction.getReduced().weight});
    });
  }

private:
  static State getLane(const State &state, int64_t lane) {
    return mapFields(state, [&](Lanes field) { return field.extract(lane); });
  }

  /// Runs of several leaves go leaf after leaf, so that no stream is broken.
  State reduceLeafByLeaf(const Runs &runs, ArrayRef<Offsets> starts) {
    const Group &along = reduction.getReduced();
    int64_t leaf = reduction.sizes.rowLeaf;
    Index count = ceilDiv(runs.length, leaf);
    auto reduceLeaf = [&](Index number) {
      Span span = getPiece(runs.length, leaf, number);
      Offsets toNext = advance(runs.strides, along.strides, 0 - span.begin);
      for (auto [step, stride] : llvm::zip(toNext, along.strides))
        step = select(number + 1 < count, stride * leaf, step);
      auto own = llvm::map_to_vector(starts, [&](const Offsets &start) {
        return advance(start, along.strides, span.begin);
      });
      return combiners.advance(
          reduceTogether({{}, toNext, runs.count, span.size}, own),
          span.begin * along.weight);
    };

    State none = combiners.identity(emitter, streams);
    auto areDecided = [&](const State &state) {
      return holdsInEachLane(combiners.isDecided(state));
    };
    if (combiners.getTraits().isExact)
      return emitter.loopUntil(
          0, count, 1, none,
          combiners.getTraits().canBeDecided ? Emitter::IsDone(areDecided)
                                             : nullptr,
          [&](Index number, const State &before) {
            State own = reduceLeaf(number);
            return emitter.choose(
                number == 0, [&] { return own; },
                [&] { return combiners.merge(before, own); });
          });

    // Rows of one leaf, where every instruction shows, stay in registers.
    StateArray states = reduction.allocateStates(kLeavesPerTile * streams);
    State last =
        emitter.loop(0, count, 1, none, [&](Index number, const State &) {
          State own = reduceLeaf(number);
          emitter.when(count > 1, [&] { states.store(own, number * streams); });
          return own;
        });
    return emitter.choose(
        count == 1, [&] { return last; },
        [&] {
          return mergeLeaves(emitter, combiners, states, count, streams);
        });
  }

  void prefetch(Sweep sweep, const Access &access, const Runs &leaves) {
    reduction.prefetcher.fetchNextStrip(access);
    // The last sweep reads the cache, so memory is free to fetch the next leaf.
    if (sweep.number > 0)
      reduction.prefetcher.fetchAhead(
          {advance(access.offsets, leaves.strides, 1), access.strides,
           access.lanes});
    else if (combiners.getTraits().sweeps == 1)
      reduction.prefetcher.fetchAhead(access);
  }

  /// The settled accumulators of each stream. `context` has a lane for each.
  SmallVector<State> accumulate(Sweep sweep, const Runs &leaves,
                                ArrayRef<Offsets> starts,
                                const State &context) {
    ArrayRef<Index> strides = reduction.getReduced().strides;
    SmallVector<State> contexts;
    State all;
    for (int64_t stream = 0; stream < streams; ++stream) {
      contexts.push_back(mapFields(getLane(context, stream), [&](Lanes field) {
        return field.splat(lanes);
      }));
      llvm::append_range(all, combiners.start(emitter, sweep));
    }
    auto step = [&](Index i, const State &previous, int64_t count,
                    std::optional<Index> valid) {
      State next;
      for (int64_t stream = 0; stream < streams; ++stream) {
        Access access{advance(starts[stream], strides, i), strides, count,
                      valid};
        prefetch(sweep, access, leaves);
        Terms terms = reduction.operands.read(access);
        llvm::append_range(
            next,
            combiners.step(sweep, combiners.pick(previous, stream),
                           terms.values, i, contexts[stream], terms.mask));
      }
      return next;
    };

    // Leaves are whole vectors but for the last, which ends where the row does.
    Index rest = (reduction.getReduced().extent % lanes).is(0)
                     ? 0
                     : leaves.length % lanes;
    Index whole = leaves.length - rest;
    auto takeSome = [&](Index begin, Index end, int64_t count,
                        const State &before) {
      return emitter.loop(begin, end, count, before,
                          [&](Index i, const State &previous) {
                            return step(i, previous, count, std::nullopt);
                          });
    };
    auto takeSteps = [&](Index begin, Index end, const State &before) {
      int64_t most = getStepsAtOnce() * lanes;
      if (most == lanes)
        return takeSome(begin, end, lanes, before);
      Index middle = end - (end - begin) % most;
      return takeSome(middle, end, lanes,
                      takeSome(begin, middle, most, before));
    };
    auto takeRest = [&](Condition isDue, const State &before) {
      return emitter.choose(
          isDue && rest != 0, [&] { return step(whole, before, lanes, rest); },
          [&] { return before; });
    };

    if (combiners.isExactIn(sweep) ||
        combiners.getTraits().takesSample(sweep) ||
        (leaves.length <= kRowRun).isTrue() ||
        reduction.hasLengthUpTo(kRowRun)) {
      all = takeRest(true, takeUntilDecided(whole, all, takeSteps));
    } else {
      bool hasWholeRuns = (reduction.getReduced().extent % kRowRun).is(0);
      all = emitter.loop(
          0, leaves.length, kRowRun, all, [&](Index begin, const State &total) {
            Index end = begin + kRowRun;
            State run = mapStreams([&](int64_t stream) {
              return combiners.startRun(emitter, sweep,
                                        combiners.pick(total, stream));
            });
            run = takeSteps(begin, hasWholeRuns ? end : min(end, whole), run);
            run = takeRest(end > whole, run);
            return mapStreams([&](int64_t stream) {
              return combiners.endRun(sweep, combiners.pick(total, stream),
                                      combiners.pick(run, stream));
            });
          });
    }
    return llvm::map_to_vector(llvm::seq(streams), [&](int64_t stream) {
      return combiners.settle(sweep, combiners.pick(all, stream));
    });
  }

  /// Several streams overlap by themselves, and so do several registers.
  int64_t getStepsAtOnce() const {
    int64_t registers = llvm::divideCeil(lanes, reduction.sizes.native);
    return std::max<int64_t>(
        combiners.getTraits().stepsAtOnce / (streams * registers), 1);
  }

  /// The states of all streams, as the one list that a loop carries.
  State mapStreams(function_ref<State(int64_t)> get) const {
    return joinLists(llvm::map_to_vector(llvm::seq(streams), get));
  }

  /// Takes the steps up to `end`, or fewer if they decide every stream.
  State
  takeUntilDecided(Index end, const State &start,
                   function_ref<State(Index, Index, const State &)> takeSteps) {
    int64_t bits = reduction.operands.getBits(0);
    bool isSoon = combiners.getTraits().isDecidedSoon;
    int64_t unasked = getLongestUnaskedRow(bits / 8, isSoon);
    if (!combiners.getTraits().canBeDecided || isShort ||
        reduction.hasLengthUpTo(unasked) || (end <= unasked).isTrue())
      return takeSteps(0, end, start);
    auto areDecided = [&](const State &state) {
      Condition result = true;
      for (int64_t stream = 0; stream < streams; ++stream)
        result =
            result &&
            holdsInAnyLane(combiners.isDecided(combiners.pick(state, stream)));
      return result;
    };
    int64_t stretch = std::max(kStretchBytes * 8 / bits, lanes);
    // Where it pays to ask soon, the first stretch is cut to one step.
    return emitter.loopUntil(isSoon ? lanes - stretch : 0, end, stretch, start,
                             areDecided, [&](Index begin, const State &before) {
                               return takeSteps(isSoon ? max(begin, 0) : begin,
                                                min(begin + stretch, end),
                                                before);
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
    int64_t shared = std::max(reduction.sizes.bits / model.getBits(), streams);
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
      vectors.push_back(fromScalars(emitter, elements));
    }
    return unflatten(scalars.front(), vectors);
  }

  const CpuReduction &reduction;
  Emitter &emitter;
  const CombinerSet &combiners;
  int64_t streams;
  bool isShort;
  int64_t lanes;
};
} // namespace

void red::reduceRuns(const CpuReduction &reduction,
                     const CombinerSet &combiners, int64_t streams,
                     const Runs &runs,
                     function_ref<void(Index, const State &)> consume) {
  RowReducer(reduction, combiners, streams).reduce(runs, consume);
}

State red::reduceLeavesTogether(const CpuReduction &reduction,
                                ArrayRef<Offsets> starts, Index length) {
  auto count = static_cast<int64_t>(starts.size());
  return RowReducer(reduction, reduction.combiners, count)
      .reduceTogether({{}, {}, count, length}, starts);
}

State red::searchLeaf(const CpuReduction &reduction, const Offsets &first,
                      Index length) {
  return RowReducer(reduction, reduction.combiners, 1)
      .widen()
      .reduceTogether({{}, {}, 1, length}, {first});
}
