// Long slices, on each of which all threads work together.
//
// For a few results, a slice is read once and never copied. A sample gives two
// keys for each result, its *bracket*, between which its ranks almost surely
// lie. One pass counts the keys up to those two, and collects the few that lie
// between them. Quickselect then runs on those *candidates*. If a bracket
// misses a rank, or has too many candidates, that key is found by bisection,
// with a pass for each of its bits.
//
// For many results, the slice is copied, and the threads share quickselect.

#include "Conversion/Common/WorkspacePlan.h"
#include "CopiedKeys.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "SelectMethods.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// Each bracket looks at each key, so beyond these a copy costs less.
static constexpr int64_t kMostBrackets = 12;
/// A pass takes the keys in *blocks* of so many bytes, which stay in L1.
static constexpr int64_t kBlockBytes = 16 << 10;

namespace {
/// The numbers that a table has for each bracket.
enum BracketField : uint8_t {
  Low,
  High,
  /// Counts of keys.
  BelowLow,
  UpToLow,
  UpToHigh,
  Candidates,
  NumFields
};

struct SharedPlan {
  explicit SharedPlan(const SelectShape &shape)
      : hasBrackets(!shape.isSort && shape.places.extent <= kMostBrackets) {
    // About a quarter of length^(2/3) balances the sample against the
    // candidates.
    Index rootBits = max((bitWidth(shape.length) + 1) / 3, 1);
    sample = powerOfTwo(2 * rootBits - 2);
    // A rank's place in the sample varies by at most half the root of its size.
    // This is over 4.5 times that, so a bracket misses once in 100,000 slices.
    margin = powerOfTwo(rootBits) * 9 / 8 + 2;
    capacity = 3 * margin * ceilDiv(shape.length, sample);
    pitch = roundUp(select(hasBrackets, max(capacity, sample), shape.length),
                    kKeyPadding) +
            kKeyPadding;
    Index arrays = select(hasBrackets, shape.places.extent, 1) * 2;
    keys = workspace.take(arrays * pitch * shape.getKeyBytes());
    // The two ends of each bracket are ranks in the sample.
    ranks = workspace.take((countListedRanks(shape) + 2 * kMostBrackets) *
                           sizeof(int64_t));
  }

  Condition hasBrackets;
  Index sample;
  /// How many places of the sorted sample a bracket reaches to each side.
  Index margin;
  /// The most candidates of one bracket.
  Index capacity;
  /// The room for those or for the copy. Quickselect gets as much again.
  Index pitch;
  WorkspacePlan workspace;
  Span keys;
  Span ranks;
};

class SharedSlice {
public:
  SharedSlice(Selector &selector, Quickselect &quickselect,
              const CpuTarget &target, Index number)
      : selector(selector), quickselect(quickselect), emitter(selector.emitter),
        core(selector.core), shape(selector.shape), plan(shape),
        splitter(emitter, target, shape.keyType),
        lanes(countKeyLanes(selector)),
        blockKeys(kBlockBytes / shape.getKeyBytes()),
        picks(static_cast<int64_t>(shape.picks.size())),
        slice(selector.locateSlice(number)),
        keys(viewPiece(emitter, core, plan.keys, shape.keyType)),
        ranks(viewPiece(emitter, core, plan.ranks, emitter.getI64Type())),
        table(emitter.allocateOnStack(emitter.getI64Type(),
                                      kMostBrackets * NumFields)),
        total(emitter.allocateOnStack(emitter.getI64Type(), 1)) {}

  void emit() {
    emitter.when(
        plan.hasBrackets, [&] { selectInBrackets(); }, [&] { selectInCopy(); });
  }

private:
  /// A block's keys, which a vector of last keys follows.
  struct Block {
    Value keys;
    Span span;
  };

  /// Gives the sum of what `count` gives for each block.
  Index sumOverBlocks(StringRef role,
                      function_ref<Index(const Block &)> count) {
    emitter.storeIndex(0, total, 0);
    runShares(emitter, core.name + "_" + role, ceilDiv(shape.length, blockKeys),
              core.threads, [&](Span own) {
                Value copy = emitter.allocateOnStack(shape.keyType,
                                                     blockKeys + kKeyPadding);
                Index sum = emitter.loopIndex(
                    own.begin, own.begin + own.size, 1, 0,
                    [&](Index number, Index before) {
                      Span span = getPiece(shape.length, blockKeys, number);
                      copyKeys(selector, slice, span, copy, 0);
                      return before + count({copy, span});
                    });
                addAtomically(sum, total, 0);
              });
    return emitter.loadIndex(total, 0);
  }

  /// Gives what was there before.
  Index addAtomically(Index number, Value buffer, Index at) {
    Value added = Lanes::index(emitter, emitter.getI64Type(), 1, number);
    return emitter.toIndex(memref::AtomicRMWOp::create(
        emitter, arith::AtomicRMWKind::addi, added, buffer, at.get(emitter)));
  }

  Index countNumbersOf(const Block &block) {
    return countNumbers(selector, block.keys, {0, block.span.size});
  }

  void selectInCopy() {
    Index numbers = sumOverBlocks("copy", [&](const Block &block) {
      emitter.loop(0, block.span.size, lanes, [&](Index i) {
        emitter.store(emitter.load(block.keys, i, lanes), keys,
                      block.span.begin + i);
      });
      return countNumbersOf(block);
    });
    listRanks(selector, slice, selector.getCounts(numbers, shape.length), ranks,
              0);
    Quickselect::Job job{keys,         0,     plan.pitch,
                         shape.length, ranks, {0, countListedRanks(shape)}};
    quickselect.runShared(job);
    runShares(
        emitter, core.name + "_write", ceilDiv(shape.places.extent, blockKeys),
        core.threads, [&](Span own) {
          Index begin = own.begin * blockKeys;
          Index size = min(own.size * blockKeys, shape.places.extent - begin);
          writePlaces(selector, slice, {begin, size}, numbers, job);
        });
  }

  Index get(Index bracket, BracketField field) {
    return emitter.loadIndex(table, bracket * NumFields + field);
  }
  Index add(Index number, Index bracket, BracketField field) {
    return addAtomically(number, table, bracket * NumFields + field);
  }

  /// The sample has an element of each stretch of the slice. A hash chooses
  /// which, so that no period of the data shows in it.
  void drawSample() {
    runShares(
        emitter, core.name + "_sample", plan.sample, core.threads,
        [&](Span own) {
          emitter.loop(own.begin, own.begin + own.size, 1, [&](Index i) {
            Lanes hash = Lanes::index(emitter, emitter.getI64Type(), 1, i + 1);
            for (int round = 0; round < 2; ++round) {
              hash = hash * hash.like(APInt(64, 0x9E3779B97F4A7C15));
              hash = hash ^ (hash >> 32);
            }
            Span stretch = getEvenStretch(i);
            Index place = stretch.begin + emitter.toIndex(hash) % stretch.size;
            emitter.store(selector.readKey(selector.locatePlace(slice, place)),
                          keys, i);
          });
        });
    emitter.store(selector.getLastKey(lanes), keys, plan.sample);
  }

  /// The longer stretches lie evenly among the others, or the sample would lean
  /// to one end of the slice.
  Span getEvenStretch(Index number) {
    Index begin = toSlice(number);
    return {begin, toSlice(number + 1) - begin};
  }
  /// Scales a number of places of the sample to the slice.
  Index toSlice(Index places) {
    return shape.length / plan.sample * places +
           shape.length % plan.sample * places / plan.sample;
  }

  void chooseBrackets() {
    drawSample();
    Index numbers = toSlice(countNumbers(selector, keys, {0, plan.sample}));
    Index listed = countListedRanks(shape);
    listRanks(selector, slice, selector.getCounts(numbers, shape.length), ranks,
              0);
    // The table first holds the places of the two keys in the sorted sample.
    auto clamp = [&](Index place) {
      return min(max(place, 0), plan.sample - 1);
    };
    emitter.loop(shape.places.extent, [&](Index bracket) {
      Index lowest = shape.length;
      Index highest = 0;
      for (int64_t pick = 0; pick < picks; ++pick) {
        Index rank = emitter.loadIndex(ranks, bracket * picks + pick);
        lowest = min(lowest, rank);
        highest = max(highest, rank);
      }
      for (auto [field, rank, margin] :
           {std::tuple(Low, lowest, 0 - plan.margin),
            {High, highest, plan.margin}}) {
        Index place = margin + emitter.findFirst(0, plan.sample,
                                                 [&, rank = rank](Index i) {
                                                   return toSlice(i + 1) > rank;
                                                 });
        emitter.storeIndex(place, table, bracket * NumFields + field);
        emitter.storeIndex(clamp(place), ranks, listed + 2 * bracket + field);
      }
    });
    quickselect.run({keys,
                     0,
                     plan.pitch,
                     plan.sample,
                     ranks,
                     {listed, 2 * shape.places.extent}});
    emitter.loop(shape.places.extent, [&](Index bracket) {
      unsigned bits = shape.keyType.getWidth();
      for (auto [field, beyond] :
           {std::pair(Low, llvm::minIntN(bits)), {High, llvm::maxIntN(bits)}}) {
        Index place = get(bracket, field);
        Index key = emitter.loadIndex(keys, clamp(place));
        emitter.storeIndex(select(place == clamp(place), key, beyond), table,
                           bracket * NumFields + field);
      }
      for (BracketField field : {BelowLow, UpToLow, UpToHigh, Candidates})
        emitter.storeIndex(0, table, bracket * NumFields + field);
    });
  }

  /// The last keys after a block count as above `Low` and `High`, unless one of
  /// those is the last key too. Then no rank is above it anyway.
  void scan(const Block &block, Index bracket) {
    int64_t width = splitter.lanes;
    Value collected =
        emitter.allocateOnStack(shape.keyType, blockKeys + kKeyPadding);
    Lanes low = Lanes::index(emitter, shape.keyType, width, get(bracket, Low));
    Lanes high =
        Lanes::index(emitter, shape.keyType, width, get(bracket, High));
    ArrayRef<Index> along = core.layout.reduced.back().strides;
    Offsets next =
        selector.locatePlace(slice, block.span.begin + blockKeys).offsets;
    Prefetcher prefetcher(emitter, selector.operands, kBlockBytes);
    Lanes zero = low.like(0);
    State found = emitter.loop(
        0, block.span.size, width,
        {{zero, zero, zero, Lanes(emitter, Index(0).get(emitter))}},
        [&](Index i, const State &before) {
          prefetcher.fetch({advance(next, along, i), along, width});
          Lanes own = emitter.load(block.keys, i, width);
          Lanes isAboveLow = own > low;
          Fields counts;
          for (Lanes holds : {own<low, isAboveLow, own> high})
            counts.push_back(before[0][counts.size()] -
                             holds.cast<arith::ExtSIOp>(shape.keyType));
          KeySplitter::Split split =
              splitter.split(own, ~(isAboveLow & (own < high)));
          Index size = emitter.index(Value(before[0].back()));
          emitter.store(split.keys, collected, size);
          counts.emplace_back(emitter,
                              (size + width - split.count).get(emitter));
          return State{counts};
        });
    Index scanned = roundUp(block.span.size, width);
    add(sumLanes(selector, found[0][0]), bracket, BelowLow);
    add(scanned - sumLanes(selector, found[0][1]), bracket, UpToLow);
    add(scanned - sumLanes(selector, found[0][2]), bracket, UpToHigh);
    Index size = emitter.index(Value(found[0].back()));
    Index at = add(size, bracket, Candidates);
    emitter.loop(min(size, plan.capacity - at), [&](Index i) {
      emitter.store(emitter.load(collected, i), keys,
                    getHome(bracket) + at + i);
    });
  }

  Index getHome(Index bracket) { return 2 * bracket * plan.pitch; }

  Condition isCandidate(Index bracket, Index rank) {
    Index first = get(bracket, UpToLow);
    Index count = get(bracket, Candidates);
    return rank >= first && rank < first + count && count <= plan.capacity;
  }

  void selectAmongCandidates(Index bracket) {
    Index begin = bracket * picks;
    Index end = begin;
    for (int64_t pick = 0; pick < picks; ++pick) {
      Index rank = emitter.loadIndex(ranks, begin + pick);
      emitter.storeIndex(rank - get(bracket, UpToLow), ranks, end);
      end = end + select(isCandidate(bracket, rank), 1, 0);
    }
    Index home = getHome(bracket);
    quickselect.run({keys,
                     home,
                     home + plan.pitch,
                     get(bracket, Candidates),
                     ranks,
                     {begin, end - begin}});
  }

  /// Settles one bit of the key in each pass, from the highest down.
  Index bisect(Index rank) {
    int64_t bits = shape.keyType.getWidth();
    return emitter.loopIndex(
        0, bits, 1, llvm::minIntN(bits), [&](Index step, Index found) {
          Index tried = found + powerOfTwo(bits - 1 - step);
          Index below = sumOverBlocks("bisect", [&](const Block &block) {
            Lanes bar = Lanes::index(emitter, shape.keyType, lanes, tried);
            State counts = emitter.loop(
                0, block.span.size, lanes, {{bar.like(0)}},
                [&](Index i, const State &before) {
                  Lanes isBelow = emitter.load(block.keys, i, lanes) < bar;
                  return State{{before[0][0] -
                                isBelow.cast<arith::ExtSIOp>(shape.keyType)}};
                });
            return sumLanes(selector, counts[0][0]);
          });
          return select(below <= rank, tried, found);
        });
  }

  Index findKey(Index bracket, Index rank) {
    Index upToLow = get(bracket, UpToLow);
    Condition isLow = rank >= get(bracket, BelowLow) && rank < upToLow;
    Condition isHigh = rank >= upToLow + get(bracket, Candidates) &&
                       rank < get(bracket, UpToHigh);
    return emitter.chooseIndex(
        isLow || isHigh,
        [&] { return select(isLow, get(bracket, Low), get(bracket, High)); },
        [&] {
          return emitter.chooseIndex(
              isCandidate(bracket, rank),
              [&] {
                return emitter.loadIndex(keys,
                                         getHome(bracket) + rank - upToLow);
              },
              [&] { return bisect(rank); });
        });
  }

  void selectInBrackets() {
    Index brackets = shape.places.extent;
    chooseBrackets();
    Index numbers = sumOverBlocks("scan", [&](const Block &block) {
      emitter.loop(brackets, [&](Index bracket) { scan(block, bracket); });
      return countNumbersOf(block);
    });
    Selector::Counts counts = selector.getCounts(numbers, shape.length);
    listRanks(selector, slice, counts, ranks, 0);
    runTasks(emitter, core.name + "_candidates", brackets, core.threads > 1,
             [&](Index bracket) { selectAmongCandidates(bracket); });

    // Each key takes the place of its rank, so that bisection is emitted once.
    listRanks(selector, slice, counts, ranks, 0);
    emitter.loop(countListedRanks(shape), [&](Index i) {
      Index key =
          findKey(i / std::max<int64_t>(picks, 1), emitter.loadIndex(ranks, i));
      emitter.storeIndex(key, ranks, i);
    });
    emitter.loop(brackets, [&](Index bracket) {
      auto found = llvm::map_to_vector<4>(llvm::seq(picks), [&](int64_t pick) {
        return emitter.load(ranks, bracket * picks + pick)
            .cast<arith::TruncIOp>(shape.keyType);
      });
      selector.write({advance(slice.offsets, shape.places.strides, bracket)},
                     counts, found);
    });
  }

  Selector &selector;
  Quickselect &quickselect;
  Emitter &emitter;
  const Core &core;
  const SelectShape &shape;
  SharedPlan plan;
  KeySplitter splitter;
  int64_t lanes;
  int64_t blockKeys;
  int64_t picks;
  Selector::Slice slice;
  Value keys;
  Value ranks;
  /// The fields of each bracket.
  Value table;
  /// What `sumOverBlocks` adds to.
  Value total;
};
} // namespace

Index red::countSharedSliceBytes(const SelectShape &shape) {
  return SharedPlan(shape).workspace.getBytes();
}

void red::selectInSharedSlices(Selector &selector, Quickselect &quickselect,
                               const CpuTarget &target) {
  selector.emitter.loop(selector.shape.slices, [&](Index number) {
    SharedSlice(selector, quickselect, target, number).emit();
  });
}
