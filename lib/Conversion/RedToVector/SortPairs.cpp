#include "SortPairs.h"

#include "EarlyExit.h"
#include "Parallel.h"
#include "SortMerges.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/SortMethod.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

/// The counters of a digit, and the ends of its buckets, stay in the L1 cache.
static constexpr int64_t kDigitBits = 8;
static constexpr int64_t kBuckets = 1 << kDigitBits;

/// Rounds of merging cost about as much as digits do.
static constexpr int64_t kMostRuns = 64;
static int64_t getMostMergedRuns(int64_t digits) {
  return std::min(int64_t{1} << digits, kMostRuns);
}
/// The same for runs that have to be ranked first.
static int64_t getMostMergedPairs(int64_t digits) {
  return kMostRanked * getMostMergedRuns(digits * 3 / 4);
}

void red::forEachShare(Sorter &sorter, StringRef role, Index shares,
                       function_ref<void(Index)> body) {
  if (shares.is(1))
    return body(0);
  runTasks(sorter.emitter, sorter.core.name + "_" + role, shares, true, body);
}

static int64_t countLanes(Sorter &sorter, Type type) {
  return sorter.core.op.getCpuSchedule().getVectorBits() /
         type.getIntOrFloatBitWidth();
}

/// How many keys of `span` are below the one before them.
static Lanes countDescents(Sorter &sorter, ReadKeys read, Span span) {
  Emitter &emitter = sorter.emitter;
  Type type = sorter.shape.positionType;
  int64_t lanes = countLanes(sorter, type);
  auto add = [&](Index i, std::optional<Index> valid, const State &counts) {
    Lanes key = read(i, lanes, valid);
    Lanes descends = key < read(i - 1, lanes, valid);
    if (valid)
      descends = descends & Lanes::tailMask(emitter, type, lanes, *valid);
    return State{{counts[0][0] - descends.cast<arith::ExtSIOp>(type)}};
  };
  Index begin = max(span.begin, 1);
  Index end = max(span.begin + span.size, begin);
  Index rest = (end - begin) % lanes;
  State counts = emitter.loop(begin, end - rest, lanes,
                              {{Lanes::number(emitter, type, lanes, 0)}},
                              [&](Index i, const State &before) {
                                return add(i, std::nullopt, before);
                              });
  counts = emitter.choose(
      rest != 0, [&] { return add(end - rest, rest, counts); },
      [&] { return counts; });
  return {emitter, vector::ReductionOp::create(
                       emitter, vector::CombiningKind::ADD, counts[0][0])};
}

Index red::countOrderedKeys(Sorter &sorter, ReadKeys read, Index count) {
  Emitter &emitter = sorter.emitter;
  int64_t lanes = countLanes(sorter, sorter.shape.positionType);
  auto wrap = [&](Index ordered, Condition hasEnded) {
    return State{{Lanes(emitter, ordered.get(emitter)),
                  Lanes(emitter, hasEnded.get(emitter))}};
  };
  State found = emitter.loopUntil(
      1, count - lanes + 1, lanes, wrap(1, false),
      [&](const State &state) { return Condition(emitter, state[0][1]); },
      [&](Index i, const State &) {
        Lanes key = read(i, lanes, std::nullopt);
        Condition descends =
            holdsInAnyLane(key < read(i - 1, lanes, std::nullopt));
        return wrap(select(descends, i, i + lanes), descends);
      });
  return emitter.index(Value(found[0][0]));
}

/// Hands `store` each pair with its place in the order of the digit at `shift`.
/// Returns false, and does nothing, if all keys share that digit.
static Condition sortByDigit(Sorter &sorter, function_ref<State(Index)> load,
                             Index count, Index shift, Index shares,
                             function_ref<void(const State &, Index)> store) {
  Emitter &emitter = sorter.emitter;
  Type counterType = sorter.shape.positionType;
  Value counters = emitter.allocateOnStack(
      counterType, (shares.is(1) ? 1 : kMostShares) * kBuckets);
  auto getCount = [&](int64_t number, int64_t lanes = 1) {
    return Lanes::number(emitter, counterType, lanes, number);
  };
  auto getBucket = [&](Lanes key) {
    Lanes ordered = flipSign(key);
    Lanes digit = ordered.apply<arith::ShRUIOp>(
        Lanes::index(emitter, key.getType(), 1, shift));
    return toUnsignedIndex(
        digit.cast<arith::TruncIOp>(emitter.getIntegerType(kDigitBits)));
  };
  // Hands each pair of a share its bucket's counter, which then counts it.
  auto countEach = [&](Index share,
                       function_ref<void(const State &, Lanes)> use) {
    Span span = getShare(count, shares, share);
    emitter.loop(span.begin, span.begin + span.size, 1, [&](Index i) {
      State pair = load(i);
      Index at = share * kBuckets + getBucket(getKey(pair));
      Lanes counter = emitter.load(counters, at);
      use(pair, counter);
      emitter.store(counter + getCount(1), counters, at);
    });
  };
  forEachShare(sorter, "count", shares, [&](Index share) {
    constexpr int64_t kLanes = 16;
    emitter.loop(0, kBuckets, kLanes, [&](Index bucket) {
      emitter.store(getCount(0, kLanes), counters, share * kBuckets + bucket);
    });
    countEach(share, [](const State &, Lanes) {});
  });

  Index firstBucket = getBucket(getKey(load(0)));
  Index alike = emitter.loopIndex(0, shares, 1, 0, [&](Index share, Index sum) {
    return sum + toUnsignedIndex(
                     emitter.load(counters, share * kBuckets + firstBucket));
  });
  Condition differ = alike != count;
  emitter.when(differ, [&] {
    emitter.loop(0, kBuckets, 1, {{getCount(0)}},
                 [&](Index bucket, const State &before) {
                   return emitter.loop(
                       0, shares, 1, before,
                       [&](Index share, const State &start) {
                         Index at = share * kBuckets + bucket;
                         Lanes size = emitter.load(counters, at);
                         emitter.store(start[0][0], counters, at);
                         return State{{start[0][0] + size}};
                       });
                 });
    forEachShare(sorter, "scatter", shares, [&](Index share) {
      countEach(share, [&](const State &pair, Lanes place) {
        store(pair, toUnsignedIndex(place));
      });
    });
  });
  return differ;
}

void red::emitByteSort(Sorter &sorter, function_ref<State(Index)> load,
                       Index count, Index shares,
                       function_ref<void(const State &, Index)> store) {
  sortByDigit(sorter, load, count, 0, shares, store);
}

/// Least significant digit first.
static Index sortByDigits(Sorter &sorter, const Halves &halves, Index offset,
                          Index count, Index shares) {
  return sorter.emitter.loopIndex(
      0, sorter.shape.keyType.getWidth(), kDigitBits, offset,
      [&](Index shift, Index from) {
        Index to = halves.pitch - from;
        Condition hasMoved = sortByDigit(
            sorter, [&](Index i) { return halves.pairs.load(from + i); }, count,
            shift, shares,
            [&](const State &pair, Index place) {
              halves.pairs.store(pair, to + place);
            });
        return select(hasMoved, to, from);
      });
}

/// A pair's place is how many come before it, counted for a vector of pairs.
static Index sortByRanks(Sorter &sorter, const Halves &halves, Index from,
                         Index count) {
  Emitter &emitter = sorter.emitter;
  Type type = sorter.shape.keyType;
  int64_t lanes = std::min(countLanes(sorter, type), kMostRanked);
  StateArray source = halves.pairs.from(from);
  Index to = halves.pitch - from;
  Value ranks = emitter.allocateOnStack(type, kMostRanked);
  emitter.loop(0, count, lanes, [&](Index first) {
    Lanes keys = getKey(source.load(first, lanes));
    Lanes numbers = Lanes::index(emitter, type, lanes, first) +
                    Lanes::iota(emitter, type, lanes);
    State rank{{keys.like(0)}};
    auto countBefore = [&](Index begin, Index end,
                           function_ref<Lanes(Lanes, Index)> isBefore) {
      rank = emitter.loop(
          begin, end, 1, rank, [&](Index other, const State &previous) {
            Lanes key = getKey(source.load(other)).splat(lanes);
            return State{{previous[0][0] -
                          isBefore(key, other).cast<arith::ExtSIOp>(type)}};
          });
    };
    Index last = min(first + lanes, count);
    countBefore(0, first, [&](Lanes key, Index) { return key <= keys; });
    countBefore(first, last, [&](Lanes key, Index other) {
      return (key < keys) | ((key == keys) & (Lanes::index(emitter, type, lanes,
                                                           other) < numbers));
    });
    countBefore(last, count, [&](Lanes key, Index) { return key < keys; });
    emitter.store(rank[0][0], ranks, first);
  });
  emitter.loop(count, [&](Index i) {
    halves.pairs.store(source.load(i),
                       to + toUnsignedIndex(emitter.load(ranks, i)));
  });
  return to;
}

namespace {
/// Where sorted runs start, and after those where the last one ends.
class RunStarts {
public:
  explicit RunStarts(Emitter &emitter)
      : emitter(emitter),
        starts(emitter.allocateOnStack(emitter.getIndexType(), kMostRuns + 1)) {
  }

  Index get(Index run) const {
    return emitter.index(Value(emitter.load(starts, run)));
  }
  void set(Index run, Index start) const {
    emitter.store(Lanes(emitter, start.get(emitter)), starts, run);
  }

private:
  Emitter &emitter;
  Value starts;
};
} // namespace

/// For `count` keys with fewer than kMostRuns descents.
static void findRuns(Sorter &sorter, ReadKeys read, Index count,
                     const RunStarts &starts) {
  constexpr int64_t kSearched = 128;
  Emitter &emitter = sorter.emitter;
  auto addStarts = [&](Span span, Index before) {
    return emitter.loopIndex(
        span.begin, span.begin + span.size, 1, before, [&](Index i, Index run) {
          Lanes key = read(i, 1, std::nullopt);
          starts.set(run, i);
          Condition descends(emitter, key < read(i - 1, 1, std::nullopt));
          return run + select(descends, 1, 0);
        });
  };
  starts.set(0, 0);
  emitter.loopIndex(1, count, kSearched, 1, [&](Index first, Index runs) {
    Span span{first, min(count - first, kSearched)};
    return emitter.chooseIndex(
        toUnsignedIndex(countDescents(sorter, read, span)) == 0,
        [&] { return runs; }, [&] { return addStarts(span, runs); });
  });
}

/// Merges neighbouring runs in rounds, each from one half into the other.
static Index mergeRuns(Sorter &sorter, const Halves &halves, Index offset,
                       const RunStarts &starts, Index runs, Index shares) {
  Emitter &emitter = sorter.emitter;
  int64_t lanes = countLanes(sorter, sorter.shape.positionType);
  auto mergeTwo = [&](Index run, Index apart, Index from, Span own) {
    Index begin = starts.get(run);
    Index middle = starts.get(min(run + apart, runs));
    Index end = starts.get(min(run + 2 * apart, runs));
    Index first = max(own.begin, begin);
    Index size = min(own.begin + own.size, end) - first;
    StateArray a = halves.pairs.from(from + begin);
    StateArray b = halves.pairs.from(from + middle);
    StateArray merged = halves.pairs.from(halves.pitch - from + begin);
    emitter.when(size > 0, [&] {
      emitMerge(
          sorter,
          {middle - begin, [&](Index i, int64_t n) { return a.load(i, n); }},
          {end - middle, [&](Index i, int64_t n) { return b.load(i, n); }},
          {first - begin, size}, {lanes, [&](const State &pairs, Index at) {
                                    merged.store(pairs, at);
                                  }});
    });
  };
  return emitter.loopIndex(
      0, bitWidth(runs - 1), 1, offset, [&](Index round, Index from) {
        forEachShare(sorter, "runs", shares, [&](Index share) {
          Span own = getShare(starts.get(runs), shares, share);
          Index apart = powerOfTwo(round);
          emitter.loop(0, runs, 2 * apart,
                       [&](Index run) { mergeTwo(run, apart, from, own); });
        });
        return halves.pitch - from;
      });
}

/// Takes the cheapest way for pairs like these: none if they are in order,
/// turning them around, merging the runs that they have or that ranks make, or
/// else digits.
static Index sortMany(Sorter &sorter, const Halves &halves, Index from,
                      Index count, Index shares) {
  Emitter &emitter = sorter.emitter;
  int64_t digits = sorter.shape.keyType.getWidth() / kDigitBits;
  StateArray source = halves.pairs.from(from);
  Index to = halves.pitch - from;
  auto read = [&](Index i, int64_t lanes, std::optional<Index>) {
    return getKey(source.load(i, lanes));
  };
  Index descents = emitSharedDescents(sorter, read, count, shares);
  Condition hasRuns = descents < min(getMostMergedRuns(digits),
                                     ceilDiv(count, kMostRanked) * 2);
  Condition isRanked = shares.is(1) && count <= getMostMergedPairs(digits);

  auto reverse = [&] {
    emitter.loop(count, [&](Index i) {
      halves.pairs.store(source.load(count - 1 - i), to + i);
    });
    return to;
  };
  auto merge = [&] {
    RunStarts starts(emitter);
    Index ranked = ceilDiv(count, kMostRanked);
    emitter.when(
        hasRuns || !isRanked, [&] { findRuns(sorter, read, count, starts); },
        [&] {
          emitter.loop(ranked, [&](Index run) {
            Span span = getPiece(count, kMostRanked, run);
            starts.set(run, span.begin);
            sortByRanks(sorter, {halves.pairs.from(span.begin), halves.pitch},
                        from, span.size);
          });
        });
    Index runs = select(hasRuns, descents + 1, ranked);
    starts.set(runs, count);
    return mergeRuns(sorter, halves, select(hasRuns, from, to), starts, runs,
                     shares);
  };
  return emitter.chooseIndex(
      descents == 0, [&] { return from; },
      [&] {
        return emitter.chooseIndex(descents == count - 1, reverse, [&] {
          return emitter.chooseIndex(hasRuns || isRanked, merge, [&] {
            return sortByDigits(sorter, halves, from, count, shares);
          });
        });
      });
}

func::FuncOp red::defineSortFunction(Sorter &sorter, Index mostPairs) {
  Emitter &emitter = sorter.emitter;
  Type index = emitter.getIndexType();
  func::FuncOp function = emitter.createFunction(
      (sorter.core.name + "_pairs").str(),
      {getBytesType(emitter), index, index, index, index, index}, index);
  bool areFew = mostPairs.getConstant() && (mostPairs <= kMostRanked).isTrue();
  emitter.define(function, [&](ValueRange arguments) {
    auto get = [&](size_t number) { return emitter.index(arguments[number]); };
    Halves halves{sorter.viewPairs(arguments[0], get(1)).from(get(2)), get(3)};
    Index offset = emitter.chooseIndex(
        areFew || get(5) <= kMostRanked,
        [&] { return sortByRanks(sorter, halves, get(4), get(5)); },
        [&] { return sortMany(sorter, halves, get(4), get(5), 1); });
    func::ReturnOp::create(emitter, offset.get(emitter));
  });
  return function;
}

Index red::emitSharedSort(Sorter &sorter, const Halves &halves, Index count,
                          Index shares) {
  return sortMany(sorter, halves, 0, count, shares);
}

Index red::emitSharedDescents(Sorter &sorter, ReadKeys read, Index count,
                              Index shares) {
  Emitter &emitter = sorter.emitter;
  if (shares.is(1))
    return toUnsignedIndex(countDescents(sorter, read, {0, count}));
  Value counts =
      emitter.allocateOnStack(sorter.shape.positionType, kMostShares);
  runTasks(emitter, sorter.core.name + "_check", shares, true,
           [&](Index share) {
             emitter.store(
                 countDescents(sorter, read, getShare(count, shares, share)),
                 counts, share);
           });
  return emitter.loopIndex(0, shares, 1, 0, [&](Index share, Index sum) {
    return sum + toUnsignedIndex(emitter.load(counts, share));
  });
}
