#include "red/Schedule/Cpu/ScanGrid.h"

#include "red/Combiner/ScanCombiner.h"
#include "red/Schedule/Common/Schedule.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// Threads cut columns into strips of no fewer bytes than this. Narrower ones
/// would fetch one another's cache lines.
static constexpr int64_t kNarrowestStripBytes = 256;

/// Most steps across columns touch only the top two prefixes of each stack.
static int64_t findWidestStrip(StridedOp op, const CpuTarget &target) {
  int64_t bytes =
      2 *
      ScanCombiner(op, target.instructions, RangeMode::Plain).getCarryBytes();
  return std::max<int64_t>(
      llvm::bit_floor<uint64_t>(getColumnStateBytes(target) / bytes),
      kScannedColumns);
}

ScanGrid::ScanGrid(StridedOp op, const Layout &layout, const CpuTarget &target,
                   Index threads)
    : columns(layout.kept.back().extent) {
  Condition isRow = scansRows(op, layout);
  Condition isNarrow = columns < kScannedColumns;
  // The JIT compiles the width of narrow columns as a constant.
  isAcross = !isRow &&
             !(op->hasAttr(kAssumeFitAttrName) ? isNarrow.isTrue() : isNarrow);
  int64_t widest = findWidestStrip(op, target);
  // Beside room for the last strip, this keeps the levels of the stacks out of
  // one set of the cache.
  mostSlots = widest + kScannedColumns;

  Index length = layout.reduced.back().extent;
  Index slabs = countPoints(ArrayRef(layout.kept).drop_back());
  int64_t resultBytes = getElementBytes(op.getOutputs().front());
  Index cuts = ceilDiv(columns, widest);
  // With few strips, each thread should get as many as the others.
  Index evenCuts = min(roundUp(cuts, threads),
                       max(columns * resultBytes / kNarrowestStripBytes, cuts));
  Condition isUneven =
      slabs * cuts < kFewestTasksPerThread * threads && slabs % threads != 0;
  Index usual = roundUp(ceilDiv(columns, select(isUneven, evenCuts, cuts)),
                        kScannedColumns);
  width = select(isRow, 1, select(isAcross, min(usual, columns), columns));
  stripsAcross =
      select(isAcross, ceilDiv(columns - (kScannedColumns - 1), width),
             select(isRow, columns, 1));
  strips = slabs * stripsAcross;

  int64_t inputBytes = countElementBytes(op.getInputs());
  stripsPerTask =
      ceilDiv(op.getCpuSchedule().getGrain(), width * length * inputBytes);
  // One part waits in L2 for its scan, and the next arrives during that.
  Index leaves = max(target.l2Bytes / 4 / (width * kScanLeaf * inputBytes), 1);
  if (!threads.is(1))
    isShared = strips * 3 < threads * 2 && length > leaves * kScanLeaf;
  partLength = select(isShared, leaves * kScanLeaf, length);
  parts = select(isShared, ceilDiv(length, partLength), 1);
}

Span ScanGrid::getColumns(Index number) const {
  Index begin = number * width;
  return {begin, select(isAcross && number + 1 == stripsAcross, columns - begin,
                        width)};
}
