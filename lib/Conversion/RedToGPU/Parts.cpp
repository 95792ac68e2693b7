// Slices that several blocks share. Blocks exchange states only across
// launches: each round merges a slice's parts pairwise, up to 8192 into one.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kThreads = 512;
/// A thread loads this much at once, which fits in its registers.
static constexpr int64_t kBytesPerThread = 128;
static constexpr int64_t kFewestPartsPerThread = 2;
static constexpr int64_t kMostPartsPerThread = 16;

Index red::countWorkspaceStates(const Layout &layout, Index parts) {
  // Rounds take turns between the parts' own place and one after it.
  return select(parts == 1, 0,
                countPoints(layout.kept) *
                    (parts + ceilDiv(parts, kThreads * kFewestPartsPerThread)));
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
        viewWorkspace(reduction, parts).store(state, slice * parts + part);
      });
}

/// Merges the states of each `threads` neighbouring threads into their first.
static State mergeInBlock(const GpuReduction &reduction, const State &own,
                          Index thread, Index threads) {
  Emitter &emitter = reduction.emitter;
  State state = mergeInWarp(reduction, own, threads);
  return emitter.choose(
      threads > kWarpLanes,
      [&] {
        Index lane = thread % kWarpLanes;
        Index warp = thread / kWarpLanes;
        StateArray shared = reduction.allocateShared(kThreads / kWarpLanes);
        emitter.when(lane == 0, [&] { shared.store(state, warp); });
        gpu::BarrierOp::create(emitter);
        // Only a group's first warp gets a result that is used.
        return mergeInWarp(
            reduction, shared.load(min(warp + lane, kThreads / kWarpLanes - 1)),
            threads / kWarpLanes);
      },
      [&] { return state; });
}

void red::launchPartMerges(const GpuReduction &reduction, Index parts) {
  Emitter &emitter = reduction.emitter;
  Index perThread = floorPowerOfTwo(
      std::clamp(kBytesPerThread / reduction.combiners.getStateBytes(),
                 kFewestPartsPerThread, kMostPartsPerThread));
  Index perBlock = perThread * kThreads;
  Index bitsPerRound = bitWidth(perBlock - 1);
  Index slices = countPoints(reduction.layout.kept);
  emitter.loop(ceilDiv(bitWidth(parts - 1), bitsPerRound), [&](Index round) {
    Index count = ceilDiv(parts, powerOfTwo(round * bitsPerRound));
    Index merged = ceilDiv(count, perBlock);
    Index threads = min(ceilPowerOfTwo(ceilDiv(count, perThread)), kThreads);
    Index groups = slices * merged;
    Index source = round % 2 * slices * parts;
    Index target = slices * parts - source;
    reduction.launcher.launch(
        "merge", ceilDiv(groups * threads, kThreads), kThreads,
        [&](Index block, Index thread) {
          StateArray states = viewWorkspace(reduction, parts);
          Index number = block * (kThreads / threads) + thread / threads;
          Index group = min(number, groups - 1);
          Index slice = group / merged;
          Index first =
              group % merged * perBlock + thread % threads * perThread;
          SmallVector<State> own;
          for (int64_t i = 0; !perThread.is(i) && !count.is(i); ++i)
            own.push_back(selectState(
                first + i < count,
                states.load(source + slice * count + min(first + i, count - 1)),
                reduction.getIdentity()));
          State state =
              mergeInBlock(reduction, mergePairwise(reduction.combiners, own),
                           thread, threads);
          emitter.when(thread % threads == 0 && number < groups, [&] {
            emitter.when(
                merged == 1, [&] { reduction.finish(slice, state); },
                [&] { states.store(state, target + group); });
          });
        });
  });
}
