#include "WindowSchedule.h"

#include "WindowLines.h"
#include "red/Schedule/Common/Schedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// The scratch arrays of a tile grow to this size to overlap less. Beyond L2
/// they are slower, but not by as much as twice the work would be.
static constexpr int64_t kLargeScratchBytes = 3 << 19;
/// A tile that needs more in any case may double, up to this size.
static constexpr int64_t kHugeScratchBytes = 16 << 20;
/// Lines of tiles, and of rolling columns, gain nothing from being longer.
static constexpr int64_t kLongestLineBytes = 512;
static constexpr int64_t kWidestRolledBytes = 1024;
/// A tile of small windows is a task, and has no scratch arrays to limit it.
static constexpr int64_t kGrainsInSmallTile = 4;
/// Rolling columns start afresh after so many spans of their window, and at
/// least so many rows. That gives a narrow input tiles to share out.
static constexpr int64_t kRolledSpans = 32;
static constexpr int64_t kFewestRolledRows = 2048;

Condition red::rollsDownColumns(StridedOp op, const Layout &layout) {
  WindowedAxes axes = listWindowedAxes(op, layout);
  if (hasSmallWindows(op) || layout.reduced.size() > 1 || axes.back().slides)
    return false;
  // The JIT compiles the width of narrow columns as a constant.
  Condition isNarrow = axes.back().results.extent < kMostWindowLanes;
  return !(op->hasAttr(kAssumeFitAttrName) ? isNarrow.isTrue() : isNarrow);
}

WindowMethod red::chooseOtherMethod(StridedOp op) {
  return hasSmallWindows(op) ? WindowMethod::Small : WindowMethod::Passes;
}

WindowSchedule::WindowSchedule(StridedOp op, const Layout &layout,
                               const CpuTarget &target, Index threads,
                               WindowMethod method)
    : op(op), method(method), axes(listWindowedAxes(op, layout)),
      plain(op, axes, target.instructions, RangeMode::Plain,
            /*runInOrder=*/true),
      unbounded(op, axes, target.instructions, RangeMode::Unbounded,
                /*runInOrder=*/true),
      grid(method == WindowMethod::Rolling ? cutColumns(target, threads)
                                           : cutTiles(target, threads)),
      tasks(method == WindowMethod::Small ? grid.countTiles()
                                          : min(threads, grid.countTiles())),
      capacity(roundUp(countStates(), kCacheLineBytes)),
      taskBytes(capacity * countArrays(unbounded) *
                unbounded.combiner.getStateBytes()) {}

/// A step takes several vectors where the registers allow. Their chains of
/// arithmetic overlap, and they share the work on indices. Small windows along
/// a row take one, so that few of their lanes need masks.
int64_t WindowSchedule::chooseLanes(const WindowCombiner &combiner) const {
  SmallVector<Type> fields = combiner.getStateTypes();
  int64_t widest = 0;
  for (Type type : fields)
    widest = std::max<int64_t>(widest, type.getIntOrFloatBitWidth());
  const WindowedAxis &last = axes.back();
  int64_t vectors = fields.size() <= 4 ? 2 : 1;
  if (last.slides && method == WindowMethod::Small)
    vectors = 1;
  else if (last.slides && last.window.stride == 1 && fields.size() == 1)
    vectors = 4;
  return std::min(vectors * op.getCpuSchedule().getVectorBits() / widest,
                  kMostWindowLanes);
}

WindowGrid WindowSchedule::cutTiles(const CpuTarget &target,
                                    Index threads) const {
  int64_t elementBytes = getElementBytes(op.getInputs()[0]);
  int64_t placeBytes = plain.countBytesPerPlace();
  int64_t shortest = kShortestLineBytes / elementBytes;
  int64_t usual =
      method == WindowMethod::Small
          ? kGrainsInSmallTile * op.getCpuSchedule().getGrain() / elementBytes
          : target.l1Bytes * 3 / 4 / placeBytes;
  int64_t doubled = 2 * std::min(countLeastPlaces(axes, shortest),
                                 kHugeScratchBytes / 2 / placeBytes);
  return {axes,
          {usual, std::max(kLargeScratchBytes / placeBytes, doubled), shortest,
           kLongestLineBytes / elementBytes, kMostWindowLanes},
          threads};
}

/// Columns are as wide as lets their rings stay in L2.
WindowGrid WindowSchedule::cutColumns(const CpuTarget &target,
                                      Index threads) const {
  WindowAxis window = op.getWindow().getAxes().front();
  int64_t rows = std::max(kRolledSpans * window.getSpan(), kFewestRolledRows);
  auto results = llvm::map_to_vector(axes, [&](const WindowedAxis &axis) {
    return Index(axis.slides ? rows / window.stride + 1 : 1);
  });
  int64_t elementBytes = getElementBytes(op.getInputs()[0]);
  int64_t columnBytes =
      (countRingRows(window) + 1) * plain.combiner.getStateBytes();
  results.back() = std::clamp(target.l2Bytes * 3 / 4 / columnBytes,
                              kShortestLineBytes / elementBytes,
                              kWidestRolledBytes / elementBytes);
  return {axes, results, kMostWindowLanes, threads};
}

Index WindowSchedule::countStates() const {
  switch (method) {
  case WindowMethod::Small:
    return 0;
  case WindowMethod::Passes:
    return grid.countPlaces() + kSpareVectors * kMostWindowLanes;
  case WindowMethod::Rolling:
    // The last columns may have joined a tile.
    return countRingRows(op.getWindow().getAxes().front()) *
           (roundUp(grid.locateTile(0).back().size, kMostWindowLanes) +
            kMostWindowLanes);
  }
  llvm_unreachable("every method has its scratch");
}
