// Sorts on a GPU. A *team* of threads sorts a *run* of a slice in shared
// memory: each thread sorts a few pairs in its registers, and the threads then
// merge them level by level. Only a slice that is too long for one team needs
// further launches, which merge its runs. If the results are much longer
// than a run, RadixSort.cpp does the work instead.
//
// With a small k, a run may be much longer than a team can hold. It is cut into
// as many *chunks* as the team holds pairs, and the team sorts the best element
// of each. The first k elements are all in the first k of those chunks, which a
// second sort takes. So each element is read once, and a few of them again.

#include "Conversion/Common/MergeSort.h"
#include "Kernels.h"
#include "RadixSort.h"

using namespace mlir;
using namespace mlir::red;

/// It is odd, so that the threads of a warp use different banks.
static constexpr int64_t kPairsPerThread = 9;
static constexpr int64_t kFewestThreads = 128;
static constexpr int64_t kMostThreads = 512;
/// A chunk is made of *pieces* of so many neighbouring elements. Neighbouring
/// threads take neighbouring pieces, so that their loads coalesce.
static constexpr int64_t kPieceLength = 4;
/// With more, few long slices would leave most of the GPU idle.
static constexpr int64_t kMostPieces = 16;
/// Results of up to so many runs take at most two merges of all their pairs,
/// which move less than the passes of a radix sort do.
static constexpr int64_t kMostMergedRuns = 4;

void red::forEachComparator(size_t places,
                            function_ref<void(size_t, size_t)> order) {
  for (size_t span = 1; span < places; span *= 2)
    for (size_t gap = span; gap > 0; gap /= 2)
      for (size_t low = 0; low + gap < places; ++low)
        if (low / (2 * span) == (low + gap) / (2 * span) &&
            low / gap % 2 == (gap == span ? 0 : 1))
          order(low, low + gap);
}

namespace {
/// How the slices of a sort are shared out.
struct SortGrid {
  SortGrid(const SortShape &shape, const GpuTarget &target) {
    int64_t most = std::min(kMostThreads, target.blockThreads);
    while (most * kPairsPerThread * shape.getPairBytes() > target.sharedBytes)
      most /= 2;
    auto getLongestRun = [&](Index team) {
      Index pairs = team * kPairsPerThread;
      Index pieces = min(pairs / (max(shape.k, 1) * kPieceLength), kMostPieces);
      return pairs * max(pieces * kPieceLength, 1);
    };
    team = most;
    for (int64_t smaller = most / 2; smaller > 0; smaller /= 2)
      team = select(getLongestRun(smaller) >= shape.length, smaller, team);
    threads = std::max(team.getConstant().value_or(most),
                       std::min(kFewestThreads, most));
    runLength = getLongestRun(team);
    runs = ceilDiv(shape.length, runLength);
    takesRadixSort = shape.k > most * kPairsPerThread * kMostMergedRuns;
    Index pairs = team * kPairsPerThread;
    pieces =
        select(min(shape.length, runLength) <= pairs, 0,
               ceilDiv(min(shape.length, runLength), pairs * kPieceLength));
  }

  /// The other fields describe the merge sort, which runs if this is false.
  Condition takesRadixSort = false;
  /// The threads of a team: a power of two.
  Index team;
  /// The threads of a block.
  int64_t threads;
  Index runLength;
  /// Of each slice.
  Index runs;
  /// Of each chunk, or 0 if a team holds its whole run.
  Index pieces;
};

using Pairs = SmallVector<State>;

/// The work of one thread.
class TeamSorter {
public:
  TeamSorter(Sorter &sorter, Launcher &launcher, const SortGrid &grid,
             Index block, Index thread)
      : sorter(sorter), emitter(sorter.emitter), shape(sorter.shape),
        grid(grid), inTeam(thread % grid.team),
        held(grid.team * kPairsPerThread),
        padding{{getLargest(shape.keyType), getLargest(shape.positionType)}},
        shared(StateArray::allocate(emitter, padding, [&](Type element) {
                 return launcher.allocateShared(element,
                                                grid.threads * kPairsPerThread);
               }).from((thread - inTeam) * kPairsPerThread)) {
    // Spare teams take part in the barriers, so they repeat the last run.
    Index number = block * (grid.threads / grid.team) + thread / grid.team;
    exists = number < shape.slices * grid.runs;
    runNumber = min(number, shape.slices * grid.runs - 1);
    slice = sorter.locateSlice(runNumber / grid.runs);
    run = getPiece(shape.length, grid.runLength, runNumber % grid.runs);
  }

  /// `runs` takes the sorted runs of slices that have several.
  void emit(const std::optional<StateArray> &runs) {
    emitter.when(grid.pieces != 0, [&] { sort(findBestOfChunks()); });
    State all = emitter.choose(
        grid.pieces != 0, [&] { return joinLists(readBestChunks()); },
        [&] {
          return joinLists(collect([&](Index slot) { return read(slot); }));
        });
    sort(split(all));
    Index places = select(exists, min(run.size, shape.k), 0);
    emitter.loop(inTeam, places, grid.team, [&](Index place) {
      State pair = shared.load(place);
      emitter.when(
          grid.runs == 1,
          [&] { sorter.write(slice, place, getPosition(pair)); },
          [&] {
            runs->store(pair, runNumber * min(grid.runLength, shape.k) + place);
          });
    });
  }

private:
  Lanes getLargest(IntegerType type) {
    return Lanes::constant(
        emitter,
        IntegerAttr::get(type, APInt::getSignedMaxValue(type.getWidth())), 1);
  }

  static Pairs split(const State &all) {
    return llvm::map_to_vector(all,
                               [](const Fields &pair) { return State{pair}; });
  }

  /// A pair for each of this thread's slots among those of its team.
  Pairs collect(function_ref<State(Index slot)> getPair) {
    return llvm::map_to_vector(llvm::seq(kPairsPerThread), [&](int64_t turn) {
      return getPair(turn * grid.team + inTeam);
    });
  }

  /// Ties go to the earlier position, which makes the sort stable.
  Condition precedes(const State &a, const State &b) {
    return {emitter,
            (getKey(a) < getKey(b)) |
                ((getKey(a) == getKey(b)) & (getPosition(a) < getPosition(b)))};
  }

  /// The pair of an element of the run, or beyond its end one that sorts last.
  State read(Index number) {
    Index position = run.begin + min(number, run.size - 1);
    Lanes key =
        sorter.readKeys({advance(slice, shape.along.strides, position)});
    return selectState(number < run.size,
                       {{key, sorter.getPositions(position, 1)}}, padding);
  }

  Index locateInChunk(Index chunk, Index piece, Index element) {
    return (piece * held + chunk) * kPieceLength + element;
  }

  Pairs findBestOfChunks() {
    State start = joinLists(Pairs(kPairsPerThread, padding));
    return split(emitter.loop(
        0, grid.pieces, 1, start, [&](Index piece, const State &before) {
          const Fields *earlier = before.begin();
          return joinLists(collect([&](Index chunk) {
            State best{*earlier++};
            for (int64_t i = 0; i < kPieceLength; ++i) {
              State pair = read(locateInChunk(chunk, piece, i));
              best = selectState(precedes(pair, best), pair, best);
            }
            return best;
          }));
        }));
  }

  /// The elements of the chunks that the first sort has put first.
  Pairs readBestChunks() {
    Index chunkLength = max(grid.pieces, 1) * kPieceLength;
    Pairs pairs = collect([&](Index slot) {
      Index rank = slot / chunkLength;
      Index best = toUnsignedIndex(getPosition(shared.load(rank))) - run.begin;
      Index inChunk = slot % chunkLength;
      return read(
          select(rank < min(shape.k, ceilDiv(run.size, kPieceLength)),
                 locateInChunk(best / kPieceLength % held,
                               inChunk / kPieceLength, inChunk % kPieceLength),
                 run.size));
    });
    gpu::BarrierOp::create(emitter);
    return pairs;
  }

  void publish(const Pairs &own) {
    for (auto [i, pair] : llvm::enumerate(own))
      shared.store(pair, inTeam * kPairsPerThread + static_cast<int64_t>(i));
    gpu::BarrierOp::create(emitter);
  }

  /// Leaves the pairs of the whole team in `shared`, in order.
  void sort(Pairs own) {
    forEachComparator(own.size(), [&](size_t low, size_t high) {
      Condition swaps = precedes(own[high], own[low]);
      State first = selectState(swaps, own[high], own[low]);
      own[high] = selectState(swaps, own[low], own[high]);
      own[low] = first;
    });
    publish(own);
    emitter.loop(bitWidth(grid.team - 1), [&](Index level) {
      Pairs merged = mergeLevel(level);
      gpu::BarrierOp::create(emitter);
      publish(merged);
    });
  }

  /// This thread's pairs of the merge of two sorted lists, of 2^level threads
  /// each. A binary search tells how many of each list come before them.
  Pairs mergeLevel(Index level) {
    Index size = powerOfTwo(level) * kPairsPerThread;
    Index inMerge = inTeam % powerOfTwo(level + 1);
    Index before = inMerge * kPairsPerThread;
    StateArray lists = shared.from((inTeam - inMerge) * kPairsPerThread);
    auto load = [&](Index list, Index number) {
      return lists.load(list + min(max(number, 0), size - 1));
    };
    Index most = min(before, size);
    Index bits = bitWidth(size);
    Index left = emitter.loopIndex(
        0, bits, 1, max(before - size, 0), [&](Index step, Index count) {
          Index more = min(count + powerOfTwo(bits - 1 - step), most);
          State last = load(0, more - 1);
          return select(precedes(load(size, before - more), last), count, more);
        });

    Index right = before - left;
    auto peek = [&](Index list, Index number) {
      return selectState(number < size,
                         lists.load(list + min(number, size - 1)), padding);
    };
    State ofLeft = peek(0, left);
    State ofRight = peek(size, right);
    return llvm::map_to_vector(llvm::seq(kPairsPerThread), [&](int64_t) {
      Condition isRight = precedes(ofRight, ofLeft);
      State taken = selectState(isRight, ofRight, ofLeft);
      left = left + select(isRight, 0, 1);
      right = right + select(isRight, 1, 0);
      State next = peek(select(isRight, size, 0), select(isRight, right, left));
      ofLeft = selectState(isRight, ofLeft, next);
      ofRight = selectState(isRight, next, ofRight);
      return taken;
    });
  }

  Sorter &sorter;
  Emitter &emitter;
  const SortShape &shape;
  const SortGrid &grid;
  Index inTeam;
  /// The pairs that a team holds.
  Index held;
  State padding;
  /// This team's part of the shared memory.
  StateArray shared;
  Condition exists = true;
  Index runNumber;
  Offsets slice;
  Span run;
};
} // namespace

static RadixShape getRadixShape(const SortShape &shape) {
  return {shape.slices, shape.length, shape.keyType, shape.positionType,
          shape.keyType.getWidth()};
}

Index red::countSortBytes(StridedOp op, const Layout &layout) {
  SortShape shape(op, layout);
  SortGrid grid(shape, GpuTarget::of(op));
  return select(
      grid.takesRadixSort,
      countRadixSortBytes(getRadixShape(shape), GpuTarget::of(op)),
      select(grid.runs == 1, 0, countMergeBytes(shape, grid.runLength)));
}

static void launchMergeSort(Sorter &sorter, Launcher &launcher,
                            const SortGrid &grid, Backend &backend) {
  // Made on the host, since a kernel may count bytes in 32 bits.
  std::optional<StateArray> runs;
  if (!grid.runs.is(1))
    runs = viewFirstRuns(sorter, grid.runLength);
  launcher.launch(
      "runs",
      ceilDiv(sorter.shape.slices * grid.runs, grid.threads / grid.team),
      grid.threads, [&](Index block, Index thread) {
        if (launcher.hasNarrowIndices())
          launcher.limitRegisters(kRegistersOf1024Threads);
        TeamSorter(sorter, launcher, grid, block, thread).emit(runs);
      });
  sorter.emitter.when(grid.runs > 1,
                      [&] { emitMerges(sorter, backend, grid.runLength); });
}

static void launchLongSort(Sorter &sorter, Launcher &launcher) {
  const SortShape &shape = sorter.shape;
  auto readKey = [&](Index slice, Index position) {
    return sorter.readKeys(
        {advance(sorter.locateSlice(slice), shape.along.strides, position)});
  };
  auto write = [&](Index slice, Index place, Lanes position) {
    Offsets first = sorter.locateSlice(slice);
    sorter.emitter.when(place < shape.k,
                        [&] { sorter.write(first, place, position); });
  };
  launchRadixSort(sorter.emitter, launcher, getRadixShape(shape),
                  sorter.core.workspace, {readKey, write});
}

void red::launchSort(Emitter &emitter, Launcher &launcher, const Core &core,
                     Backend &backend) {
  Sorter sorter(emitter, core, launcher.getTarget().instructions);
  SortGrid grid(sorter.shape, launcher.getTarget());
  emitter.when(
      grid.takesRadixSort, [&] { launchLongSort(sorter, launcher); },
      [&] { launchMergeSort(sorter, launcher, grid, backend); });
}
