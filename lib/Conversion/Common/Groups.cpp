#include "Groups.h"

#include "BlockStates.h"
#include "LabelSort.h"
#include "SegmentReducer.h"

using namespace mlir;
using namespace mlir::red;

std::unique_ptr<LabelOrder> red::planSerialSort(StridedOp,
                                                const GroupShape &shape,
                                                WorkspacePlan &workspace,
                                                Index blocks) {
  constexpr int64_t kDigitBits = 8;
  return std::make_unique<LabelSort>(shape, workspace, /*chunks=*/1, kDigitBits,
                                     blocks);
}

namespace {
struct LabelPlan {
  LabelPlan(StridedOp op, const GroupShape &shape,
            const GroupCombiner &combiner, PlanLabelSort *planSort)
      : blocks(combiner.isExact() ? 1 : shape.countBlocks()),
        sort(planSort(op, shape, workspace, blocks)),
        segments(shape, combiner, {}, workspace),
        blockStates(shape, combiner, workspace, blocks, blocks > 1) {}

  GroupWorkspace workspace;
  Index blocks;
  std::unique_ptr<LabelOrder> sort;
  SegmentPlan segments;
  BlockStates blockStates;
};
} // namespace

/// Whether the order of addition deals a segment's elements to lanes.
static Condition hasLanes(const GroupShape &shape,
                          const GroupCombiner &combiner) {
  return !combiner.isExact() && !shape.isWide;
}

Index red::countPlainGroupBytes(StridedOp op, const Layout &layout,
                                const Instructions &instructions,
                                PlanLabelSort *planSort) {
  GroupShape shape(op, layout);
  GroupCombiner combiner(op, instructions);
  if (shape.hasLabels)
    return LabelPlan(op, shape, combiner, planSort).workspace.getBytes();
  auto count = [&](int64_t strands) {
    GroupWorkspace workspace;
    SegmentPlan plan(shape, combiner, {strands}, workspace);
    return workspace.getBytes();
  };
  Index withLanes = count(kSegmentLanes);
  return select(hasLanes(shape, combiner), withLanes, count(1));
}

static Index reduceByOffsets(GroupWork &work, const GroupCombiner &combiner) {
  auto reduce = [&](int64_t strands) {
    GroupWorkspace workspace;
    reduceSegments(work, {work.shape, combiner, {strands}, workspace}, {});
  };
  return work.runChecked([&] { checkOffsets(work); },
                         [&] {
                           work.emitter.when(
                               hasLanes(work.shape, combiner),
                               [&] { reduce(kSegmentLanes); },
                               [&] { reduce(1); });
                         });
}

static Index reduceByLabels(GroupWork &work, const GroupCombiner &combiner,
                            PlanLabelSort *planSort) {
  LabelPlan plan(work.core.op, work.shape, combiner, planSort);
  auto store = [&](const BlockOfGroup &of, const StateArray &state,
                   Index count) {
    Index record = plan.blockStates.locateTable(of.block, of.strip) + of.group;
    plan.blockStates.store(work, {state.load(0), count},
                           plan.blockStates.getAddress(record));
  };
  return work.runChecked(
      [&] { plan.sort->emit(work); },
      [&] {
        reduceSegments(work, plan.segments,
                       {plan.sort.get(), plan.blocks, store});
        work.emitter.when(plan.blocks > 1,
                          [&] { plan.blockStates.finish(work); });
      });
}

Index red::emitPlainGroups(GroupWork &work, PlanLabelSort *planSort) {
  GroupCombiner combiner(work.core.op, work.operands.getInstructions());
  if (!work.shape.hasLabels)
    return reduceByOffsets(work, combiner);
  return work.emitter.chooseIndex(
      work.shape.length > kMostSortedLabels,
      [] { return Index(RedTooManyLabels); },
      [&] { return reduceByLabels(work, combiner, planSort); });
}
