#include "Groups.h"

#include "BlockStates.h"
#include "SegmentReducer.h"

using namespace mlir;
using namespace mlir::red;

/// A thread sorts up to so many labels, by digits of so many bits. Its counters
/// then take an eighth of the memory that its places do.
static constexpr int64_t kLabelsPerChunk = 256;
static constexpr int64_t kDigitBits = 4;

namespace {
struct LabelPlan {
  LabelPlan(const GroupShape &shape, const GroupCombiner &combiner)
      : blocks(combiner.isExact() ? 1 : shape.countBlocks()),
        sort(shape, workspace,
             ceilPowerOfTwo(max(ceilDiv(shape.length, kLabelsPerChunk), 1)),
             kDigitBits, blocks),
        segments(shape, combiner, {}, workspace),
        blockStates(shape, combiner, workspace, blocks, blocks > 1) {}

  GroupWorkspace workspace;
  Index blocks;
  LabelSort sort;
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
                                const Instructions &instructions) {
  GroupShape shape(op, layout);
  GroupCombiner combiner(op, instructions);
  if (shape.hasLabels)
    return LabelPlan(shape, combiner).workspace.getBytes();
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

static Index reduceByLabels(GroupWork &work, const GroupCombiner &combiner) {
  LabelPlan plan(work.shape, combiner);
  auto store = [&](const BlockOfGroup &of, const StateArray &state,
                   Index count) {
    Index record = plan.blockStates.locateTable(of.block, of.strip) + of.group;
    plan.blockStates.store(work, {state.load(0), count},
                           plan.blockStates.getAddress(record));
  };
  return work.runChecked(
      [&] { plan.sort.emit(work); },
      [&] {
        reduceSegments(work, plan.segments, {&plan.sort, plan.blocks, store});
        work.emitter.when(plan.blocks > 1,
                          [&] { plan.blockStates.finish(work); });
      });
}

Index red::emitPlainGroups(GroupWork &work) {
  GroupCombiner combiner(work.core.op, work.operands.getInstructions());
  if (!work.shape.hasLabels)
    return reduceByOffsets(work, combiner);
  return work.emitter.chooseIndex(
      work.shape.length > kMostSortedLabels,
      [] { return Index(RedTooManyLabels); },
      [&] { return reduceByLabels(work, combiner); });
}
