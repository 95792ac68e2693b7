// Slices that several blocks share. Blocks exchange states only across
// launches: each round merges a slice's parts pairwise, up to 8192 into one.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

/// The threads of a block that merges.
static constexpr int64_t kFewestThreads = 128;
static constexpr int64_t kMostThreads = 512;
/// A thread loads this much at once, which fits in its registers.
static constexpr int64_t kBytesPerThread = 128;
static constexpr int64_t kFewestPartsPerThread = 2;
static constexpr int64_t kUsualPartsPerThread = 4;
static constexpr int64_t kMostPartsPerThread = 16;
/// From so many slices on, the states of neighbouring slices lie together.
static constexpr int64_t kManySlices = 256;

/// How many neighbouring parts each thread of a merge takes: a power of two.
static int64_t countPartsPerThread(const GpuReduction &reduction) {
  int64_t most = llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(kBytesPerThread / reduction.combiners.getStateBytes(),
                          kFewestPartsPerThread, kMostPartsPerThread));
  std::optional<int64_t> parts = reduction.mostParts.getConstant();
  if (!parts)
    return most;
  // Each part is a serial merge, so a thread takes more only to save a launch.
  auto forOneRound =
      static_cast<int64_t>(llvm::PowerOf2Ceil(*parts)) / kMostThreads;
  return forOneRound > kUsualPartsPerThread && forOneRound <= most
             ? forOneRound
             : std::min(kUsualPartsPerThread, most);
}

/// Where a state is among the `parts` of all slices. The states that
/// neighbouring threads of a merge load at once lie together. With many slices,
/// so do those that neighbouring lanes of a column kernel store.
static Index locatePart(const GpuReduction &reduction, Index slice,
                        Index thread, Index turn, Index parts) {
  int64_t perThread = countPartsPerThread(reduction);
  Index rank =
      turn * (parts / perThread) + min(turn, parts % perThread) + thread;
  Index slices = countPoints(reduction.layout.kept);
  return select(slices >= kManySlices, rank * slices + slice,
                slice * parts + rank);
}

static Index locatePart(const GpuReduction &reduction, Index slice, Index part,
                        Index parts) {
  int64_t perThread = countPartsPerThread(reduction);
  return locatePart(reduction, slice, part / perThread, part % perThread,
                    parts);
}

Index red::countWorkspaceStates(const Layout &layout, Index parts) {
  // Rounds take turns between the parts' own place and one after it.
  return select(
      parts == 1, 0,
      countPoints(layout.kept) *
          (parts + ceilDiv(parts, kMostThreads * kFewestPartsPerThread)));
}

static StateArray viewWorkspace(const GpuReduction &reduction, Index parts) {
  return StateArray::view(reduction.emitter, reduction.getIdentity(),
                          countWorkspaceStates(reduction.layout, parts),
                          reduction.workspace);
}

void red::storePart(const GpuReduction &reduction, Index slice, Index part,
                    Index parts, const State &state) {
  reduction.emitter.when(
      parts == 1, [&] { reduction.finish(slice, state); },
      [&] {
        viewWorkspace(reduction, parts)
            .store(state, locatePart(reduction, slice, part, parts));
      });
}

/// Merges the states of each `threads` neighbouring threads into their first.
static State mergeInBlock(const GpuReduction &reduction, const State &own,
                          Index thread, Index threads, int64_t warps) {
  Emitter &emitter = reduction.emitter;
  State state = mergeInWarp(reduction, own, threads);
  return emitter.choose(
      threads > kWarpLanes,
      [&] {
        Index lane = thread % kWarpLanes;
        Index warp = thread / kWarpLanes;
        StateArray shared = reduction.allocateShared(warps);
        emitter.when(lane == 0, [&] { shared.store(state, warp); });
        gpu::BarrierOp::create(emitter);
        // Only a group's first warp gets a result that is used.
        return mergeInWarp(reduction, shared.load(min(warp + lane, warps - 1)),
                           threads / kWarpLanes);
      },
      [&] { return state; });
}

/// Merges the `count` states of each slice, which start at `source`, into one
/// for each `perBlock` of them. Those are finished, or else start at `target`.
static void launchRound(const GpuReduction &reduction, Index parts, Index count,
                        Index source, Index target) {
  Emitter &emitter = reduction.emitter;
  int64_t perThread = countPartsPerThread(reduction);
  Index merged = ceilDiv(count, perThread * kMostThreads);
  Index threads = min(ceilPowerOfTwo(ceilDiv(count, perThread)), kMostThreads);
  Index groups = countPoints(reduction.layout.kept) * merged;
  bool isEven = (merged * threads * perThread == count).isTrue();
  // Small blocks spread a merge over more multiprocessors.
  int64_t blockSize = std::max<int64_t>(
      threads.getConstant().value_or(kMostThreads), kFewestThreads);
  reduction.launcher.launch(
      "merge", ceilDiv(groups * threads, blockSize), blockSize,
      [&](Index block, Index thread) {
        StateArray states = viewWorkspace(reduction, parts);
        Index number = block * (blockSize / threads) + thread / threads;
        Index group = min(number, groups - 1);
        Index slice = group / merged;
        Index inSlice = group % merged * kMostThreads + thread % threads;
        SmallVector<State> own;
        for (int64_t turn = 0; turn < perThread && !count.is(turn); ++turn) {
          Condition exists = isEven ? true : inSlice * perThread + turn < count;
          Index at = locatePart(reduction, slice, inSlice, turn, count);
          own.push_back(selectState(exists,
                                    states.load(source + select(exists, at, 0)),
                                    reduction.getIdentity()));
        }
        State state =
            mergeInBlock(reduction, mergePairwise(reduction.combiners, own),
                         thread, threads, blockSize / kWarpLanes);
        emitter.when(thread % threads == 0 && number < groups, [&] {
          emitter.when(
              merged == 1, [&] { reduction.finish(slice, state); },
              [&] {
                states.store(state,
                             target + locatePart(reduction, slice,
                                                 group % merged, merged));
              });
        });
      });
}

void red::launchPartMerges(const GpuReduction &reduction, Index parts) {
  Index bitsPerRound =
      bitWidth(countPartsPerThread(reduction) * kMostThreads - 1);
  Index rounds = ceilDiv(bitWidth(parts - 1), bitsPerRound);
  Index firstStates = countPoints(reduction.layout.kept) * parts;
  auto launch = [&](Index round) {
    Index source = round % 2 * firstStates;
    launchRound(reduction, parts,
                ceilDiv(parts, powerOfTwo(round * bitsPerRound)), source,
                firstStates - source);
  };
  // With a kernel of its own, a round needs no division at run time.
  if (std::optional<int64_t> known = rounds.getConstant())
    llvm::for_each(llvm::seq(*known), launch);
  else
    reduction.emitter.loop(rounds, launch);
}
