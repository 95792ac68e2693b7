// Finds a few ranks of long slices, without sorting or moving anything. A
// *task* is one result of one slice, which takes a key for each of the op's
// picks.
//
// Each *pass* finds one more byte of such a key, its *digit*, from the highest
// on. It reads the slice, and counts the digits of the keys that agree with
// what is known so far. The wanted rank then lies among the keys of one digit.
//
// Mostly one block does all passes of a task. If that gives too few blocks,
// each takes a *part* of the slice, and each pass is a launch that adds the
// parts' counts up in the workspace. Integers add in any order, so atomics are
// safe.

#include "Conversion/Common/WorkspacePlan.h"
#include "Kernels.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kDigitBits = 8;
static constexpr int64_t kDigits = 1 << kDigitBits;
/// The digit of a rank is sought in two steps, of so many counts each.
static constexpr int64_t kCountsPerSum = 16;
static constexpr int64_t kSums = kDigits / kCountsPerSum;
static constexpr int64_t kMostThreads = 64;
static constexpr int64_t kLoadsAtOnce = 8;
/// About as many blocks as a large GPU runs at once.
static constexpr int64_t kWantedBlocks = 2048;
static constexpr int64_t kShortestPart = 8192;
/// Each result of a slice reads it once for each pass, and a short slice takes
/// as long as one of kDigits elements. Beyond this many results, sorting is
/// faster. A strided slice wastes most of what it reads, so it may have only
/// one.
static constexpr int64_t kMostResults = 4;

Condition red::suitsRadixSelect(const SelectShape &shape,
                                const Layout &layout) {
  if (shape.isSort || shape.window)
    return false;
  Index results = shape.places.extent;
  Condition isDense = abs(layout.reduced.back().strides.front()) == 1;
  return results <= select(isDense, kMostResults, 1) &&
         shape.length >= results * kDigits && shape.length <= llvm::maxIntN(32);
}

namespace {
struct SelectGrid {
  explicit SelectGrid(const SelectShape &shape)
      : picks(static_cast<int64_t>(shape.picks.size())),
        passes(shape.keyType.getWidth() / kDigitBits),
        counts(picks * kDigits + 1), tasks(shape.slices * shape.places.extent),
        parts(max(min(shape.length / kShortestPart, kWantedBlocks / tasks), 1)),
        totals(select(parts == 1, 0, tasks * passes * counts)) {}

  int64_t picks;
  int64_t passes;
  /// A pass has a count for each pick and digit, and then one of the NaNs.
  int64_t counts;
  Index tasks;
  Index parts;
  /// The counts in the workspace, by task and pass.
  Index totals;
};

/// The work of one thread.
class DigitFinder {
public:
  DigitFinder(Selector &selector, Launcher &launcher, const SelectGrid &grid,
              int64_t threads, Index task, Index thread)
      : selector(selector), emitter(selector.emitter), shape(selector.shape),
        grid(grid), threads(threads), thread(thread),
        slice(selector.locateSlice(task / shape.places.extent)),
        result{advance(slice.offsets, shape.places.strides,
                       task % shape.places.extent)},
        zero(Lanes::number(emitter, emitter.getI32Type(), 1, 0)),
        counts(launcher.allocateShared(zero.getType(), grid.counts)),
        sums(launcher.allocateShared(zero.getType(), grid.picks * kSums)),
        ranks(launcher.allocateShared(zero.getType(), grid.picks + 1)),
        known(launcher.allocateShared(shape.keyType, grid.picks)) {
    forEach(grid.picks, [&](Index pick) {
      emitter.store(selector.getLastKey().like(0), known, pick);
    });
  }

  /// Leaves the counts of these `elements` in shared memory.
  void count(Index pass, Span elements) {
    forEach(grid.counts, [&](Index at) { emitter.store(zero, counts, at); });
    gpu::BarrierOp::create(emitter);
    Fields wanted = loadKnown();
    Index end = elements.begin + elements.size;
    emitter.loop(
        elements.begin + thread, end, kLoadsAtOnce * threads, [&](Index first) {
          auto keys =
              llvm::map_to_vector(llvm::seq(kLoadsAtOnce), [&](int64_t i) {
                return selector.readKey(selector.locatePlace(
                    slice, min(first + i * threads, end - 1)));
              });
          for (int64_t i = 0; i < kLoadsAtOnce; ++i)
            countKey(pass, keys[i], first + i * threads < end, wanted);
        });
    gpu::BarrierOp::create(emitter);
  }

  /// These move the counts of a pass between shared memory and the workspace.
  void addCountsTo(Value totals, Index first) {
    forEach(grid.counts, [&](Index at) {
      Lanes own = emitter.load(counts, at);
      add(Condition(emitter, own != zero), own, totals, first + at);
    });
  }
  void loadCounts(Value totals, Index first) {
    forEach(grid.counts, [&](Index at) {
      emitter.store(emitter.load(totals, first + at), counts, at);
    });
    gpu::BarrierOp::create(emitter);
  }

  /// From the counts of a whole slice, finds the digit of each pick, and its
  /// rank among the keys that have that digit.
  void findDigits(Index pass) {
    forEach(grid.picks * kSums, [&](Index number) {
      Lanes sum = zero;
      // Each thread starts in another bank of shared memory.
      for (int64_t i = 0; i < kCountsPerSum; ++i)
        sum = sum + emitter.load(counts, number * kCountsPerSum +
                                             (number + i) % kCountsPerSum);
      emitter.store(sum, sums, number);
    });
    emitter.when(pass == 0 && thread == threads - 1, [&] { startRanks(); });
    gpu::BarrierOp::create(emitter);
    forEach(grid.picks, [&](Index pick) {
      Lanes rank = emitter.load(ranks, pick);
      Index digit = skipCounts(sums, pick * kSums, rank) * kCountsPerSum;
      digit = digit + skipCounts(counts, pick * kDigits + digit, rank);
      emitter.store(rank, ranks, pick);
      emitter.store((emitter.load(known, pick) << kDigitBits) |
                        Lanes::index(emitter, shape.keyType, 1, digit),
                    known, pick);
    });
    gpu::BarrierOp::create(emitter);
  }

  void writeResult() {
    emitter.when(thread == 0, [&] {
      selector.write(result, getCounts(emitter.load(ranks, grid.picks)),
                     llvm::map_to_vector<4>(loadKnown(), flipSign));
    });
  }

private:
  void forEach(int64_t count, function_ref<void(Index)> body) {
    emitter.loop(thread, count, threads, body);
  }

  void add(Condition condition, Lanes amount, Value array, Index at) {
    emitter.when(condition, [&] {
      memref::AtomicRMWOp::create(emitter, arith::AtomicRMWKind::addi, amount,
                                  array, at.get(emitter));
    });
  }

  Fields loadKnown() {
    return llvm::map_to_vector<4>(llvm::seq(grid.picks), [&](int64_t pick) {
      return emitter.load(known, pick);
    });
  }

  void countKey(Index pass, Lanes key, Condition exists, const Fields &wanted) {
    if (selector.hasNans())
      add(exists && pass == 0 &&
              Condition(emitter, key == selector.getLastKey()),
          zero.like(1), counts, grid.counts - 1);
    // Keys are signed, and digits are not.
    Lanes digits = flipSign(key).apply<arith::ShRUIOp>(Lanes::index(
        emitter, shape.keyType, 1, (grid.passes - 1 - pass) * kDigitBits));
    Index digit = toUnsignedIndex(digits & digits.like(kDigits - 1));
    for (int64_t pick = 0; pick < grid.picks; ++pick)
      add(exists && Condition(emitter, (digits >> kDigitBits) == wanted[pick]),
          zero.like(1), counts, pick * kDigits + digit);
  }

  Selector::Counts getCounts(Lanes nans) {
    return selector.getCounts(shape.length - toUnsignedIndex(nans),
                              shape.length);
  }

  void startRanks() {
    Lanes nans = emitter.load(counts, grid.counts - 1);
    Fields wanted = selector.findRanks(result, getCounts(nans));
    for (int64_t pick = 0; pick < grid.picks; ++pick)
      emitter.store(wanted[pick].cast<arith::TruncIOp>(zero.getType()), ranks,
                    pick);
    emitter.store(nans, ranks, grid.picks);
  }

  /// How many counts from `first` on lie wholly before `rank`, which is reduced
  /// by those.
  Index skipCounts(Value array, Index first, Lanes &rank) {
    static_assert(kSums == kCountsPerSum, "both steps walk as many counts");
    Lanes sum = zero;
    Lanes skipped = zero;
    Lanes number = zero;
    for (int64_t i = 0; i < kCountsPerSum - 1; ++i) {
      sum = sum + emitter.load(array, first + i);
      Lanes isBefore = sum <= rank;
      skipped = select(isBefore, sum, skipped);
      number = select(isBefore, zero.like(static_cast<double>(i + 1)), number);
    }
    rank = rank - skipped;
    return toUnsignedIndex(number);
  }

  Selector &selector;
  Emitter &emitter;
  const SelectShape &shape;
  const SelectGrid &grid;
  int64_t threads;
  Index thread;
  Selector::Slice slice;
  Access result;
  Lanes zero;
  /// Arrays in shared memory. The last of the `ranks` is the count of NaNs, and
  /// `known` has the digits that have been found of each pick.
  Value counts;
  Value sums;
  Value ranks;
  Value known;
};
} // namespace

Index red::countRadixSelectBytes(const SelectShape &shape) {
  return SelectGrid(shape).totals * sizeof(int32_t);
}

void red::launchRadixSelect(Selector &selector, Launcher &launcher) {
  Emitter &emitter = selector.emitter;
  Index length = selector.shape.length;
  SelectGrid grid(selector.shape);
  Condition isCut = grid.parts > 1;
  int64_t threads = std::min(kMostThreads, launcher.getTarget().blockThreads);
  Value totals = viewPiece(emitter, selector.core,
                           {0, countRadixSelectBytes(selector.shape)},
                           emitter.getI32Type());
  launcher.launchForEach("clear", grid.totals,
                         [&](Index at) { emitter.storeIndex(0, totals, at); });
  // A launch finds the digits of all passes before the `next`, and then counts
  // for that one. After the last pass, it writes the results instead.
  emitter.loop(
      select(isCut, 0, grid.passes), grid.passes + 1, 1, [&](Index next) {
        Condition isLast = next == grid.passes;
        Index parts = select(isLast, 1, grid.parts);
        Index partLength = ceilDiv(length, parts);
        launcher.launch(
            "digits", grid.tasks * parts, threads,
            [&](Index block, Index thread) {
              Index task = block / parts;
              Index begin = min(block % parts * partLength, length);
              Span part{begin, min(partLength, length - begin)};
              DigitFinder finder(selector, launcher, grid, threads, task,
                                 thread);
              emitter.loop(min(next + 1, grid.passes), [&](Index pass) {
                Index first = (task * grid.passes + pass) * grid.counts;
                emitter.when(
                    isCut && pass < next,
                    [&] { finder.loadCounts(totals, first); },
                    [&] { finder.count(pass, part); });
                emitter.when(
                    pass < next, [&] { finder.findDigits(pass); },
                    [&] { finder.addCountsTo(totals, first); });
              });
              emitter.when(isLast, [&] { finder.writeResult(); });
            });
      });
}
