// Short slices and small windows. Each lane takes a slice, and a bitonic
// network sorts them all at once. What it does is the same for any keys.
//
// The keys of a vector of slices lie on the stack, in a row for each place. A
// *pack* is as many rows as are sorted in registers.

#include "CopiedKeys.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "SelectMethods.h"
#include "Shuffles.h"
#include "SliceLanes.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/SelectMethod.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kPackRows = 8;
using Comparator = std::pair<size_t, size_t>;
/// The smallest network that sorts a pack.
static constexpr Comparator kSortPack[] = {
    {0, 2}, {1, 3}, {4, 6}, {5, 7}, {0, 4}, {1, 5}, {2, 6},
    {3, 7}, {0, 1}, {2, 3}, {4, 5}, {6, 7}, {2, 4}, {3, 5},
    {1, 4}, {3, 6}, {1, 2}, {3, 4}, {5, 6}};
/// This one sorts a pack that is bitonic.
static constexpr Comparator kMergePack[] = {{0, 4}, {1, 5}, {2, 6}, {3, 7},
                                            {0, 2}, {1, 3}, {4, 6}, {5, 7},
                                            {0, 1}, {2, 3}, {4, 5}, {6, 7}};
/// A strip has as many vectors of slices as fit in so many bytes of L1.
static constexpr int64_t kStripBytes = 16 << 10;
/// Columns are read well only in long pieces of each row. For those, a strip
/// grows to so many bytes of L2.
static constexpr int64_t kColumnPieceBytes = 512;
static constexpr int64_t kLargestStripBytes = 128 << 10;

/// Whether the slices are best read along themselves, and then transposed.
static Condition hasRows(const Selector &selector) {
  const Layout &layout = selector.core.layout;
  return !selector.shape.window && layout.reduced.size() == 1 &&
         layout.reduced.back().strides.front() == 1 &&
         selector.shape.length >= countKeyLanes(selector);
}

/// How many slices a strip has.
static Index getStripWidth(const Selector &selector) {
  const SelectShape &shape = selector.shape;
  int64_t lanes = countKeyLanes(selector);
  int64_t rowBytes = lanes * shape.getKeyBytes();
  Index bytes = roundUp(shape.length, kPackRows) * rowBytes;
  Index ofColumns =
      min(kColumnPieceBytes / rowBytes, kLargestStripBytes / bytes);
  return max(max(kStripBytes / bytes, 1),
             select(hasRows(selector), 1, ofColumns)) *
         lanes;
}

namespace {
class NetworkStrip {
public:
  /// The strip has `count` slices from `first` on, along the last group.
  NetworkStrip(Selector &selector, const Selector::Slice &first, Index count)
      : selector(selector), emitter(selector.emitter), shape(selector.shape),
        lanes(countKeyLanes(selector)), across(shape.batch.size() - 1),
        first(first), count(count), rows(roundUp(shape.length, kPackRows)),
        prefetcher(emitter, selector.operands, kCacheLineBytes) {
    int64_t ofLongest = getLongestNetwork(shape) * lanes;
    keys = emitter.allocateOnStack(
        shape.keyType,
        std::max(kLargestStripBytes / shape.getKeyBytes(), ofLongest));
  }

  void emit() {
    emitter.when(
        hasRows(selector), [&] { copyByTransposing(); },
        [&] { copyByPlaces(); });
    emitter.loop(0, count, lanes, [&](Index left) {
      emitter.loop(shape.length, rows, 1, [&](Index row) {
        emitter.store(selector.getLastKey(lanes), keys, locate(left, row));
      });
      Lanes numbers =
          Lanes::index(emitter, shape.keyType, lanes, rows) - sort(left);
      getLanes(left).write(keys, locate(left, 0), numbers);
    });
  }

private:
  /// Where `row` is for the vector whose first slice is number `left`.
  Index locate(Index left, Index row) const {
    return left * rows + row * lanes;
  }
  /// Slices beyond the strip stand for its last.
  Selector::Slice getSlice(Index number) const {
    return selector.move(first, across, min(number, count - 1));
  }

  SliceLanes getLanes(Index left) const {
    return {selector, selector.move(first, across, left), across, 1,
            min(count - left, lanes)};
  }

  void copyByTransposing() {
    ArrayRef<Index> along = selector.core.layout.reduced.back().strides;
    emitter.loop(0, count, lanes, [&](Index left) {
      auto slices = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
        return getSlice(left + lane).offsets;
      });
      emitter.loop(0, shape.length, lanes, [&](Index wanted) {
        // The last square overlaps the one before it.
        Index row = min(wanted, shape.length - lanes);
        auto square = llvm::map_to_vector(slices, [&](const Offsets &slice) {
          Access access{advance(slice, along, row), along, lanes};
          access.testsStrides = true;
          prefetcher.fetch(
              {advance(access.offsets, shape.batch.back().strides, count),
               along, lanes});
          return selector.readKeys(access);
        });
        for (Lanes own : transposeSquare(square))
          emitter.store(own, keys, locate(left, std::exchange(row, row + 1)));
      });
    });
  }

  void copyByPlaces() {
    emitter.loop(shape.length, [&](Index row) {
      emitter.loop(0, count, lanes, [&](Index left) {
        prefetcher.fetch(getLanes(left + count).locateRow(row));
        emitter.store(getLanes(left).readRow(row), keys, locate(left, row));
      });
    });
  }

  /// Gives the rows as they were before.
  SmallVector<Lanes> runOnPack(Index left, Index pack,
                               ArrayRef<Comparator> network) {
    Index start = locate(left, pack * kPackRows);
    auto loaded = llvm::map_to_vector(llvm::seq(kPackRows), [&](int64_t row) {
      return emitter.load(keys, start + row * lanes, lanes);
    });
    SmallVector<Lanes> held(loaded);
    for (auto [a, b] : network) {
      Lanes lower = plainMin(held[a], held[b]);
      held[b] = plainMax(held[a], held[b]);
      held[a] = lower;
    }
    for (int64_t row = 0; row < kPackRows; ++row)
      emitter.store(held[row], keys, start + row * lanes);
    return loaded;
  }

  /// Compares each pack with the one `distance` before it, in each stretch of
  /// twice that many. If it `mirrors`, the first half of a stretch is read from
  /// its end. Packs beyond the last would hold last keys, and so never move.
  void comparePacks(Index left, Index distance, bool mirrors) {
    Index packs = rows / kPackRows;
    emitter.loop(distance, packs, 2 * distance, [&](Index middle) {
      emitter.loop(min(distance, packs - middle), [&](Index i) {
        Index upper = locate(left, (middle + i) * kPackRows);
        Index lower =
            locate(left, (mirrors ? middle - 1 - i : middle - distance + i) *
                             kPackRows);
        for (int64_t row = 0; row < kPackRows; ++row) {
          Index low = lower + (mirrors ? kPackRows - 1 - row : row) * lanes;
          Index high = upper + row * lanes;
          Lanes a = emitter.load(keys, low, lanes);
          Lanes b = emitter.load(keys, high, lanes);
          emitter.store(plainMin(a, b), keys, low);
          emitter.store(plainMax(a, b), keys, high);
        }
      });
    });
  }

  /// Gives how many last keys each lane has.
  Lanes sort(Index left) {
    Index packs = rows / kPackRows;
    Lanes last = selector.getLastKey(lanes);
    State lastKeys = emitter.loop(
        0, packs, 1, {{last.like(0)}}, [&](Index pack, const State &before) {
          Lanes counted = before[0][0];
          for (Lanes row : runOnPack(left, pack, kSortPack))
            counted =
                counted - (row == last).cast<arith::ExtSIOp>(shape.keyType);
          return State{{counted}};
        });
    emitter.loop(bitWidth(packs - 1), [&](Index level) {
      comparePacks(left, powerOfTwo(level), /*mirrors=*/true);
      emitter.loop(level, [&](Index step) {
        comparePacks(left, powerOfTwo(level - 1 - step), /*mirrors=*/false);
      });
      emitter.loop(packs,
                   [&](Index pack) { runOnPack(left, pack, kMergePack); });
    });
    return lastKeys[0][0];
  }

  Selector &selector;
  Emitter &emitter;
  const SelectShape &shape;
  int64_t lanes;
  size_t across;
  const Selector::Slice &first;
  Index count;
  /// The places of a slice, rounded up to whole packs.
  Index rows;
  Prefetcher prefetcher;
  Value keys;
};
} // namespace

void red::selectByNetwork(Selector &selector) {
  Emitter &emitter = selector.emitter;
  const SelectShape &shape = selector.shape;
  size_t across = shape.batch.size() - 1;
  Index extent = shape.batch.back().extent;
  Index width = getStripWidth(selector);
  Index perLine = ceilDiv(extent, width);
  runShares(
      emitter, selector.core.name + "_network", shape.slices / extent * perLine,
      selector.core.threads, [&](Span strips) {
        emitter.loop(
            strips.begin, strips.begin + strips.size, 1, [&](Index strip) {
              Span own = getPiece(extent, width,
                                  across == 0 ? strip : strip % perLine);
              Selector::Slice line =
                  selector.locateSlice(strip / perLine, across);
              Selector::Slice first = selector.move(line, across, own.begin);
              NetworkStrip(selector, first, own.size).emit();
            });
      });
}
