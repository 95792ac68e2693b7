// Groups on the threads of a CPU.
//
//   keys      wide input                          narrow input
//   offsets   vectors across the columns          vectors along each segment
//   labels    RowTables.h; but for one block,     GroupTables.h
//             a sort and then as for offsets
//
// Plain arithmetic is faster than unbounded, and right unless it leaves the
// range. So it runs first, and the CPU's flags tell whether the call must be
// run again.

#include "Conversion/Common/SegmentReducer.h"
#include "GroupTables.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "RangeFlags.h"
#include "RowTables.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// A part is long enough that its state costs next to nothing.
static constexpr int64_t kLeavesPerPart = 16;
static constexpr int64_t kFewestLabelsPerChunk = 16384;
static constexpr int64_t kFewestDigitBits = 8;

namespace {
class CpuWorkers final : public Workers {
public:
  CpuWorkers(Emitter &emitter, const Core &core, const RangeFlags &flags)
      : emitter(emitter), core(core), flags(flags) {}

  void forEach(StringRef role, Index count, Index perTask,
               function_ref<void(Index)> body) override {
    runTasks(emitter, core.name + "_" + role, ceilDiv(count, perTask),
             core.threads > 1, [&](Index task) {
               Span own = getPiece(count, perTask, task);
               flags.clear();
               emitter.loop(own.begin, own.begin + own.size, 1, body);
               flags.share();
             });
  }

  void prefetch(Operands &operands, const Access &access) override {
    Prefetcher prefetcher(emitter, operands, kGroupPrefetchBytes);
    prefetcher.fetch(access);
    prefetcher.fetchGathered(access);
  }

private:
  Emitter &emitter;
  const Core &core;
  const RangeFlags &flags;
};

/// What the size of the workspace and the core both derive from the op.
struct CpuGroups {
  CpuGroups(StridedOp op, const Layout &layout, const CpuTarget &target,
            Index threads)
      : shape(op, layout), threads(threads),
        plain(op, target.instructions, RangeMode::Plain),
        unbounded(op, target.instructions),
        triesPlain(plain.minds({}).isTrue() && target.instructions.rangeFlags),
        first(triesPlain ? plain : unbounded) {}

  /// A chunk's counters take at most twice the memory of its places.
  LabelSort planSort(WorkspacePlan &workspace) const {
    Index chunks = ceilPowerOfTwo(
        max(min(threads, shape.length / kFewestLabelsPerChunk), 1));
    return {shape, workspace, chunks,
            max(bitWidth(shape.length / chunks), kFewestDigitBits)};
  }

  /// A second run is rare, so it uses scalars, which are quick to compile.
  SegmentPlan planSegments(const GroupCombiner &combiner, bool isWide,
                           WorkspacePlan &workspace) const {
    return {shape, combiner,
            SegmentMethod{isWide ? 1 : kSegmentLanes,
                          /*usesVectors=*/&combiner == &first || isWide,
                          kLeavesPerPart,
                          select(threads > 1, threads * kTasksPerThread, 1)},
            workspace};
  }

  template <typename Tables>
  Index countTableBytes(const GroupCombiner &combiner) const {
    WorkspacePlan workspace;
    Tables tables(shape, combiner, threads, workspace);
    return workspace.getBytes();
  }

  Index countSegmentBytes(const GroupCombiner &combiner, bool isWide) const {
    WorkspacePlan workspace;
    if (shape.hasLabels)
      planSort(workspace);
    planSegments(combiner, isWide, workspace);
    return workspace.getBytes();
  }

  Index countBytes(const GroupCombiner &combiner) const {
    Index wide = countSegmentBytes(combiner, /*isWide=*/true);
    if (!shape.hasLabels)
      return select(shape.isWide, wide,
                    countSegmentBytes(combiner, /*isWide=*/false));
    Index rows = countTableBytes<RowTables>(combiner);
    wide = select(shape.hasWideBlocks(), rows, wide);
    return select(shape.isWide, wide, countTableBytes<GroupTables>(combiner));
  }

  GroupShape shape;
  Index threads;
  GroupCombiner plain;
  GroupCombiner unbounded;
  bool triesPlain;
  const GroupCombiner &first;
};

class GroupEmitter {
public:
  GroupEmitter(Emitter &emitter, const Core &core, const CpuTarget &target)
      : emitter(emitter), groups(core.op, core.layout, target, core.threads),
        flags(emitter, target, groups.triesPlain, /*mindsInvalid=*/false),
        workers(emitter, core, flags),
        work(emitter, core, target.instructions, workers) {}

  Index emit() {
    if (!groups.shape.hasLabels)
      return reduceByOffsets();
    return emitter.chooseIndex(
        groups.shape.isWide,
        [&] {
          return emitter.chooseIndex(
              groups.shape.hasWideBlocks(),
              [&] { return reduceByTables<RowTables>(); },
              [&] { return reduceBySorting(); });
        },
        [&] { return reduceByTables<GroupTables>(); });
  }

private:
  /// Runs `again` if the work so far may have left the range of floats.
  void ifOutOfRange(function_ref<void()> again) {
    if (groups.triesPlain)
      emitter.when(groups.plain.minds(flags.readShared()), again);
  }

  /// `workspace` has the pieces that a sort has taken.
  void emitSegments(bool isWide, const WorkspacePlan &workspace,
                    const SegmentSource &source) {
    auto run = [&](const GroupCombiner &combiner) {
      WorkspacePlan rest = workspace;
      reduceSegments(work, groups.planSegments(combiner, isWide, rest), source);
    };
    run(groups.first);
    ifOutOfRange([&] { run(groups.unbounded); });
  }

  Index reduceByOffsets() {
    return work.runChecked([&] { checkOffsets(work); },
                           [&] {
                             emitter.when(
                                 groups.shape.isWide,
                                 [&] { emitSegments(true, {}, {}); },
                                 [&] { emitSegments(false, {}, {}); });
                           });
  }

  /// With one block, the number of labels fits in the 32 bits of the sort.
  Index reduceBySorting() {
    WorkspacePlan workspace;
    LabelSort sort = groups.planSort(workspace);
    return work.runChecked(
        [&] { sort.emit(work); },
        [&] { emitSegments(/*isWide=*/true, workspace, {&sort}); });
  }

  template <typename Tables> Index reduceByTables() {
    auto plan = [&](const GroupCombiner &combiner) {
      WorkspacePlan workspace;
      return Tables(groups.shape, combiner, groups.threads, workspace);
    };
    Tables first = plan(groups.first);
    return work.runChecked([&] { first.fill(work); },
                           [&] {
                             first.finish(work);
                             ifOutOfRange([&] {
                               Tables second = plan(groups.unbounded);
                               second.fill(work);
                               second.finish(work);
                             });
                           });
  }

  Emitter &emitter;
  CpuGroups groups;
  RangeFlags flags;
  CpuWorkers workers;
  GroupWork work;
};
} // namespace

Index red::countGroupBytes(StridedOp op, const Layout &layout,
                           const CpuTarget &target, Index threads) {
  CpuGroups groups(op, layout, target, threads);
  Index ofFirst = groups.countBytes(groups.first);
  return max(ofFirst, groups.countBytes(groups.unbounded));
}

Index red::emitGroupTasks(Emitter &emitter, const Core &core,
                          const CpuTarget &target) {
  return GroupEmitter(emitter, core, target).emit();
}
