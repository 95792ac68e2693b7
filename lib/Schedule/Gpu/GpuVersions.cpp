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

int64_t red::getGpuLeaf(GpuStrategy strategy, const Layout &layout) {
  // Where they are free to, shorter leaves give more threads or fewer
  // registers.
  if (strategy != GpuStrategy::Rows)
    return layout.isExact ? kColumnLeaf / 2 : kColumnLeaf;
  if (!layout.isExact)
    return kRowLeaf;
  return kRowLeaf / (layout.elementBits == 64 ? 4 : 2);
}

int64_t red::getLongestGpuLeaf(GpuStrategy strategy, const Layout &layout,
                               int64_t width) {
  // With fewer, narrow elements would spend most of their time in shuffles.
  constexpr int64_t kLoadsOfLane = 8;
  bool isFree = strategy == GpuStrategy::Rows && layout.isExact;
  return std::max(getGpuLeaf(strategy, layout),
                  isFree ? kWarpLanes * kLoadsOfLane * width : 0);
}

int64_t red::getLoadedBytes(StridedOp op, const Layout &layout,
                            GpuStrategy strategy) {
  const Group &along =
      (strategy == GpuStrategy::Rows ? layout.reduced : layout.kept).back();
  int64_t bytes = 1;
  for (auto [number, input] : llvm::enumerate(op.getInputs()))
    if (number == 0 || (!along.strides[number].is(0) &&
                        !PositionOp::takes(op.getBody()->getArgument(number))))
      bytes = std::max(bytes, getElementBytes(input));
  return bytes;
}

int64_t red::countSharedStates(const GpuTarget &target, int64_t stateBytes) {
  // The merge keeps a state for each warp, and a flag.
  constexpr int64_t kStatesOfMerge = 9;
  constexpr int64_t kLeastBytesOfMerge = 2048;
  return (target.sharedBytes -
          std::max(kStatesOfMerge * stateBytes, kLeastBytesOfMerge)) /
         stateBytes;
}

/// The elements of a slice that `version` loads at once.
static int64_t countLoaded(GpuVersionAttr version) {
  if (version.getStrategy() != GpuStrategy::Rows)
    return version.getLoads();
  return version.getLanesPerRow() * version.getLoads() * version.getLoadWidth();
}

static int64_t getLeaf(GpuVersionAttr version, const Layout &layout) {
  return std::max(getGpuLeaf(version.getStrategy(), layout),
                  countLoaded(version));
}

/// Whether `version` takes only segments that it can load at once.
static bool isShort(GpuVersionAttr version, const Layout &layout) {
  if (version.getStrategy() != GpuStrategy::Rows)
    return version.getLoads() != kColumnLoads;
  return countLoaded(version) < getGpuLeaf(GpuStrategy::Rows, layout);
}

static bool takesOneLeaf(GpuVersionAttr version) {
  return version.getWarpsPerRow() == 1 && version.getBlocksPerRow() == 1;
}

/// The most leaves of one slice that a warp can take.
static int64_t countSlots(GpuVersionAttr version) {
  return version.getStrategy() == GpuStrategy::Rows && !takesOneLeaf(version)
             ? version.getRowsPerWarp()
             : 1;
}

LeafCount::LeafCount(Index segments, Index perSegment)
    : perSegment(perSegment),
      pitch(segments.is(1) ? perSegment : ceilPowerOfTwo(perSegment)),
      total((segments - 1) * pitch + perSegment) {}

static LeafCount countLeaves(const Layout &layout, GpuVersionAttr version,
                             Index leafLength) {
  return {countPoints(layout.getSegmentGroups()),
          isShort(version, layout)
              ? 1
              : max(ceilDiv(layout.reduced.back().extent, leafLength), 1)};
}

static Index countLanes(const Layout &layout, GpuVersionAttr version) {
  return version.getStrategy() == GpuStrategy::NarrowColumns
             ? getColumnLanes(layout)
             : 1;
}

GpuGrid::GpuGrid(const Layout &layout, GpuVersionAttr version)
    : slices(countPoints(layout.kept)), lanes(countLanes(layout, version)),
      leafLength(lanes * getLeaf(version, layout)),
      leaves(takesOneLeaf(version) ? LeafCount(1, 1)
                                   : countLeaves(layout, version, leafLength)),
      warpsPerSlice(version.getWarpsPerRow()) {
  // Versions tell lengths apart, but not how many segments there are.
  bool adapts = leaves.total.getConstant() || layout.reduced.size() > 1;
  if (int64_t slots = countSlots(version); slots > 1)
    leavesPerWarp = adapts ? min(ceilPowerOfTwo(leaves.total), slots) : slots;
  Index warps = ceilDiv(leaves.total, leavesPerWarp);
  if (adapts && version.getWarpsPerRow() > 1 && version.getBlocksPerRow() == 0)
    warpsPerSlice = min(ceilPowerOfTwo(warps), warpsPerSlice);
  parts = version.getBlocksPerRow() != 0 ? version.getBlocksPerRow()
                                         : ceilDiv(warps, warpsPerSlice);
  bool isNarrow = version.getStrategy() == GpuStrategy::NarrowColumns;
  stripWidth = isNarrow ? layout.kept.back().extent
                        : version.getWarpsPerBlock() / warpsPerSlice *
                              (version.getRowsPerWarp() / leavesPerWarp);
  strips = isNarrow ? countPoints(ArrayRef(layout.kept).drop_back())
                    : ceilDiv(slices, stripWidth);

  loadsOfLeaf = version.getLoads();
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  if (int64_t leaf = getLeaf(version, layout);
      !isRows && !isShort(version, layout))
    loadsOfLeaf = std::clamp<int64_t>(
        layout.reduced.back().extent.getConstant().value_or(leaf), 1, leaf);
  elementsOfThread = loadsOfLeaf * version.getRowsPerWarp() *
                     version.getLanesPerRow() *
                     (isRows ? version.getLoadWidth() : 1) / kWarpLanes;
}

/// Whether every load of `width` elements is whole and aligned.
static Condition allowsWideLoads(const Layout &layout, bool isRows,
                                 int64_t width, const Offsets &addresses) {
  const Group &along = (isRows ? layout.reduced : layout.kept).back();
  auto divides = [&](Index number) { return number % width == 0; };
  Condition result = divides(along.extent);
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

/// The same for loads that run from one row of a narrow column into the next.
static Condition allowsLoadsAcrossRows(Layout layout, int64_t width,
                                       const Offsets &addresses) {
  Index lanes = getColumnLanes(layout);
  Group &across = layout.kept.back();
  Group &down = layout.reduced.back();
  Condition result =
      hasDenseRows(layout) && down.extent % lanes * across.extent % width == 0;
  across.extent = across.extent * lanes;
  down.strides = advance(Offsets(down.strides.size()), down.strides, lanes);
  return result && allowsWideLoads(layout, false, width, addresses);
}

Condition red::fits(GpuVersionAttr version, const Layout &layout,
                    const Offsets &addresses) {
  Condition result = true;
  if (isShort(version, layout))
    result = layout.reduced.back().extent <= countLoaded(version);
  if (version.getBlocksPerRow() != 0) {
    Index leafLength = countLanes(layout, version) * getLeaf(version, layout);
    result = result && countLeaves(layout, version, leafLength).total <=
                           countSlots(version) * version.getWarpsPerRow() *
                               version.getBlocksPerRow();
  }
  int64_t width = version.getLoadWidth();
  if (width == 1)
    return result;
  Condition isWide = allowsWideLoads(
      layout, version.getStrategy() == GpuStrategy::Rows, width, addresses);
  if (version.getStrategy() == GpuStrategy::NarrowColumns)
    isWide = isWide || allowsLoadsAcrossRows(layout, width, addresses);
  return result && isWide;
}

GpuScheduleAttr red::keepFittingVersions(GpuScheduleAttr schedule,
                                         const Layout &layout) {
  SetVector<GpuVersionAttr> chosen;
  for (int64_t address : {0, 1})
    chosen.insert(*llvm::find_if(
        schedule.getVersions().drop_back(), [&](GpuVersionAttr version) {
          return (address == 0 || version.getLoadWidth() == 1) &&
                 (isInFamily(layout, getFamily(version.getStrategy())) &&
                  fits(version, layout, Offsets(layout.getNumInputs(), 0)))
                     .isTrue();
        }));
  return GpuScheduleAttr::get(schedule.getContext(), schedule.getIndexBits(),
                              schedule.getMaxBlocks(), chosen.getArrayRef());
}

Condition red::mayRun(GpuVersionAttr version, const Layout &layout) {
  return isInFamily(layout, getFamily(version.getStrategy())) &&
         (!isShort(version, layout) ||
          layout.reduced.back().extent <= countLoaded(version));
}

/// A contraction never numbers all its terms, which may be far more than its
/// operands have elements. This bounds what it does count: the leaves of all
/// slices, the elements of one, and the offsets, which may stand for positions.
static Index boundContractionIndices(const Layout &layout) {
  Index length = countPoints(layout.reduced);
  Index most = max(length, countPoints(layout.kept) *
                               max(ceilDiv(length, kContractionLeaf), 1));
  for (size_t operand = 0; operand < layout.offsets.size(); ++operand) {
    Index reach = abs(layout.offsets[operand]);
    for (const Group &group :
         llvm::concat<const Group>(layout.kept, layout.reduced))
      if (operand < group.strides.size())
        reach = reach + abs(group.strides[operand]) * (group.extent - 1);
    most = max(most, reach);
  }
  return most;
}

bool red::fitsNarrowIndices(Form form, const Layout &layout,
                            int64_t largestBuffer) {
  // Leaves room for rounding up to whole blocks, and for a workspace's bytes.
  constexpr int64_t kLimit = int64_t{1} << 29;
  // A sort does not visit each element for each of its places.
  ArrayRef<Group> slices =
      ArrayRef(layout.kept)
          .drop_front(describe(form).layout.countsResults ? 1 : 0);
  Index most = form == Form::Contraction ? boundContractionIndices(layout)
               : describe(form).layout.hasWindows
                   ? max(countPoints(slices), countPoints(layout.reduced))
                   : countPoints(slices) * max(countPoints(layout.reduced), 1);
  return largestBuffer < kLimit && (most < kLimit).isTrue();
}

bool red::fitsNarrowIndices(StridedOp op) {
  if (op->hasAttr(kAssumeSmallAttrName))
    return true;
  int64_t largest = 0;
  for (Value buffer : op.getBuffers()) {
    auto type = cast<MemRefType>(buffer.getType());
    if (!type.hasStaticShape())
      return false;
    largest = std::max(largest, type.getNumElements());
  }
  return op.getDynamicLayout().empty() &&
         fitsNarrowIndices(op.getForm(), Layout::read(op, {}, nullptr),
                           largest);
}

/// Whether the threads of a row can each take whole runs of the order.
static bool coversRuns(GpuVersionAttr version) {
  int64_t perLoad = version.getLanesPerRow() * version.getLoadWidth();
  if (perLoad < kRowLanes)
    return version.getLoads() == 1;
  return (perLoad == kRowLanes && version.getLoads() < kRunSteps) ||
         version.getLoads() % kRunSteps == 0;
}

/// What is wrong with `version` for `op`, if anything.
static StringRef findFlaw(StridedOp op, const Layout &layout,
                          GpuVersionAttr version) {
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  bool isNarrow = version.getStrategy() == GpuStrategy::NarrowColumns;
  int64_t mostLoaded = kColumnLoads;
  if (isRows)
    mostLoaded =
        getLongestGpuLeaf(GpuStrategy::Rows, layout, version.getLoadWidth());
  else if (op.isStaged() && !isNarrow)
    mostLoaded = getGpuLeaf(GpuStrategy::Columns, layout);
  if (countLoaded(version) > mostLoaded)
    return "loads at most one leaf at a time";
  if (isRows && !layout.isExact && !coversRuns(version))
    return "gives its threads whole runs of the order";
  if (!llvm::isPowerOf2_64(countSlots(version)))
    return "gives each warp a power of two of leaves if it shares a row";
  int64_t perBlock = version.getWarpsPerBlock() * version.getRowsPerWarp();
  if (isNarrow && (perBlock < kWidestDeal || isShort(version, layout) ||
                   version.getWarpsPerRow() != 1 || version.getBlocksPerRow()))
    return "gives each block whole leaves of a narrow column";
  if (version.getLoadWidth() *
          getLoadedBytes(op, layout, version.getStrategy()) >
      16)
    return "loads at most 16 bytes at once";
  int64_t shared = !isRows && version.getWarpsPerRow() > 1 ? perBlock : 0;
  GpuTarget target = GpuTarget::of(op);
  if (shared * createCombiners(op, target.instructions).getStateBytes() >
      target.sharedBytes)
    return "fits in the device's shared memory";
  if (version.getWarpsPerBlock() * kWarpLanes > target.blockThreads)
    return "has no more threads than the device's blocks";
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
    if (!isInFamily(layout, family).isFalse() &&
        llvm::none_of(schedule.getVersions(), [&](GpuVersionAttr version) {
          return getFamily(version.getStrategy()) == family &&
                 fits(version, layout, unknown).isTrue();
        }))
      return op.emitOpError(
          "expected a schedule that covers its layout at any "
          "alignment, found none of the versions sure to fit");
  return success();
}
