// Windows of a middling length that slide by one. Each lane keeps the keys of
// its window in order. A step takes one key out and puts one in, in a single
// pass over the rows that is the same for any keys.
//
// The lanes take neighbouring lines of windows. If there are too few of those,
// they take stretches of one line.

#include "CopiedKeys.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "SelectMethods.h"
#include "SliceLanes.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kUnrolledRows = 4;
/// A lane first has to fill its window, so it then slides by up to so many
/// windows' lengths. Short windows slide further, which spares the setup.
static constexpr int64_t kWindowsPerStretch = 16;
static constexpr int64_t kShortestStretch = 1000;
static constexpr int64_t kPlacesAhead = 16;

/// Replaces `leaving` by `entering` in so many sorted `rows`. A row of last
/// keys follows them.
static void replaceKeys(Emitter &emitter, Value sorted, int64_t rows,
                        Lanes leaving, Lanes entering) {
  int64_t lanes = leaving.size();
  Lanes least = leaving.like(APInt::getSignedMinValue(leaving.getBits()));
  emitter.loop(0, rows, kUnrolledRows,
               {{least, emitter.load(sorted, 0, lanes)}},
               [&](Index first, const State &before) {
                 // `below` is what the row before holds once a key has left.
                 Lanes below = before[0][0];
                 Lanes own = before[0][1];
                 for (int64_t i = 0; i < kUnrolledRows; ++i) {
                   Index at = (first + i) * lanes;
                   Lanes next = emitter.load(sorted, at + lanes, lanes);
                   Lanes staying = select(own < leaving, own, next);
                   emitter.store(plainMax(below, plainMin(staying, entering)),
                                 sorted, at);
                   below = staying;
                   own = next;
                 }
                 return State{{below, own}};
               });
}

/// Gives the results of so many `steps`. `getLanes` has the windows of each.
static void slide(Selector &selector, Index steps,
                  function_ref<SliceLanes(Index)> getLanes) {
  Emitter &emitter = selector.emitter;
  int64_t lanes = countKeyLanes(selector);
  int64_t length = selector.shape.window.countPlaces();
  int64_t rows = llvm::alignTo(length, kUnrolledRows);
  Lanes last = selector.getLastKey(lanes);
  auto allocate = [&](int64_t count) {
    Value keys = emitter.allocateOnStack(last.getElementType(), count * lanes);
    emitter.loop(count,
                 [&](Index row) { emitter.store(last, keys, row * lanes); });
    return keys;
  };
  Value sorted = allocate(rows + 1);
  // The same keys in the order in which they came.
  Value ring = allocate(length);
  Prefetcher prefetcher(emitter, selector.operands, kCacheLineBytes);
  auto countLast = [&](Lanes keys) {
    return (keys == last).cast<arith::ExtUIOp>(last.getElementType());
  };

  emitter.loop(0, steps + (length - 1), 1, {{last.like(0)}},
               [&](Index turn, const State &before) {
                 Index step = max(turn - (length - 1), 0);
                 SliceLanes windows = getLanes(step);
                 prefetcher.fetch(
                     windows.locateRow(turn - step + kPlacesAhead));
                 Lanes entering = windows.readRow(turn - step);
                 Index slot = turn % length * lanes;
                 Lanes leaving = emitter.load(ring, slot, lanes);
                 emitter.store(entering, ring, slot);
                 replaceKeys(emitter, sorted, rows, leaving, entering);
                 Lanes numbers = before[0][0] + countLast(leaving);
                 numbers = numbers - countLast(entering);
                 emitter.when(turn >= length - 1,
                              [&] { windows.write(sorted, 0, numbers); });
                 return State{{numbers}};
               });
}

void red::selectBySliding(Selector &selector) {
  Emitter &emitter = selector.emitter;
  const SelectShape &shape = selector.shape;
  int64_t lanes = countKeyLanes(selector);
  size_t along = selector.getGroupOfWindows(0);
  Index windows = shape.batch[along].extent;
  Index longest = max(shape.length * kWindowsPerStretch, kShortestStretch);
  auto runEach = [&](StringRef role, Index count,
                     function_ref<void(Index)> body) {
    runShares(emitter, selector.core.name + "_" + role, count,
              selector.core.threads, [&](Span own) {
                emitter.loop(own.begin, own.begin + own.size, 1, body);
              });
  };

  auto slideStretches = [&] {
    Index pieces = ceilDiv(windows, longest * lanes);
    runEach("stretches", shape.slices / windows * pieces, [&](Index number) {
      Span own = getShare(windows, pieces, number % pieces);
      Selector::Slice first = selector.move(
          selector.locateSlice(number / pieces, {along}), along, own.begin);
      // An odd distance keeps the lanes' elements in different sets of a cache.
      Index stretch = min(ceilDiv(own.size, lanes) / 2 * 2 + 1, own.size);
      Index whole = own.size / stretch;
      Index rest = own.size % stretch;
      slide(selector, stretch, [&](Index step) {
        return SliceLanes(selector, selector.move(first, along, step), along,
                          stretch, whole + select(step < rest, 1, 0));
      });
    });
  };
  if (shape.batch.size() == 1)
    return slideStretches();

  size_t across =
      shape.batch.size() - (along + 1 == shape.batch.size() ? 2 : 1);
  Index lines = shape.batch[across].extent;
  auto slideLines = [&] {
    Index pieces = ceilDiv(windows, longest);
    Index vectors = ceilDiv(lines, lanes);
    runEach("lines", shape.slices / windows / lines * pieces * vectors,
            [&](Index number) {
              Span ofLines = getPiece(lines, lanes, number % vectors);
              Span own = getShare(windows, pieces, number / vectors % pieces);
              Selector::Slice first = selector.locateSlice(
                  number / vectors / pieces, {along, across});
              first = selector.move(selector.move(first, across, ofLines.begin),
                                    along, own.begin);
              slide(selector, own.size, [&](Index step) {
                return SliceLanes(selector, selector.move(first, along, step),
                                  across, 1, ofLines.size);
              });
            });
  };
  // A last vector of lines may be mostly empty, but stretches have more windows
  // to fill.
  Index costOfLines = ceilDiv(lines, lanes) * (windows + shape.length);
  Index costOfStretches = lines * (ceilDiv(windows, lanes) + shape.length);
  emitter.when(costOfLines <= costOfStretches, slideLines, slideStretches);
}
