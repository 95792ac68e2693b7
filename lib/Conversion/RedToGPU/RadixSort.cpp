// The radix sort of a GPU. Each *pass* sorts the pairs by one byte of their
// keys, its *digit*, from the lowest byte on. A pass keeps the order of equal
// digits, so ties end up in the order of their positions.
//
// A slice is cut into *tiles*, one for each block. A pass has three launches:
//
//   count     how often each digit occurs in each tile
//   scan      for each digit and tile, how often it occurs in the earlier tiles
//   scatter   sorts each tile in shared memory, and moves its pairs to their
//             places. Pairs with the same digit are neighbours in both.

#include "RadixSort.h"

#include "Kernels.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kDigitBits = 8;
static constexpr int64_t kDigits = 1 << kDigitBits;
/// A tile is sorted by the two *halves* of the digit in turn. For that, each
/// thread has a counter for each value of a half.
static constexpr int64_t kHalfBits = kDigitBits / 2;
static constexpr int64_t kHalves = 1 << kHalfBits;
/// After each 16 counters of 16 bits, 2 are unused. Threads that each walk
/// through 16 of them then use different banks.
static constexpr int64_t kCounterPitch = kHalves + 2;
/// What a block needs in shared memory beside its pairs.
static constexpr int64_t kBytesOfCounters = 12 << 10;
static constexpr int64_t kMostPairsPerThread = 15;
/// A thread of the scan takes this many tiles, or more if a block is too small.
static constexpr int64_t kTilesPerThread = 2;
static constexpr int64_t kAlignment = 8;

namespace {
struct RadixGrid {
  RadixGrid(const RadixShape &shape, const GpuTarget &target)
      : threads(std::min(kDigits, target.blockThreads)),
        passes(ceilDiv(shape.keyBits, kDigitBits)),
        pairs(min(passes - 1, 2) * shape.slices * shape.length) {
    int64_t bytesOfPair =
        (shape.keyType.getWidth() + shape.positionType.getWidth()) / 8;
    int64_t fitting =
        (target.sharedBytes - kBytesOfCounters) / (threads * bytesOfPair);
    // An odd number of pairs puts the threads of a warp on different banks of
    // shared memory.
    pairsPerThread = (std::min(fitting, kMostPairsPerThread) - 1) | 1;
    tiles = ceilDiv(shape.length, threads * pairsPerThread);
    pairBytes = roundUp(pairs * bytesOfPair, kAlignment);
    counts = shape.slices * tiles * kDigits;
  }

  int64_t threads;
  Index passes;
  int64_t pairsPerThread;
  /// The number of tiles in a slice.
  Index tiles;
  /// The workspace has up to two copies of all pairs, between which the passes
  /// take turns. Then come two tables with so many counts each.
  Index pairs;
  Index pairBytes;
  Index counts;
};

/// The sum of a value over the earlier threads of a team, and over all of it.
struct TeamSums {
  Lanes before;
  Lanes all;
};

class RadixSorter {
public:
  RadixSorter(Emitter &emitter, Launcher &launcher, const RadixShape &shape,
              Value workspace, const RadixEnds &ends)
      : emitter(emitter), launcher(launcher), shape(shape),
        workspace(workspace), ends(ends), grid(shape, launcher.getTarget()),
        tileLength(grid.threads * grid.pairsPerThread),
        // Made on the host, since a kernel may count bytes in 32 bits.
        pairs(StateArray::view(
            emitter, createPair(Lanes::number(emitter, shape.keyType, 1, 0), 0),
            grid.pairs, workspace)),
        inEarlierTiles(viewTable(0)), inOtherTiles(viewTable(1)) {}

  void launch() {
    emitter.loop(grid.passes, [&](Index pass) {
      auto launchTiles = [&](StringRef role, auto work) {
        launcher.launch(role, shape.slices * grid.tiles, grid.threads,
                        [&](Index block, Index thread) {
                          (this->*work)({pass, block / grid.tiles,
                                         block % grid.tiles, thread});
                        });
      };
      launchTiles("count", &RadixSorter::count);
      launchScan();
      launchTiles("scatter", &RadixSorter::scatter);
    });
  }

private:
  struct TileThread {
    Index pass;
    Index slice;
    Index tile;
    Index thread;
  };

  State createPair(Lanes key, Index position) const {
    return {{key, Lanes::index(emitter, shape.positionType, 1, position)}};
  }

  Value viewTable(int64_t number) {
    Index shift = grid.pairBytes +
                  grid.counts * (number * shape.positionType.getWidth() / 8);
    Value at = shift.get(emitter);
    return memref::ViewOp::create(
        emitter, MemRefType::get(ShapedType::kDynamic, shape.positionType),
        workspace, at, grid.counts.get(emitter));
  }

  Index locateCount(const TileThread &own, Index digit) const {
    return (own.slice * kDigits + digit) * grid.tiles + own.tile;
  }
  /// Where `pass` puts the pairs of a slice.
  StateArray getPairsAfter(Index pass, Index slice) const {
    return pairs.from((pass % 2 * shape.slices + slice) * shape.length);
  }

  /// So many `bits` of the key of `pair`, from bit `first` on.
  Index getBits(const State &pair, Index first, int64_t bits) const {
    // Keys are signed, and digits are not.
    Lanes key = flipSign(getKey(pair));
    Lanes shifted = key.apply<arith::ShRUIOp>(
        Lanes::index(emitter, shape.keyType, 1, first));
    return toUnsignedIndex(shifted &
                           key.like(APInt::getLowBitsSet(key.getBits(), bits)));
  }

  Span getSpan(const TileThread &own) const {
    return getPiece(shape.length, tileLength, own.tile);
  }
  /// The number, in the tile, of the pair that a thread reads or writes in
  /// device memory in that `turn`.
  Index numberInTurn(const TileThread &own, int64_t turn) const {
    return turn * grid.threads + own.thread;
  }

  /// A pair for each turn. Beyond the end of the slice, they repeat its last
  /// one.
  State read(const TileThread &own) {
    Span span = getSpan(own);
    auto collect = [&](function_ref<State(Index)> readOne) {
      return joinLists(llvm::map_to_vector(
          llvm::seq(grid.pairsPerThread), [&](int64_t turn) {
            return readOne(span.begin +
                           min(numberInTurn(own, turn), span.size - 1));
          }));
    };
    return emitter.choose(
        own.pass == 0,
        [&] {
          return collect([&](Index position) {
            return createPair(ends.readKey(own.slice, position), position);
          });
        },
        [&] {
          StateArray earlier = getPairsAfter(own.pass + 1, own.slice);
          return collect([&](Index place) { return earlier.load(place); });
        });
  }

  void count(const TileThread &own) {
    Lanes zero = Lanes::number(emitter, emitter.getI32Type(), 1, 0);
    Value counts = launcher.allocateShared(zero.getType(), kDigits);
    auto forEachDigit = [&](function_ref<void(Index)> body) {
      for (int64_t first = 0; first < kDigits; first += grid.threads)
        body(first + own.thread);
    };
    forEachDigit([&](Index digit) { emitter.store(zero, counts, digit); });
    State loaded = read(own);
    gpu::BarrierOp::create(emitter);
    for (int64_t turn = 0; turn < grid.pairsPerThread; ++turn)
      emitter.when(numberInTurn(own, turn) < getSpan(own).size, [&] {
        Value digit = getBits({loaded[turn]}, own.pass * kDigitBits, kDigitBits)
                          .get(emitter);
        memref::AtomicRMWOp::create(emitter, arith::AtomicRMWKind::addi,
                                    zero.like(1), counts, digit);
      });
    gpu::BarrierOp::create(emitter);
    // The scan finds the counts in the table that it then fills.
    forEachDigit([&](Index digit) {
      emitter.store(
          emitter.load(counts, digit).cast<arith::ExtUIOp>(shape.positionType),
          inOtherTiles, locateCount(own, digit));
    });
  }

  /// A *team* is a power of two of neighbouring threads. All threads of the
  /// block must get here.
  TeamSums addUpTeams(Lanes value, Index thread, Index team) {
    TeamSums sums{value.like(0), value};
    auto add = [&](Lanes other, Condition isInTeam, Condition isEarlier) {
      other = select(isInTeam, other, value.like(0));
      sums = {sums.before + select(isEarlier, other, value.like(0)),
              sums.all + other};
    };
    for (int64_t mask = 1; mask < kWarpLanes; mask *= 2)
      add(shuffleXor(emitter, {{sums.all}}, mask)[0][0], mask < team,
          thread / mask % 2 == 1);
    if ((team <= kWarpLanes).isTrue())
      return sums;
    Index warp = thread / kWarpLanes;
    Value ofWarps =
        launcher.allocateShared(value.getType(), grid.threads / kWarpLanes);
    emitter.when(thread % kWarpLanes == 0,
                 [&] { emitter.store(sums.all, ofWarps, warp); });
    gpu::BarrierOp::create(emitter);
    for (int64_t other = 0; other < grid.threads / kWarpLanes; ++other)
      add(emitter.load(ofWarps, other),
          other != warp && other * kWarpLanes / team == thread / team,
          other < warp);
    return sums;
  }

  /// A team of threads takes the counts of one digit in all tiles of a slice.
  void launchScan() {
    Index team =
        min(ceilPowerOfTwo(ceilDiv(grid.tiles, kTilesPerThread)), grid.threads);
    launcher.launch(
        "scan", shape.slices * (kDigits / grid.threads) * team, grid.threads,
        [&](Index block, Index thread) {
          Index row =
              (block * (grid.threads / team) + thread / team) * grid.tiles;
          Lanes zero = Lanes::number(emitter, shape.positionType, 1, 0);
          // Neighbouring threads take neighbouring tiles, so their loads and
          // stores coalesce.
          auto walk = [&](function_ref<Lanes(Index, Lanes, Lanes)> add) {
            return emitter.loop(
                0, grid.tiles, team, {{zero}},
                [&](Index first, const State &sum) {
                  Index tile = first + thread % team;
                  State own = emitter.choose(
                      tile < grid.tiles,
                      [&] {
                        return State{{emitter.load(inOtherTiles, row + tile)}};
                      },
                      [&] { return State{{zero}}; });
                  return State{{add(tile, sum[0][0], own[0][0])}};
                })[0][0];
          };
          Lanes ofThread =
              walk([](Index, Lanes sum, Lanes own) { return sum + own; });
          Lanes total = addUpTeams(ofThread, thread, team).all;
          walk([&](Index tile, Lanes earlier, Lanes own) {
            TeamSums sums = addUpTeams(own, thread, team);
            emitter.when(tile < grid.tiles, [&] {
              emitter.store(earlier + sums.before, inEarlierTiles, row + tile);
              emitter.store(total - own, inOtherTiles, row + tile);
            });
            // The next trip overwrites what some warp may still be reading.
            gpu::BarrierOp::create(emitter);
            return earlier + sums.all;
          });
        });
  }

  /// Each thread has as many neighbouring `values`. Gives `use` the number of
  /// each, and the sum of all before it in the block.
  void scanBlock(ArrayRef<Lanes> values, Index thread,
                 function_ref<void(int64_t, Lanes)> use) {
    Lanes total = values.front();
    for (Lanes value : values.drop_front())
      total = total + value;
    Lanes before = addUpTeams(total, thread, grid.threads).before;
    for (auto [number, value] : llvm::enumerate(values)) {
      use(static_cast<int64_t>(number), before);
      before = before + value;
    }
  }

  /// Sorts the pairs in `tile` by the half of a digit that starts at bit
  /// `first`. The `counters` lie by half and then by thread, so the sum of
  /// those before one is where that thread's pairs with that half belong.
  void sortByHalf(const StateArray &tile, Value counters, Index first,
                  Index thread) {
    auto locateCounter = [&](Index half) {
      return half * (grid.threads / kHalves * kCounterPitch) +
             (thread / kHalves * kCounterPitch + thread % kHalves);
    };
    Lanes zero = Lanes::number(emitter, emitter.getI16Type(), 1, 0);
    for (int64_t half = 0; half < kHalves; ++half)
      emitter.store(zero, counters, locateCounter(half));
    // Each pair, its counter, and how many of this thread's have been there.
    SmallVector<std::tuple<State, Index, Lanes>> own;
    for (int64_t i = 0; i < grid.pairsPerThread; ++i) {
      State pair = tile.load(thread * grid.pairsPerThread + i);
      Index counter = locateCounter(getBits(pair, first, kHalfBits));
      Lanes rank = emitter.load(counters, counter);
      emitter.store(rank + rank.like(1), counters, counter);
      own.emplace_back(pair, counter, rank);
    }
    gpu::BarrierOp::create(emitter);
    auto counts = llvm::map_to_vector(llvm::seq(kHalves), [&](int64_t i) {
      return emitter.load(counters, thread * kCounterPitch + i);
    });
    scanBlock(counts, thread, [&](int64_t i, Lanes before) {
      emitter.store(before, counters, thread * kCounterPitch + i);
    });
    gpu::BarrierOp::create(emitter);
    for (const auto &[pair, counter, rank] : own)
      tile.store(pair, toUnsignedIndex(emitter.load(counters, counter) + rank));
    gpu::BarrierOp::create(emitter);
  }

  /// For each digit, how much later its pairs stand in the slice than in the
  /// sorted tile: by the other tiles' pairs with a lower digit, and the earlier
  /// tiles' with the same.
  Value findShifts(const TileThread &own) {
    int64_t perThread = kDigits / grid.threads;
    auto loadCounts = [&](Value table) {
      return llvm::map_to_vector(llvm::seq(perThread), [&](int64_t i) {
        return emitter.load(table,
                            locateCount(own, own.thread * perThread + i));
      });
    };
    SmallVector<Lanes> earlier = loadCounts(inEarlierTiles);
    Value shifts = launcher.allocateShared(shape.positionType, kDigits);
    scanBlock(
        loadCounts(inOtherTiles), own.thread, [&](int64_t i, Lanes lower) {
          emitter.store(lower + earlier[i], shifts, own.thread * perThread + i);
        });
    return shifts;
  }

  void scatter(const TileThread &own) {
    Index size = getSpan(own).size;
    State loaded = read(own);
    Value shifts = findShifts(own);
    StateArray tile =
        StateArray::allocate(emitter, {loaded.front()}, [&](Type element) {
          return launcher.allocateShared(element, tileLength);
        });
    for (int64_t turn = 0; turn < grid.pairsPerThread; ++turn) {
      // With the largest key, spare pairs stay at the end.
      Lanes &key = loaded[turn].front();
      key = select(numberInTurn(own, turn) < size, key,
                   key.like(APInt::getSignedMaxValue(key.getBits())));
      tile.store({loaded[turn]}, numberInTurn(own, turn));
    }
    gpu::BarrierOp::create(emitter);
    Value counters = launcher.allocateShared(emitter.getI16Type(),
                                             grid.threads * kCounterPitch);
    emitter.loop(0, kDigitBits, kHalfBits, [&](Index bit) {
      sortByHalf(tile, counters, own.pass * kDigitBits + bit, own.thread);
    });

    auto moveAll = [&](function_ref<void(Index, const State &)> move) {
      emitter.loop(own.thread, size, grid.threads, [&](Index number) {
        State pair = tile.load(number);
        Lanes shift = emitter.load(
            shifts, getBits(pair, own.pass * kDigitBits, kDigitBits));
        move(number + toUnsignedIndex(shift), pair);
      });
    };
    emitter.when(
        own.pass + 1 == grid.passes,
        [&] {
          moveAll([&](Index place, const State &pair) {
            ends.write(own.slice, place, getPosition(pair));
          });
        },
        [&] {
          StateArray later = getPairsAfter(own.pass, own.slice);
          moveAll([&](Index place, const State &pair) {
            later.store(pair, place);
          });
        });
  }

  Emitter &emitter;
  Launcher &launcher;
  const RadixShape &shape;
  Value workspace;
  const RadixEnds &ends;
  RadixGrid grid;
  int64_t tileLength;
  StateArray pairs;
  /// By slice, digit and tile: how often the digit occurs in the slice's
  /// earlier tiles, and in all its other tiles.
  Value inEarlierTiles;
  Value inOtherTiles;
};
} // namespace

Index red::countRadixSortBytes(const RadixShape &shape,
                               const GpuTarget &target) {
  RadixGrid grid(shape, target);
  return grid.pairBytes + grid.counts * (2 * shape.positionType.getWidth() / 8);
}

void red::launchRadixSort(Emitter &emitter, Launcher &launcher,
                          const RadixShape &shape, Value workspace,
                          const RadixEnds &ends) {
  RadixSorter(emitter, launcher, shape, workspace, ends).launch();
}
