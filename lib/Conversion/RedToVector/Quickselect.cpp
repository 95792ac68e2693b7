#include "Quickselect.h"

#include "Parallel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

//===----------------------------------------------------------------------===//
// KeySplitter
//===----------------------------------------------------------------------===//

/// AVX2 shuffles so many lanes of 32 bits. A wider key takes two of them.
static constexpr int64_t kWords = 8;
static constexpr StringLiteral kShufflesName = "red.split_shuffles";

/// For each mask of words, their numbers with those in the mask last.
static Value getShuffles(Emitter &emitter) {
  auto type = MemRefType::get(kWords << kWords, emitter.getI8Type());
  if (!emitter.hasSymbol(kShufflesName)) {
    SmallVector<int8_t> table;
    for (int mask = 0; mask < 1 << kWords; ++mask)
      for (int side : {0, 1})
        for (int8_t word = 0; word < kWords; ++word)
          if ((mask >> word & 1) == side)
            table.push_back(word);
    OpBuilder detached(emitter.getContext());
    emitter.addSymbol(memref::GlobalOp::create(
        detached, emitter.getLoc(), kShufflesName,
        emitter.getStringAttr("private"), type,
        DenseElementsAttr::get(
            RankedTensorType::get(type.getShape(), type.getElementType()),
            ArrayRef(table)),
        /*constant=*/true, emitter.getI64IntegerAttr(kWords)));
  }
  return memref::GetGlobalOp::create(emitter, type, kShufflesName);
}

KeySplitter::KeySplitter(Emitter &emitter, const CpuTarget &target,
                         IntegerType keyType)
    : lanes(target.isX86 && target.vectorBits >= kWords * 32
                ? kWords * 32 / keyType.getWidth()
                : 1),
      emitter(emitter) {}

KeySplitter::Split KeySplitter::split(Lanes keys, Lanes goesBack) const {
  if (lanes == 1)
    return {keys, select(Condition(emitter, goesBack), 1, 0)};
  Type word = emitter.getI32Type();
  Lanes signs =
      goesBack.cast<arith::ExtSIOp>(keys.getElementType()).regroup(word);
  Lanes mask(emitter, vector::BitCastOp::create(
                          emitter, VectorType::get(1, emitter.getI8Type()),
                          signs < signs.like(0)));
  mask = Lanes(emitter, vector::ExtractOp::create(emitter, mask, 0))
             .cast<arith::ExtUIOp>(emitter.getI64Type());
  Value shuffles = getShuffles(emitter);
  Lanes order = emitter.load(shuffles, emitter.toIndex(mask) * kWords, kWords)
                    .cast<arith::ExtUIOp>(word);
  auto moved = LLVM::CallIntrinsicOp::create(
      emitter, order.getType(), emitter.getStringAttr("llvm.x86.avx2.permd"),
      ValueRange{keys.regroup(word), order});
  return {Lanes(emitter, moved.getResult(0)).regroup(keys.getElementType()),
          emitter.toIndex(mask.apply<math::CtPopOp>()) / (kWords / lanes)};
}

//===----------------------------------------------------------------------===//
// One step
//===----------------------------------------------------------------------===//

/// A range of up to so many bytes is sorted in registers. A sort needs every
/// key of it, so there a larger one pays.
static constexpr int64_t kSmallRangeBytes = 128;
static constexpr int64_t kSmallSortedBytes = 256;
/// A range of at least so many small ones pays for a pivot from a sample.
static constexpr int64_t kSmallRangesPerSample = 8;
/// A pivot that should leave all wanted ranks on its smaller side lies so many
/// places of the sample beyond them.
static constexpr int64_t kPivotMargin = 2;
/// Each side of a split may be split about so many times for each bit of the
/// first range's length.
static constexpr int64_t kSplitsPerBit = 2;
/// A range has at most 64 bits in its length, and 64 in its keys.
static constexpr int64_t kDeepestStack = (kSplitsPerBit + 1) * 64 + 2;
/// Threads get the ranges of up to so many rounds of splits.
static constexpr int64_t kMostSharedRounds = 8;
static constexpr int64_t kRangesPerThread = 16;

namespace {
struct KeyRange {
  static constexpr int64_t kFields = 8;
  std::array<Index *, kFields> listFields() {
    return {&from, &begin,     &end,     &low,
            &high, &firstRank, &endRank, &splitsLeft};
  }
  static KeyRange load(Emitter &emitter, Value table, Index slot) {
    KeyRange range;
    for (auto [i, field] : llvm::enumerate(range.listFields()))
      *field =
          emitter.loadIndex(table, slot * kFields + static_cast<int64_t>(i));
    return range;
  }
  void store(Emitter &emitter, Value table, Index slot) {
    for (auto [i, field] : llvm::enumerate(listFields()))
      emitter.storeIndex(*field, table,
                         slot * kFields + static_cast<int64_t>(i));
  }
  Index size() const { return end - begin; }

  /// The job's `home` or `spare`. A split moves the keys to the other one.
  Index from;
  /// The ranks of its keys.
  Index begin;
  Index end;
  /// No key lies outside these.
  Index low;
  Index high;
  /// The part of the job's `ranks` that it holds.
  Index firstRank;
  Index endRank;
  Index splitsLeft;
};

class RangeStep {
public:
  RangeStep(Selector &selector, const CpuTarget &target,
            const Quickselect::Job &job, const KeyRange &range)
      : selector(selector), emitter(selector.emitter),
        keyType(selector.shape.keyType), isSort(selector.shape.isSort),
        small((isSort ? kSmallSortedBytes : kSmallRangeBytes) /
              selector.shape.getKeyBytes()),
        lanes(std::min(target.vectorBits / keyType.getWidth(), small)),
        splitter(emitter, target, keyType), job(job), range(range),
        source(range.from + range.begin) {}

  /// Gives 1 if it has handed two ranges to `keep`, and 0 if all is done.
  Index emit(function_ref<void(KeyRange, KeyRange)> keep) {
    Condition isWanted =
        isSort ? range.size() > 0 : range.firstRank < range.endRank;
    Condition isSmall = range.size() <= small;
    Condition isSplit = isWanted && !isSmall && range.low != range.high;
    emitter.when(
        isSplit, [&] { split(keep); },
        [&] {
          emitter.when(isWanted, [&] {
            emitter.when(
                isSmall, [&] { finishSmall(); }, [&] { finishEqual(); });
          });
        });
    return select(isSplit, 1, 0);
  }

private:
  /// A bitonic sort of all lanes. Neighbours in the order meet most often, so
  /// until the end they lie in different registers, and need no shuffle.
  Lanes sortLanes(Lanes keys) const {
    int64_t registers = small / lanes;
    auto toLane = [&](int64_t rank) {
      return rank % registers * lanes + rank / registers;
    };
    auto toRank = [&](int64_t lane) {
      return lane % lanes * registers + lane / lanes;
    };
    auto exchange = [&](int64_t flipped) {
      Lanes others = keys.shuffle(keys, small, [&](int64_t lane) {
        return toLane(toRank(lane) ^ flipped);
      });
      Lanes lower = plainMin(keys, others);
      keys = lower.shuffle(plainMax(keys, others), small, [&](int64_t lane) {
        return toRank(lane) < (toRank(lane) ^ flipped) ? lane : small + lane;
      });
    };
    for (int64_t size = 2; size <= small; size *= 2) {
      exchange(size - 1);
      for (int64_t distance = size / 4; distance > 0; distance /= 2)
        exchange(distance);
    }
    return keys.shuffle(keys, small, toLane);
  }

  void finishSmall() {
    Lanes isOwn = Lanes::tailMask(emitter, keyType, small, range.size());
    Lanes keys = emitter.load(job.keys, source, small);
    keys = sortLanes(select(isOwn, keys, selector.getLastKey(small)));
    vector::MaskedStoreOp::create(
        emitter, job.keys, (job.home + range.begin).get(emitter), isOwn, keys);
  }

  void finishEqual() {
    auto store = [&](Index rank) {
      emitter.storeIndex(range.low, job.keys, job.home + rank);
    };
    if (isSort)
      return emitter.loop(range.begin, range.end, 1, store);
    emitter.loop(range.firstRank, range.endRank, 1,
                 [&](Index i) { store(emitter.loadIndex(job.ranks, i)); });
  }

  /// A key from stretch `number` among `count` of the range. Each stretch has
  /// an irregular fraction of its own, so that no period of the keys shows.
  Lanes sample(int64_t number, int64_t count) const {
    constexpr int64_t kWhole = int64_t{1} << 32;
    int64_t fraction = (number + 1) * (number + 1) * 0x9E3779B9 % kWhole;
    Index stretch = range.size() / count;
    Index within = stretch * fraction / kWhole;
    return emitter.load(job.keys, source + stretch * number + within);
  }

  /// The place in a sorted sample of the pivot that leaves the least to do.
  Index aimPivot() {
    if (isSort)
      return small / 2;
    auto findExtreme = [&](Index start, Index (*choose)(Index, Index)) {
      Index rank = emitter.loopIndex(
          range.firstRank, range.endRank, 1, start, [&](Index i, Index found) {
            return choose(found, emitter.loadIndex(job.ranks, i));
          });
      return (rank - range.begin) * small / range.size();
    };
    Index above = findExtreme(range.begin, max) + kPivotMargin;
    Index below = findExtreme(range.end, min) - kPivotMargin;
    return min(above, max(below, small / 2));
  }

  /// A key from `low` up to `high - 1`, so that both sides get closer bounds.
  Index choosePivot() {
    auto ofThree = [&] {
      Lanes a = sample(0, 3);
      Lanes b = sample(1, 3);
      Lanes upper = plainMin(plainMax(a, b), sample(2, 3));
      return emitter.toIndex(plainMax(plainMin(a, b), upper));
    };
    auto ofMany = [&] {
      auto drawn =
          llvm::map_to_vector(llvm::seq(small), [&](int64_t i) -> Value {
            return sample(i, small);
          });
      Value sorted = emitter.allocateOnStack(keyType, small);
      emitter.store(sortLanes(fromScalars(emitter, drawn)), sorted, 0);
      return emitter.loadIndex(sorted, aimPivot());
    };
    Index found = emitter.chooseIndex(
        range.size() < small * kSmallRangesPerSample, ofThree, ofMany);
    Index middle = range.low + (range.high - range.low) / 2;
    return select(range.splitsLeft > 0, min(found, range.high - 1), middle);
  }

  /// Moves the keys to `target`, those above the pivot last, and gives how many
  /// are not. Each vector is stored whole at both ends of the gap between the
  /// two sides. The odd keys go first, so that the last vector just fills it.
  Index partition(Index pivot, Index target) {
    int64_t width = splitter.lanes;
    Lanes pivots = Lanes::index(emitter, keyType, width, pivot);
    auto take = [&](Index i, std::optional<Index> valid, Index front) {
      Lanes keys = emitter.load(job.keys, source + i, width);
      Lanes isAbove = keys > pivots;
      if (valid)
        isAbove = isAbove & Lanes::tailMask(emitter, keyType, width, *valid);
      KeySplitter::Split split = splitter.split(keys, isAbove);
      emitter.store(split.keys, job.keys, target + front);
      emitter.store(split.keys, job.keys,
                    target + (range.size() - width) + (front - i));
      return front + valid.value_or(width) - split.count;
    };
    Index odd = range.size() % width;
    Index front = width == 1 ? 0 : take(0, odd, 0);
    return emitter.loopIndex(
        odd, range.size(), width, front,
        [&](Index i, Index before) { return take(i, std::nullopt, before); });
  }

  /// Moves the wanted ranks below `middle` first, and gives where they end.
  Index partitionRanks(Index middle) {
    return emitter.loopIndex(range.firstRank, range.endRank, 1, range.firstRank,
                             [&](Index i, Index front) {
                               Index rank = emitter.loadIndex(job.ranks, i);
                               emitter.store(emitter.load(job.ranks, front),
                                             job.ranks, i);
                               emitter.storeIndex(rank, job.ranks, front);
                               return front + select(rank < middle, 1, 0);
                             });
  }

  void split(function_ref<void(KeyRange, KeyRange)> keep) {
    Index pivot = choosePivot();
    KeyRange lower = range;
    lower.from = job.home + job.spare - range.from;
    lower.splitsLeft = range.splitsLeft - 1;
    KeyRange upper = lower;
    lower.end = upper.begin =
        range.begin + partition(pivot, lower.from + range.begin);
    lower.high = pivot;
    upper.low = pivot + 1;
    if (!isSort)
      lower.endRank = upper.firstRank = partitionRanks(lower.end);
    keep(lower, upper);
  }

  Selector &selector;
  Emitter &emitter;
  IntegerType keyType;
  bool isSort;
  /// The keys of a small range, and of a register.
  int64_t small;
  int64_t lanes;
  KeySplitter splitter;
  const Quickselect::Job &job;
  KeyRange range;
  Index source;
};
} // namespace

//===----------------------------------------------------------------------===//
// Quickselect
//===----------------------------------------------------------------------===//

static MemRefType getArrayType(Type element) {
  return MemRefType::get(ShapedType::kDynamic, element);
}

static Value allocateRanges(Emitter &emitter, int64_t count) {
  Type type = emitter.getI64Type();
  return memref::CastOp::create(
      emitter, getArrayType(type),
      emitter.allocateOnStack(type, count * KeyRange::kFields));
}

static KeyRange getWholeRange(const Quickselect::Job &job,
                              IntegerType keyType) {
  return {job.home,
          0,
          job.count,
          llvm::minIntN(keyType.getWidth()),
          llvm::maxIntN(keyType.getWidth()),
          job.wanted.begin,
          job.wanted.begin + job.wanted.size,
          bitWidth(job.count) * kSplitsPerBit};
}

Quickselect::Quickselect(Selector &selector, const CpuTarget &target)
    : selector(selector), emitter(selector.emitter) {
  Type index = emitter.getIndexType();
  Type numbers = getArrayType(emitter.getI64Type());
  stepFunction =
      emitter.createFunction((selector.core.name + "_step").str(),
                             {getArrayType(selector.shape.keyType), numbers,
                              numbers, index, index, index, index},
                             index);
  emitter.define(stepFunction, [&](ValueRange arguments) {
    auto get = [&](size_t number) { return emitter.index(arguments[number]); };
    Job job{arguments[0], get(3), get(4), 0, arguments[1], {}};
    Value table = arguments[2];
    Index isSplit =
        RangeStep(selector, target, job, KeyRange::load(emitter, table, get(5)))
            .emit([&](KeyRange lower, KeyRange upper) {
              upper.store(emitter, table, get(5));
              lower.store(emitter, table, get(6));
            });
    func::ReturnOp::create(emitter, isSplit.get(emitter));
  });
}

Condition Quickselect::step(const Job &job, Value table, Index own,
                            Index other) {
  SmallVector<Value> arguments{job.keys, job.ranks, table};
  for (Index number : {job.home, job.spare, own, other})
    arguments.push_back(number.get(emitter));
  return emitter.index(func::CallOp::create(emitter, stepFunction, arguments)
                           .getResult(0)) != 0;
}

void Quickselect::finish(const Job &job, Value stack) {
  auto wrap = [&](Index top) {
    return State{{Lanes(emitter, top.get(emitter))}};
  };
  auto unwrap = [&](const State &state) {
    return emitter.index(Value(state[0][0]));
  };
  emitter.loopUntil(
      0, llvm::maxIntN(63), 1, wrap(0),
      [&](const State &state) { return unwrap(state) < 0; },
      [&](Index, const State &state) {
        Index top = unwrap(state);
        return wrap(top + select(step(job, stack, top, top + 1), 1, -1));
      });
}

void Quickselect::run(const Job &job) {
  Value stack = allocateRanges(emitter, kDeepestStack);
  getWholeRange(job, selector.shape.keyType).store(emitter, stack, 0);
  finish(job, stack);
}

void Quickselect::runShared(const Job &job) {
  const Core &core = selector.core;
  Value table = allocateRanges(emitter, 1 << kMostSharedRounds);
  getWholeRange(job, selector.shape.keyType).store(emitter, table, 0);
  Index rounds = select(
      core.threads == 1, 0,
      min(bitWidth(core.threads * kRangesPerThread - 1), kMostSharedRounds));
  emitter.loop(rounds, [&](Index round) {
    Index ranges = powerOfTwo(round);
    runTasks(emitter, core.name + "_split", ranges, core.threads > 1,
             [&](Index own) {
               emitter.when(!step(job, table, own, own + ranges), [&] {
                 KeyRange().store(emitter, table, own);
                 KeyRange().store(emitter, table, own + ranges);
               });
             });
  });
  runTasks(emitter, core.name + "_finish", powerOfTwo(rounds), core.threads > 1,
           [&](Index own) {
             Value stack = allocateRanges(emitter, kDeepestStack);
             KeyRange::load(emitter, table, own).store(emitter, stack, 0);
             finish(job, stack);
           });
}
