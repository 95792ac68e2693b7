// Groups on the threads of a CPU.
//
//   keys      wide input                          narrow input
//   offsets   vectors across the columns          vectors along each segment
//   labels    RowTables.h, or else a sort and     GroupTables.h
//             then as for offsets
//
// Plain arithmetic is faster than unbounded, and right unless it leaves the
// range. So it runs first, and the CPU's flags tell whether the call must be
// run again.

#include "Conversion/Common/LabelSort.h"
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
static constexpr int64_t kLeavesPerPart = 8;
static constexpr int64_t kFewestLabelsPerChunk = 16384;
static constexpr int64_t kFewestDigitBits = 8;
/// Sorted rows are read at random, which takes about so many times as long.
static constexpr int64_t kCostOfSorting = 2;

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

  /// A CPU may hold a load back until it knows the address of each earlier
  /// store.
  int64_t countLabelsAtOnce() const override { return 8; }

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

  /// A second run is rare, so it takes narrow segments by scalars, which are
  /// quick to compile.
  SegmentPlan planSegments(const GroupCombiner &combiner, bool isWide,
                           WorkspacePlan &workspace) const {
    return {shape, combiner,
            SegmentMethod{isWide ? 1 : kSegmentLanes,
                          /*usesVectors=*/&combiner == &first || isWide,
                          kLeavesPerPart,
                          select(threads > 1, threads * kTasksPerThread, 1)},
            workspace};
  }

  /// A chunk's counters take at most twice the memory of its places.
  LabelSort planSort(WorkspacePlan &workspace, Index blocks) const {
    Index chunks = ceilPowerOfTwo(
        max(min(threads, shape.length / kFewestLabelsPerChunk), 1));
    return {shape, workspace, chunks,
            max(bitWidth(shape.length / chunks), kFewestDigitBits), blocks};
  }

  /// Whether a wide input that has blocks is sorted all the same, because its
  /// tables would leave too many threads idle.
  Condition sortsBlocks() const {
    GroupWorkspace unused;
    return threads > kCostOfSorting &&
           threads >
               kCostOfSorting * RowTables(shape, first, unused).countTables() &&
           shape.length <= kMostSortedLabels;
  }

  Index countBytes(const GroupCombiner &combiner) const {
    auto measure = [](function_ref<void(WorkspacePlan &)> plan) {
      GroupWorkspace workspace;
      plan(workspace);
      return workspace.getBytes();
    };
    Index segments = measure([&](WorkspacePlan &workspace) {
      planSegments(combiner, /*isWide=*/true, workspace);
    });
    Index narrow = measure([&](WorkspacePlan &workspace) {
      if (shape.hasLabels)
        GroupTables tables(shape, combiner, threads, workspace);
      else
        planSegments(combiner, /*isWide=*/false, workspace);
    });
    if (!shape.hasLabels)
      return select(shape.isWide, segments, narrow);
    Index sorted = segments + measure([&](WorkspacePlan &workspace) {
                     planSort(workspace, shape.countBlocks());
                   });
    Index rows = measure([&](WorkspacePlan &workspace) {
      RowTables tables(shape, combiner, workspace);
    });
    Index inBlocks = rows + select(sortsBlocks(), sorted, 0);
    return select(shape.isWide, select(shape.hasWideBlocks(), inBlocks, sorted),
                  narrow);
  }

  GroupShape shape;
  Index threads;
  GroupCombiner plain;
  GroupCombiner unbounded;
  bool triesPlain;
  const GroupCombiner &first;
};

/// Each of its methods gives a RedStatus.
class GroupEmitter {
public:
  GroupEmitter(Emitter &emitter, const Core &core, const CpuTarget &target)
      : emitter(emitter), groups(core.op, core.layout, target, core.threads),
        shape(groups.shape),
        flags(emitter, target, groups.triesPlain, /*mindsInvalid=*/false),
        workers(emitter, core, flags),
        work(emitter, core, target.instructions, workers) {}

  Index emit() {
    Index status = run(groups.first);
    if (groups.triesPlain)
      emitter.when(status == RedSuccess &&
                       groups.plain.minds(flags.readShared()),
                   [&] { run(groups.unbounded); });
    return status;
  }

private:
  Index run(const GroupCombiner &combiner) {
    if (!shape.hasLabels)
      return reduceByOffsets(combiner);
    return emitter.chooseIndex(
        shape.isWide,
        [&] {
          return emitter.chooseIndex(
              shape.hasWideBlocks(), [&] { return reduceInBlocks(combiner); },
              [&] { return reduceBySorting(combiner); });
        },
        [&] { return reduceNarrow(combiner); });
  }

  Index reduceByOffsets(const GroupCombiner &combiner) {
    auto reduce = [&](bool isWide) {
      GroupWorkspace workspace;
      reduceSegments(work, groups.planSegments(combiner, isWide, workspace),
                     {});
    };
    return work.runChecked([&] { checkOffsets(work); },
                           [&] {
                             emitter.when(
                                 shape.isWide, [&] { reduce(true); },
                                 [&] { reduce(false); });
                           });
  }

  Index reduceNarrow(const GroupCombiner &combiner) {
    GroupWorkspace workspace;
    GroupTables tables(shape, combiner, groups.threads, workspace);
    return work.runChecked([&] { tables.fill(work); },
                           [&] { tables.finish(work); });
  }

  /// With one block, the number of labels fits in the 32 bits of the sort.
  Index reduceBySorting(const GroupCombiner &combiner) {
    GroupWorkspace workspace;
    LabelSort sort = groups.planSort(workspace, 1);
    SegmentPlan plan =
        groups.planSegments(combiner, /*isWide=*/true, workspace);
    return work.runChecked([&] { sort.emit(work); },
                           [&] { reduceSegments(work, plan, {&sort}); });
  }

  Index reduceInBlocks(const GroupCombiner &combiner) {
    GroupWorkspace workspace;
    RowTables tables(shape, combiner, workspace);
    auto store = [&](const BlockOfGroup &of, const StateArray &row,
                     Index count) { tables.store(work, of, row, count); };
    auto fillBySorting = [&] {
      Index blocks = shape.countBlocks();
      LabelSort sort = groups.planSort(workspace, blocks);
      sort.emit(work);
      reduceSegments(work,
                     groups.planSegments(combiner, /*isWide=*/true, workspace),
                     {&sort, blocks, store});
    };
    return work.runChecked(
        [&] {
          emitter.when(&combiner == &groups.first && groups.sortsBlocks(),
                       fillBySorting, [&] { tables.fill(work); });
        },
        [&] { tables.finish(work); });
  }

  Emitter &emitter;
  CpuGroups groups;
  const GroupShape &shape;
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
