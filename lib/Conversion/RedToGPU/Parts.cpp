// Slices that several blocks share. Each block stores the states of its part
// and then counts itself in. The last to do so merges them all, pairwise in the
// order of the parts, so the order of arrival changes no bit.
//
// One block merges only what its threads can load at once. With more parts than
// that they form a tree, each of whose nodes has a counter. The state of a node
// takes the place of that of its first part.
//
// Where blocks cannot pass data to one another, each level of the tree is a
// launch.

#include "Conversion/Common/Buffers.h"
#include "Kernels.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// A thread loads this much at once, which fits in its registers.
static constexpr int64_t kBytesPerThread = 64;
static constexpr int64_t kFewestPartsPerThread = 2;
static constexpr int64_t kMostPartsPerThread = 16;
/// From so many slices on, the states of neighbouring slices lie together.
static constexpr int64_t kManySlices = 256;
static constexpr int64_t kCounterBytes = 4;

/// How many neighbouring parts each thread of a merge takes: a power of two.
static int64_t countPartsPerThread(const GpuReduction &reduction, Index parts) {
  uint64_t most = llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(kBytesPerThread / reduction.combiners.getStateBytes(),
                          kFewestPartsPerThread, kMostPartsPerThread));
  return static_cast<int64_t>(
      std::min(most, llvm::PowerOf2Ceil(std::max<int64_t>(
                         parts.getConstant().value_or(most), 1))));
}

/// Where a state is among the `parts` of all slices. The states that
/// neighbouring threads of a merge load at once lie together. With many slices,
/// so do those that neighbouring lanes of a column kernel store.
static Index locatePart(const GpuReduction &reduction, Index slice, Index part,
                        Index parts) {
  int64_t perThread = countPartsPerThread(reduction, parts);
  Index turn = part % perThread;
  Index rank = turn * (parts / perThread) + min(turn, parts % perThread) +
               part / perThread;
  Index slices = countPoints(reduction.layout.kept);
  return select(slices >= kManySlices, rank * slices + slice,
                slice * parts + rank);
}

/// The counters follow the states. A strip has one for each part, of which the
/// nodes use a few.
static Index locateCounters(const GpuGrid &grid, int64_t stateBytes) {
  return roundUp(grid.slices * grid.parts * stateBytes, kCounterBytes);
}

Index red::countPartBytes(const GpuGrid &grid, int64_t stateBytes) {
  return select(grid.parts == 1, 0,
                locateCounters(grid, stateBytes) +
                    grid.strips * grid.parts * kCounterBytes);
}

static StateArray viewWorkspace(const GpuReduction &reduction, Index parts) {
  return StateArray::view(reduction.emitter, reduction.getIdentity(),
                          countPoints(reduction.layout.kept) * parts,
                          reduction.workspace);
}

void red::storePart(const GpuReduction &reduction, Index slice, Index part,
                    Index parts, const State &state) {
  reduction.emitter.when(
      parts == 1, [&] { reduction.finish(slice, state); },
      [&] {
        if (reduction.sendPart)
          return reduction.sendPart(slice, state);
        viewWorkspace(reduction, parts)
            .store(state, locatePart(reduction, slice, part, parts));
      });
}

State red::mergeInBlock(const GpuReduction &reduction, const State &own,
                        Index thread, Index threads, int64_t warps) {
  Emitter &emitter = reduction.emitter;
  State state = mergeInWarp(reduction, own, threads);
  return reduction.shuffleIf(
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
      state);
}

Value red::takeCounters(Emitter &emitter, IntegerType type, Index spare,
                        Index count) {
  Index words = count * (type.getWidth() / 8 / kCounterBytes);
  Type pointer = LLVM::LLVMPointerType::get(emitter.getContext());
  Value given = LLVM::IntToPtrOp::create(
      emitter, pointer,
      Value(Lanes::index(emitter, emitter.getI64Type(), 1, spare)));
  return createDenseBuffer(emitter, MemRefType::get(ShapedType::kDynamic, type),
                           emitter.callExternal("redGpuTakeCounters", pointer,
                                                {given, words.get(emitter)})[0],
                           count);
}

PartMerger::PartMerger(const GpuReduction &reduction, const GpuGrid &grid,
                       int64_t threads)
    : reduction(reduction), emitter(reduction.emitter), grid(grid),
      threads(threads), perThread(countPartsPerThread(reduction, grid.parts)) {
  if (grid.parts.is(1))
    return;
  team =
      min(floorPowerOfTwo(max(threads / min(grid.stripWidth, grid.slices), 1)),
          ceilPowerOfTwo(ceilDiv(grid.parts, perThread)));
  teams = threads / team;
  bits = bitWidth(team * perThread - 1);
  levels = ceilDiv(bitWidth(grid.parts - 1), bits);
  if (!reduction.launcher.getTarget().hasDeviceFence)
    return;
  counters = takeCounters(
      emitter, emitter.getI32Type(),
      getAddress(emitter, reduction.workspace) +
          locateCounters(grid, reduction.combiners.getStateBytes()),
      select(grid.parts == 1, 0, grid.strips * grid.parts));
}

struct PartMerger::Node {
  Index firstPart;
  /// From the first part of one child to that of the next.
  Index step;
  Index children;
  Condition isRoot;
};

PartMerger::Node PartMerger::locateNode(Index part, Index level) const {
  if (levels.is(1))
    return {0, 1, grid.parts, true};
  Index step = powerOfTwo(level * bits);
  Index span = powerOfTwo((level + 1) * bits);
  Index first = part - part % span;
  return {first, step, ceilDiv(min(grid.parts - first, span), step),
          level + 1 == levels};
}

Condition PartMerger::arrivesLast(Index strip, Index part, Index level,
                                  Index thread) const {
  auto fence = [&] {
    LLVM::FenceOp::create(emitter, LLVM::AtomicOrdering::acq_rel, "device");
  };
  Lanes zero = Lanes::number(emitter, emitter.getI32Type(), 1, 0);
  Value isLast = reduction.launcher.allocateShared(zero.getType(), 1);
  // Through the barriers, the fences of one thread stand for its whole block.
  gpu::BarrierOp::create(emitter);
  emitter.when(thread == 0, [&] {
    Node node = locateNode(part, level);
    emitter.store(zero.like(1), isLast, 0);
    emitter.when(node.children > 1, [&] {
      // No other node's second child starts at this part.
      Index counter = strip * grid.parts + node.firstPart + node.step;
      fence();
      Lanes earlier(emitter, memref::AtomicRMWOp::create(
                                 emitter, arith::AtomicRMWKind::addi,
                                 zero.like(1), counters, counter.get(emitter)));
      Lanes others =
          Lanes::index(emitter, zero.getType(), 1, node.children - 1);
      emitter.when(
          Condition(emitter, earlier == others),
          [&] {
            fence();
            emitter.store(zero, counters, counter);
          },
          [&] { emitter.store(zero, isLast, 0); });
    });
  });
  gpu::BarrierOp::create(emitter);
  return {emitter, emitter.load(isLast, 0) != zero};
}

void PartMerger::merge(Index strip, const Node &node, Index thread) const {
  StateArray states = viewWorkspace(reduction, grid.parts);
  Span slices = getPiece(grid.slices, grid.stripWidth, strip);
  Index inTeam = thread % team;
  bool isOnePass =
      (grid.stripWidth <= teams).isTrue() || (grid.slices <= teams).isTrue();
  emitter.loop(0, isOnePass ? 1 : slices.size, teams, [&](Index first) {
    Index inStrip = first + thread / team;
    // Spare threads take part in the shuffles, so they repeat the last slice.
    Index slice = slices.begin + min(inStrip, slices.size - 1);
    auto locateChild = [&](Index child) {
      return locatePart(reduction, slice, node.firstPart + child * node.step,
                        grid.parts);
    };
    bool isFull = (team * perThread == node.children).isTrue();
    auto own = llvm::map_to_vector(llvm::seq(perThread), [&](int64_t turn) {
      Index child = inTeam * perThread + turn;
      if (isFull)
        return states.load(locateChild(child));
      return emitter.choose(
          child < node.children,
          [&] { return states.load(locateChild(child)); },
          [&] { return reduction.getIdentity(); });
    });
    State state =
        mergeInBlock(reduction, reduction.combiners.mergePairwise(own), thread,
                     team, threads / kWarpLanes);
    emitter.when(inTeam == 0 && inStrip < min(slices.size, first + teams), [&] {
      emitter.when(
          node.isRoot,
          [&] {
            reduction.rescueIfDoubtful(true, {{true, slice, state}},
                                       [&] { reduction.finish(slice, state); });
          },
          [&] { states.store(state, locateChild(0)); });
    });
    // The next pass overwrites what some warp may still be reading.
    if (!isOnePass && !reduction.hasShuffles())
      gpu::BarrierOp::create(emitter);
  });
}

void PartMerger::mergeIfLast(Index strip, Index part, Index thread) const {
  if (!counters)
    return;
  Lanes yes = Lanes::number(emitter, emitter.getI1Type(), 1, 1);
  emitter.loopUntil(
      0, levels, 1, {{yes}},
      [&](const State &wasLast) { return !Condition(emitter, wasLast[0][0]); },
      [&](Index level, const State &) {
        Condition isLast = arrivesLast(strip, part, level, thread);
        emitter.when(isLast,
                     [&] { merge(strip, locateNode(part, level), thread); });
        return State{{Lanes(emitter, isLast.get(emitter))}};
      });
}

void PartMerger::launchLevels() const {
  if (counters || grid.parts.is(1))
    return;
  emitter.loop(levels, [&](Index level) {
    Index span = powerOfTwo((level + 1) * bits);
    Index nodes = ceilDiv(grid.parts, span);
    reduction.launcher.launch(
        "merge", grid.strips * nodes, threads, [&](Index block, Index thread) {
          merge(block / nodes, locateNode(block % nodes * span, level), thread);
        });
  });
}
