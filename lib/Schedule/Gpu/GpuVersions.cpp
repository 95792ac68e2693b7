// Which layouts a version of a GPU schedule takes, and how it cuts them.

#include "red/Schedule/Gpu/GpuSchedule.h"

using namespace mlir;
using namespace mlir::red;

Family red::getFamily(GpuStrategy strategy) {
  if (strategy == GpuStrategy::Rows)
    return Family::Row;
  return strategy == GpuStrategy::Columns ? Family::Column
                                          : Family::NarrowColumn;
}

GpuShape::GpuShape(const Layout &original, GpuStrategy strategy)
    : layout(original),
      perWarp(strategy == GpuStrategy::Rows ? getGpuRowLeaf(original)
                                            : kGpuColumnRun) {
  if (strategy == GpuStrategy::NarrowColumns) {
    lanes = getGpuColumnLanes(original);
    const Group &down = original.reduced.back();
    lastRowWidth = down.extent % lanes * original.kept.back().extent;
    layout.kept.back().extent = layout.kept.back().extent * lanes;
    layout.reduced = {
        {ceilDiv(down.extent, lanes),
         advance(Offsets(down.strides.size()), down.strides, lanes),
         down.weight * lanes}};
  }
  slices = countPoints(layout.kept);
  length = countPoints(layout.reduced);
}

Index red::countBlocksPerRow(GpuVersionAttr version, const GpuShape &shape) {
  if (version.getBlocksPerRow() != 0)
    return version.getBlocksPerRow();
  return ceilDiv(shape.length, shape.perWarp * version.getWarpsPerRow());
}

/// The elements of a slice that one warp can load for a row or a leaf.
static int64_t countLoaded(GpuVersionAttr version) {
  if (version.getStrategy() != GpuStrategy::Rows)
    return version.getLoads();
  return version.getLanesPerRow() * version.getLoads() * version.getLoadWidth();
}

static int64_t getLeaf(GpuVersionAttr version, const Layout &layout) {
  return version.getStrategy() == GpuStrategy::Rows ? getGpuRowLeaf(layout)
                                                    : kGpuColumnLeaf;
}

/// Whether every load of `width` elements is whole and aligned.
static Condition allowsWideLoads(const GpuShape &shape, bool isRows,
                                 int64_t width, const Offsets &addresses) {
  const Layout &layout = shape.layout;
  const Group &along = (isRows ? layout.reduced : layout.kept).back();
  auto divides = [&](Index number) { return number % width == 0; };
  Condition result = divides(along.extent) && divides(shape.lastRowWidth);
  for (auto [input, address] : llvm::enumerate(addresses)) {
    if (along.strides[input].is(0))
      continue;
    result = result && along.strides[input] == 1 && divides(address);
    for (const Group &group :
         llvm::concat<const Group>(layout.kept, layout.reduced))
      if (&group != &along)
        result = result && (group.extent == 1 || divides(group.strides[input]));
  }
  return result;
}

Condition red::fits(GpuVersionAttr version, const Layout &layout,
                    const Offsets &addresses) {
  GpuShape shape(layout, version.getStrategy());
  Condition result = true;
  if (countLoaded(version) < getLeaf(version, layout))
    result = shape.length <= countLoaded(version);
  else if (version.getBlocksPerRow() != 0)
    result = ceilDiv(shape.length, shape.perWarp * version.getWarpsPerRow()) <=
             version.getBlocksPerRow();
  if (version.getLoadWidth() == 1)
    return result;
  return result &&
         allowsWideLoads(shape, version.getStrategy() == GpuStrategy::Rows,
                         version.getLoadWidth(), addresses);
}

GpuScheduleAttr red::keepFittingVersions(GpuScheduleAttr schedule,
                                         const Layout &layout) {
  SetVector<GpuVersionAttr> chosen;
  for (int64_t address : {0, 1})
    chosen.insert(*llvm::find_if(
        schedule.getVersions().drop_back(), [&](GpuVersionAttr version) {
          return (address == 0 || version.getLoadWidth() == 1) &&
                 (isInGpuFamily(layout, getFamily(version.getStrategy())) &&
                  fits(version, layout, Offsets(layout.getNumInputs(), 0)))
                     .isTrue();
        }));
  return GpuScheduleAttr::get(schedule.getContext(), schedule.getIndexBits(),
                              schedule.getMaxBlocks(), chosen.getArrayRef());
}

Index red::countMostParts(GpuScheduleAttr schedule, const Layout &layout) {
  Index most = 1;
  for (GpuVersionAttr version : schedule.getVersions()) {
    GpuShape shape(layout, version.getStrategy());
    Index parts = countBlocksPerRow(version, shape) * shape.lanes;
    if (!parts.is(1))
      most = max(most,
                 select(isInGpuFamily(layout, getFamily(version.getStrategy())),
                        parts, 1));
  }
  return most;
}

bool red::fitsNarrowIndices(StridedOp op) {
  // Leaves room for rounding up to whole blocks, and for a workspace's bytes.
  constexpr int64_t kLimit = int64_t{1} << 29;
  Layout layout = Layout::read(op, {}, nullptr);
  return op.getDynamicLayout().empty() &&
         (countPoints(layout.kept) * max(countPoints(layout.reduced), 1) <
          kLimit)
             .isTrue() &&
         llvm::all_of(op.getBuffers(), [](Value buffer) {
           auto type = cast<MemRefType>(buffer.getType());
           return type.hasStaticShape() && type.getNumElements() < kLimit;
         });
}

/// What is wrong with `version` for `op`, if anything.
static StringRef findFlaw(StridedOp op, const Layout &layout,
                          GpuVersionAttr version) {
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  int64_t leaf = getLeaf(version, layout);
  if (countLoaded(version) > leaf)
    return "loads at most one leaf at a time";
  if ((version.getWarpsPerRow() != 1 || version.getBlocksPerRow() != 1) &&
      (countLoaded(version) != leaf ||
       (isRows && version.getRowsPerWarp() != 1)))
    return "gives each warp whole leaves if it shares a row";
  if (version.getStrategy() == GpuStrategy::NarrowColumns &&
      version.getBlocksPerRow() != 1 &&
      version.getWarpsPerRow() != kGpuRunsPerNarrowPart)
    return "gives a narrow column 8 warps in each of its blocks";
  for (Value input : op.getInputs())
    if (version.getLoadWidth() * getElementBytes(input) > 16)
      return "loads at most 16 bytes at once";
  int64_t shared = version.getWarpsPerBlock() * version.getRowsPerWarp() *
                   createCombiners(op, kGpuInstructions).getStateBytes();
  if (version.getWarpsPerRow() > 1 && shared > kSharedMemoryBytes)
    return "needs at most 48 KiB of shared memory";
  return {};
}

LogicalResult red::verifyGpuSchedule(StridedOp op, GpuScheduleAttr schedule,
                                     const Layout &layout, bool mustCover) {
  if (schedule.getIndexBits() == 32 && !fitsNarrowIndices(op))
    return op.emitOpError("expected 64 `index_bits` for a layout that is large "
                          "or dynamic, found 32");
  for (GpuVersionAttr version : schedule.getVersions())
    if (StringRef flaw = findFlaw(op, layout, version); !flaw.empty())
      return op.emitOpError("expected a version that ")
             << flaw << ", found " << version;

  if (!mustCover)
    return success();
  Offsets unknown(layout.getNumInputs(), Index(nullptr, Value()));
  for (Family family : kFamilies)
    if (!isInGpuFamily(layout, family).isFalse() &&
        llvm::none_of(schedule.getVersions(), [&](GpuVersionAttr version) {
          return getFamily(version.getStrategy()) == family &&
                 fits(version, layout, unknown).isTrue();
        }))
      return op.emitOpError(
          "expected a schedule that covers its layout at any "
          "alignment, found none of the versions sure to fit");
  return success();
}
