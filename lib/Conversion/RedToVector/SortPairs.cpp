#include "SortPairs.h"

#include "Parallel.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/SortMethod.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

/// The counters of a digit, and the ends of its buckets, stay in the L1 cache.
static constexpr int64_t kDigitBits = 8;
static constexpr int64_t kBuckets = 1 << kDigitBits;

Span red::getShare(Index total, Index shares, Index which) {
  Index larger = total % shares;
  return {total / shares * which + min(which, larger),
          total / shares + select(which < larger, 1, 0)};
}

using ForEachShare = function_ref<void(StringRef, function_ref<void(Index)>)>;

/// How many keys of `span` are below the one before them.
static Lanes countDescents(Sorter &sorter, ReadKeys read, Span span) {
  Emitter &emitter = sorter.emitter;
  Type type = sorter.shape.positionType;
  int64_t lanes = sorter.core.op.getCpuSchedule().getVectorBits() /
                  type.getIntOrFloatBitWidth();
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

/// Least significant digit first. A digit that all keys share moves nothing.
static Index sortByDigits(Sorter &sorter, const Halves &halves, Index offset,
                          Index count, Index shares,
                          ForEachShare forEachShare) {
  Emitter &emitter = sorter.emitter;
  Type counterType = sorter.shape.positionType;
  int64_t bits = sorter.shape.keyType.getWidth();
  Value counters = emitter.allocateOnStack(
      counterType, (shares.is(1) ? 1 : kMostShares) * kBuckets);
  auto getCount = [&](int64_t number, int64_t lanes = 1) {
    return Lanes::number(emitter, counterType, lanes, number);
  };

  return emitter.loopIndex(
      0, bits, kDigitBits, offset, [&](Index shift, Index from) {
        StateArray source = halves.pairs.from(from);
        auto getBucket = [&](Lanes key) {
          Lanes ordered = key ^ key.like(APInt::getSignMask(bits));
          Lanes digit = ordered.apply<arith::ShRUIOp>(
              Lanes::index(emitter, key.getType(), 1, shift));
          return sorter.toIndex(
              digit.cast<arith::TruncIOp>(emitter.getIntegerType(kDigitBits)));
        };
        // Hands each pair of a share its bucket's counter, which then counts
        // it.
        auto countEach = [&](Index share,
                             function_ref<void(const State &, Lanes)> use) {
          Span span = getShare(count, shares, share);
          emitter.loop(span.begin, span.begin + span.size, 1, [&](Index i) {
            State pair = source.load(i);
            Index at = share * kBuckets + getBucket(getKey(pair));
            Lanes counter = emitter.load(counters, at);
            use(pair, counter);
            emitter.store(counter + getCount(1), counters, at);
          });
        };
        forEachShare("count", [&](Index share) {
          constexpr int64_t kLanes = 16;
          emitter.loop(0, kBuckets, kLanes, [&](Index bucket) {
            emitter.store(getCount(0, kLanes), counters,
                          share * kBuckets + bucket);
          });
          countEach(share, [](const State &, Lanes) {});
        });

        Index firstBucket = getBucket(getKey(source.load(0)));
        Index alike =
            emitter.loopIndex(0, shares, 1, 0, [&](Index share, Index sum) {
              return sum + sorter.toIndex(emitter.load(
                               counters, share * kBuckets + firstBucket));
            });
        return emitter.chooseIndex(
            alike == count, [&] { return from; },
            [&] {
              emitter.loop(0, kBuckets, 1, {{getCount(0)}},
                           [&](Index bucket, const State &before) {
                             return emitter.loop(
                                 0, shares, 1, before,
                                 [&](Index share, const State &start) {
                                   Lanes size = emitter.load(
                                       counters, share * kBuckets + bucket);
                                   emitter.store(start[0][0], counters,
                                                 share * kBuckets + bucket);
                                   return State{{start[0][0] + size}};
                                 });
                           });
              Index to = halves.pitch - from;
              forEachShare("scatter", [&](Index share) {
                countEach(share, [&](const State &pair, Lanes place) {
                  halves.pairs.store(pair, to + sorter.toIndex(place));
                });
              });
              return to;
            });
      });
}

/// Input that is in order, or strictly in reverse, is common and needs no
/// digits.
static Index sortMany(Sorter &sorter, const Halves &halves, Index from,
                      Index count) {
  Emitter &emitter = sorter.emitter;
  StateArray source = halves.pairs.from(from);
  Index descents = sorter.toIndex(
      countDescents(sorter,
                    [&](Index i, int64_t lanes, std::optional<Index>) {
                      return getKey(source.load(i, lanes));
                    },
                    {0, count}));
  auto reverse = [&] {
    Index to = halves.pitch - from;
    emitter.loop(count, [&](Index i) {
      halves.pairs.store(source.load(count - 1 - i), to + i);
    });
    return to;
  };
  return emitter.chooseIndex(
      descents == 0, [&] { return from; },
      [&] {
        return emitter.chooseIndex(descents == count - 1, reverse, [&] {
          return sortByDigits(
              sorter, halves, from, count, 1,
              [](StringRef, function_ref<void(Index)> body) { body(0); });
        });
      });
}

/// A pair's place is how many come before it, counted for a vector of pairs.
static Index sortByRanks(Sorter &sorter, const Halves &halves, Index from,
                         Index count) {
  Emitter &emitter = sorter.emitter;
  Type type = sorter.shape.keyType;
  int64_t lanes = std::min(sorter.core.op.getCpuSchedule().getVectorBits() /
                               type.getIntOrFloatBitWidth(),
                           kMostRanked);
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
                       to + sorter.toIndex(emitter.load(ranks, i)));
  });
  return to;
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
        [&] { return sortMany(sorter, halves, get(4), get(5)); });
    func::ReturnOp::create(emitter, offset.get(emitter));
  });
  return function;
}

Index red::emitSharedSort(Sorter &sorter, const Halves &halves, Index count,
                          Index shares) {
  return sortByDigits(sorter, halves, 0, count, shares,
                      [&](StringRef role, function_ref<void(Index)> body) {
                        runTasks(sorter.emitter, sorter.core.name + "_" + role,
                                 shares, true, body);
                      });
}

Index red::emitSharedDescents(Sorter &sorter, ReadKeys read, Index count,
                              Index shares) {
  Emitter &emitter = sorter.emitter;
  Value counts =
      emitter.allocateOnStack(sorter.shape.positionType, kMostShares);
  runTasks(emitter, sorter.core.name + "_check", shares, true,
           [&](Index share) {
             emitter.store(
                 countDescents(sorter, read, getShare(count, shares, share)),
                 counts, share);
           });
  return emitter.loopIndex(0, shares, 1, 0, [&](Index share, Index sum) {
    return sum + sorter.toIndex(emitter.load(counts, share));
  });
}
