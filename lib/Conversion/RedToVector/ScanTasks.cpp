// Scans on the threads of a CPU. Mostly a task scans whole strips.
//
// Where threads share a strip, they work through its parts in *rounds*. In
// each, a task finds the states of the leaves of one part. Between rounds, one
// thread makes carries of those. In the next round the task scans its part,
// which is still in its cache. So memory is read once, and no task waits for
// another, which a host's pool of threads might not allow.

#include "Parallel.h"
#include "RangeFlags.h"
#include "ScanStrips.h"
#include "Streaming.h"
#include "Tasks.h"

using namespace mlir;
using namespace mlir::red;

/// The masked loads of AVX2 make a scan of short rows take up to twice as long
/// as loads that read on into the next row. So only mask registers are used.
static unsigned chooseMaskedLoadBits(const CpuTarget &target) {
  return target.maskedLoadBits == 8 ? 8 : std::numeric_limits<unsigned>::max();
}

namespace {
/// The workspace of shared strips. It has the states of the leaves of each
/// task, then the carry before the part of each task, and last the carry after
/// all of those.
struct RoundMemory {
  RoundMemory(const ScanGrid &grid, Index threads)
      : pitch(roundUp(grid.width, kScannedColumns) + kScannedColumns),
        perPart(grid.partLength / kScanLeaf * pitch),
        size(threads * perPart + (threads + 1) * pitch) {}

  /// The room for the slots of a strip, and for the states of a part.
  Index pitch;
  Index perPart;
  Index size;
};

class ScanEmitter {
public:
  ScanEmitter(Emitter &emitter, const Core &core, const CpuTarget &target,
              const ScanGrid &grid, const RangeFlags &flags, RangeMode range)
      : emitter(emitter), core(core), grid(grid), flags(flags),
        scanner(emitter, core, target.instructions, range,
                chooseMaskedLoadBits(target)),
        strips(scanner, core, grid), memory(grid, core.threads),
        allParts(grid.strips * grid.parts) {}

  void emit() {
    Index threads = core.threads;
    Index rounds = select(grid.isShared, ceilDiv(allParts, threads) + 1, 1);
    Index tasks = select(grid.isShared, threads,
                         ceilDiv(grid.strips, grid.stripsPerTask));
    emitter.loop(rounds, [&](Index round) {
      runTasks(emitter, core.name + "_task", tasks, threads > 1,
               [&](Index task) { runTask(round, task); });
      emitter.when(grid.isShared, [&] {
        emitter.loop(min(threads, allParts - round * threads), [&](Index task) {
          carryOn(round * threads + task, task);
        });
        flags.share();
      });
    });
  }

private:
  StateArray viewTotals(Index task) const {
    return viewWorkspace(scanner.getEmptyState(), 0)
        .from(task * memory.perPart);
  }
  StateArray viewCarries(Index task) const {
    return viewWorkspace(scanner.getEmptyCarry(), core.threads * memory.perPart)
        .from(task * memory.pitch);
  }
  /// Totals and carries lie in the same arrays, one for each field. That works
  /// because the fields of a carry begin with those of a state.
  StateArray viewWorkspace(const State &model, Index first) const {
    return StateArray::view(emitter, model, memory.size, core.workspace)
        .from(first);
  }

  /// Parts are numbered strip by strip.
  ScanPart locatePart(Index number) const {
    Index strip = number / grid.parts;
    Span own = grid.getColumns(strip % grid.stripsAcross);
    Index slice = grid.width.is(1)
                      ? strip
                      : strip / grid.stripsAcross * grid.columns + own.begin;
    Index begin = number % grid.parts * grid.partLength;
    return {scanner.locateSlice(slice),
            own.size,
            {begin, min(grid.partLength, scanner.length - begin)}};
  }

  /// Whether each of the next rows, up to a packet's worth, starts in every
  /// output where the one before has ended.
  Condition adjoinsNextRows(Index left) const {
    const Group &across = core.layout.kept.back();
    Index length = core.layout.reduced.back().extent;
    Condition adjoins = !scanner.isReverse && core.layout.kept.size() == 1 &&
                        grid.width == 1 && left * length >= kScanPacket;
    for (Index stride :
         ArrayRef(across.strides).take_back(core.op.getOutputs().size()))
      adjoins = adjoins && stride == length;
    return adjoins;
  }

  /// Whether part `number` exists, and a later part needs its states.
  Condition isCarriedOn(Index number) const {
    return number < allParts && (number + 1) % grid.parts != 0;
  }

  void runTask(Index round, Index task) {
    flags.clear();
    Index next = round * core.threads + task;
    Index due = next - core.threads;
    Span own = getPiece(grid.strips, grid.stripsPerTask, task);
    Index first = select(grid.isShared, due, own.begin);
    Index count = select(grid.isShared,
                         select(due >= 0 && due < allParts, 1, 0), own.size);
    emitter.loop(count, [&](Index i) {
      ScanPart part = locatePart(first + i);
      part.hasNextRows = adjoinsNextRows(count - 1 - i);
      strips.scan(part, [&] { return viewCarries(task); });
    });
    emitter.when(grid.isShared && isCarriedOn(next), [&] {
      strips.addUp(locatePart(next), viewTotals(task), memory.pitch);
    });
    finishStreaming(emitter, strips.isStreamed);
    flags.share();
  }

  /// Gives `task` the carry before part `number`, and extends it by that part.
  void carryOn(Index number, Index task) const {
    ScanPart part = locatePart(number);
    StateArray totals = viewTotals(task);
    StateArray running = viewCarries(core.threads);
    Index leaves = select(isCarriedOn(number), grid.partLength / kScanLeaf, 0);
    emitter.loop(strips.countSlots(part.width), [&](Index slot) {
      State before = running.load(slot);
      viewCarries(task).store(before, slot);
      running.store(emitter.loop(0, leaves, 1, before,
                                 [&](Index leaf, const State &carry) {
                                   return scanner.followCarry(
                                       part.elements.begin + leaf != 0,
                                       [&] { return carry; },
                                       totals.load(leaf * memory.pitch + slot));
                                 }),
                    slot);
    });
  }

  Emitter &emitter;
  const Core &core;
  const ScanGrid &grid;
  const RangeFlags &flags;
  Scanner scanner;
  StripScanner strips;
  RoundMemory memory;
  Index allParts;
};
} // namespace

Index red::countScanBytes(StridedOp op, const Layout &layout,
                          const CpuTarget &target, Index threads) {
  ScanGrid grid(op, layout, target, threads);
  return select(grid.isShared,
                RoundMemory(grid, threads).size *
                    ScanCombiner(op, target.instructions).getCarryBytes(),
                0);
}

void red::emitScanTasks(Emitter &emitter, const Core &core,
                        const CpuTarget &target) {
  ScanGrid grid(core.op, core.layout, target, core.threads);
  ScanCombiner combiner(core.op, target.instructions);
  // Plain products are faster, and right unless one leaves the range. So they
  // run first, and the CPU's flags tell whether the scan must be run again.
  Condition needsRange = true;
  if (combiner.minds({}).isTrue() && target.instructions.rangeFlags) {
    RangeFlags flags(emitter, target, /*areNeeded=*/true,
                     combiner.minds({false, false, /*invalid=*/true}).isTrue());
    flags.clear();
    ScanEmitter(emitter, core, target, grid, flags, RangeMode::Plain).emit();
    needsRange = combiner.minds(flags.readShared());
  }
  emitter.when(needsRange, [&] {
    RangeFlags unused(emitter, target, /*areNeeded=*/false,
                      /*mindsInvalid=*/false);
    ScanEmitter(emitter, core, target, grid, unused, RangeMode::Unbounded)
        .emit();
  });
}
