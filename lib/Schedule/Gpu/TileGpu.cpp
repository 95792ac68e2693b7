// Chooses GPU schedules.

#include "PassDetail.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Gpu/GpuSchedule.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Layout/CanonicalizeLayout.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDTILEGPU
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kWidestLoadBytes = 16;
/// What each thread keeps in flight, so that memory latency is covered.
static constexpr int64_t kBytesInFlight = 64;
/// The bytes in flight where slices have several leaves. With more, one warp
/// would often take all leaves of a version's longest slice. Such a version
/// accepts slices of any length, and would run in place of the better ones
/// after it.
static constexpr int64_t kBytesInFlightOfShare = 32;
/// A thread takes at most so many leaves for that, since their code is
/// unrolled.
static constexpr int64_t kMostTurns = 16;
/// With fewer threads than a large GPU holds, more of them beat busier ones.
static constexpr int64_t kThreadsToFillDevice = 1 << 18;
/// A short row gets lanes for this many loads each, which saves shuffles,
static constexpr int64_t kLoadsPerLane = 4;
/// but at least this many if it can use them, so that they read whole sectors.
static constexpr int64_t kFewestLanes = 8;
/// The states of a thread's slices stay in its registers if they are this
/// small.
static constexpr int64_t kStateBytesPerThread = 192;
/// The lengths up to which dynamic segments get a kernel of their own.
static constexpr int64_t kRowBuckets[] = {4, 16, 64, 256};
static constexpr int64_t kLongRowBucket = 1024;
/// A JIT compiles only the one that it needs, so it has a kernel for each power
/// of two up to this.
static constexpr int64_t kLongestJitBucket = 16384;
static constexpr int64_t kShortColumnBucket = 4;
/// A staged kernel computes on as many rows of a column as its version can
/// hold, whether they exist or not. So it has these versions too.
static constexpr int64_t kHeldColumnBuckets[] = {16, 32};
/// Two for each multiprocessor of a large GPU.
static constexpr int64_t kBlocksToFillDevice = 264;
static constexpr int64_t kMostWarps = 8;
/// A block loads nothing while it waits at the barrier after a stage, or merges
/// the leaves of its rows. With smaller blocks, a multiprocessor has more
/// others that can load meanwhile.
static constexpr int64_t kWarpsOfSmallBlock = 4;
/// With wider loads, a thread's runs or columns would not fit in its registers.
static constexpr int64_t kWidestOrderedLoad = 8;

static int64_t ceilPower(int64_t number) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(number));
}

namespace {
class Tiler {
public:
  Tiler(StridedOp op, const RedTileGpuOptions &options, bool isForJit = false)
      : op(op), options(options), isForJit(isForJit), target(GpuTarget::of(op)),
        layout(Layout::read(op, {}, nullptr)) {
    this->options.maxWarps = std::min(options.maxWarps, getMostWarps());
    CombinerSet combiners = createCombiners(op, target.instructions);
    stateBytes = combiners.getStateBytes();
    sweeps = combiners.getTraits().sweeps;
  }

  GpuScheduleAttr getSchedule() {
    for (GpuStrategy strategy :
         {GpuStrategy::Rows, GpuStrategy::NarrowColumns, GpuStrategy::Columns})
      if (!isInFamily(layout, getFamily(strategy)).isFalse())
        for (std::optional<int64_t> length : getBuckets(strategy))
          addVersions(strategy, length);
    return GpuScheduleAttr::get(
        op.getContext(),
        fitsNarrowIndices(op) && !options.wideIndices ? 32 : 64,
        options.maxBlocks, versions);
  }

private:
  int64_t getMostWarps() const {
    return std::min(kMostWarps, target.blockThreads / kWarpLanes);
  }

  /// The longest segments of each version; none stands for any.
  SmallVector<std::optional<int64_t>> getBuckets(GpuStrategy strategy) {
    if (strategy == GpuStrategy::NarrowColumns)
      return {std::nullopt};
    if (std::optional<int64_t> length =
            layout.reduced.back().extent.getConstant())
      return {std::max<int64_t>(*length, 1)};
    bool isRows = strategy == GpuStrategy::Rows;
    SmallVector<std::optional<int64_t>> buckets;
    // With an unknown number of segments, one version adapts to all long ones.
    bool knowsSegments =
        countPoints(layout.getSegmentGroups()).getConstant().has_value();
    if (isRows && isForJit) {
      int64_t longest =
          knowsSegments ? kLongestJitBucket : getGpuLeaf(strategy, layout) / 2;
      // A staged kernel's warps all compute, whether they have a leaf or not.
      int64_t mostStep = op.isStaged() ? getGpuLeaf(strategy, layout) : longest;
      for (int64_t length = 2; length <= longest;
           length += std::min(length, mostStep))
        buckets.push_back(length);
      buckets.push_back(std::nullopt);
      return buckets;
    }
    if (isRows)
      llvm::append_range(buckets, kRowBuckets);
    else
      buckets.push_back(kShortColumnBucket);
    if (!isRows && op.isStaged())
      llvm::append_range(
          buckets, ArrayRef(kHeldColumnBuckets).take_front(isForJit ? 2 : 1));
    if (knowsSegments) {
      int64_t leaf = std::min(getGpuLeaf(strategy, layout), kLongRowBucket);
      buckets.push_back(leaf);
      if (isRows && options.maxWarps > 4)
        buckets.push_back(4 * leaf);
      // Columns that one block can hold need no crew.
      if (!isRows && isForJit && op.isStaged())
        for (int64_t warps = 2; warps <= getMostColumnWarps(); warps *= 2)
          buckets.push_back(warps * leaf);
    }
    buckets.push_back(std::nullopt);
    return buckets;
  }

  int64_t getWidestLoad(GpuStrategy strategy, std::optional<int64_t> length) {
    int64_t width =
        std::min(kWidestLoadBytes / getLoadedBytes(op, layout, strategy),
                 options.maxLoadWidth);
    if (strategy == GpuStrategy::Columns)
      return std::min(width, getMostSharedSlices());
    if (strategy == GpuStrategy::NarrowColumns)
      return std::min(
          {width, kWidestOrderedLoad,
           std::max<int64_t>(kStateBytesPerThread / stateBytes, 1)});
    width = std::min(width, length.value_or(width));
    if (layout.isExact)
      return width;
    // Terms that wait for a second sweep take a whole register each.
    return std::min(width, kWidestOrderedLoad / (sweeps > 1 ? 2 : 1));
  }

  /// The version with the widest loads that can occur, and one for the rest.
  void addVersions(GpuStrategy strategy, std::optional<int64_t> length) {
    Offsets aligned(layout.getNumInputs(), 0);
    GpuVersionAttr narrow = createVersion(strategy, length, 1);
    for (int64_t width =
             llvm::bit_floor<uint64_t>(getWidestLoad(strategy, length));
         width > 1; width /= 2) {
      GpuVersionAttr version = createVersion(strategy, length, width);
      if (!holdsTooMuch(version, narrow) &&
          !fits(version, layout, aligned).isFalse()) {
        versions.push_back(version);
        break;
      }
    }
    versions.push_back(narrow);
  }

  /// Wider loads give a leaf to fewer threads, so each has more to hold. That
  /// rules out `version` for a staged op if its threads then need many
  /// registers, and more than they would in the `narrow` one.
  bool holdsTooMuch(GpuVersionAttr version, GpuVersionAttr narrow) const {
    if (!op.isStaged() || version.getStrategy() == GpuStrategy::NarrowColumns)
      return false;
    return GpuGrid(layout, version).elementsOfThread > kMostHeldElements ||
           Holding(op, layout, version).bytes >
               std::max(Holding(op, layout, narrow).bytes, kMostHeldBytes);
  }

  /// How many slices of each thread fit in a full block's shared memory.
  int64_t getMostSharedSlices() const {
    return std::max<int64_t>(countSharedStates(target, stateBytes) /
                                 (getMostWarps() * kWarpLanes),
                             1);
  }

  /// The warps of a column meet in shared memory, with a state for each thread.
  /// So very wide states get smaller blocks.
  int64_t getMostColumnWarps() const {
    int64_t fitting = countSharedStates(target, stateBytes) / kWarpLanes;
    return std::clamp<int64_t>(llvm::bit_floor<uint64_t>(fitting), 1,
                               options.maxWarps);
  }

  /// The lanes that share a leaf of `length`, and the loads of each.
  std::pair<int64_t, int64_t> spreadRow(int64_t length, int64_t width) const {
    int64_t vectors = llvm::divideCeilSigned(length, width);
    if (layout.isExact) {
      int64_t lanes = std::min(ceilPower(vectors),
                               std::clamp(ceilPower(vectors) / kLoadsPerLane,
                                          kFewestLanes, kWarpLanes));
      if (length == getGpuLeaf(GpuStrategy::Rows, layout))
        lanes = kWarpLanes;
      return {lanes, llvm::divideCeilSigned(vectors, lanes)};
    }
    int64_t perRun = std::min(kRowLanes / width, ceilPower(vectors));
    int64_t runs = llvm::divideCeilSigned(length, kRowRun);
    if (runs == 1)
      return {perRun, llvm::divideCeilSigned(vectors, perRun)};
    int64_t runsAtOnce = std::min(ceilPower(runs), kWarpLanes / perRun);
    return {runsAtOnce * perRun,
            llvm::divideCeilSigned(runs, runsAtOnce) * kRunSteps};
  }

  GpuVersionAttr createNarrowVersion(int64_t width) {
    int64_t warps =
        std::min(kWidestDeal / (kWarpLanes * width), getMostWarps());
    return GpuVersionAttr::get(op.getContext(), GpuStrategy::NarrowColumns,
                               width, kColumnLoads, /*lanes_per_row=*/1,
                               kWidestDeal / warps, /*warps_per_row=*/1, warps,
                               /*blocks_per_row=*/0);
  }

  GpuVersionAttr createVersion(GpuStrategy strategy,
                               std::optional<int64_t> length, int64_t width) {
    if (strategy == GpuStrategy::NarrowColumns)
      return createNarrowVersion(width);
    bool isRows = strategy == GpuStrategy::Rows;
    int64_t leaf = getLongestGpuLeaf(strategy, layout, width);
    int64_t longest = std::min(length.value_or(leaf), leaf);
    auto [lanes, loads] =
        isRows
            ? spreadRow(longest, width)
            : std::pair<int64_t, int64_t>(1, std::min(longest, kColumnLoads));
    bool isHeldBucket = !isRows && op.isStaged() && longest < leaf &&
                        !layout.reduced.back().extent.getConstant();
    if (isHeldBucket)
      loads = longest;
    Index slices = countPoints(layout.kept);
    // 0 stands for any number of leaves, warps or blocks.
    int64_t leaves =
        !length ? 0
                : LeafCount(max(countPoints(layout.getSegmentGroups()), 1),
                            ceilDiv(*length, leaf))
                      .total.getConstant()
                      .value_or(0);

    // A thread with little to load takes further leaves, if there are enough.
    int64_t atOnce = isRows ? kWarpLanes / lanes : kWarpLanes * width;
    int64_t wanted = leaves == 1 ? kBytesInFlight : kBytesInFlightOfShare;
    int64_t loadsAtOnce = !isRows && op.isStaged() ? longest : loads;
    int64_t turns = llvm::divideCeilSigned(
        wanted, loadsAtOnce * width * getLoadedBytes(op, layout, strategy));
    int64_t mostStates = !isRows && leaves != 1
                             ? getMostSharedSlices()
                             : kStateBytesPerThread / stateBytes;
    turns = std::clamp<int64_t>(mostStates / (isRows ? 1 : width), 1,
                                std::min(turns, kMostTurns));
    Index threads = ceilDiv(slices * leaves, atOnce) * kWarpLanes;
    if (leaves != 0 && (threads < kThreadsToFillDevice).isTrue())
      turns = 1;
    // Where shuffles are barriers, the comparisons of several turns would live
    // across them. PoCL 3.1 packs those into a mask, and then misreads its
    // bits.
    if (isRows && !target.hasShuffles)
      turns = 1;
    if (isRows && leaves != 1)
      turns = llvm::bit_floor<uint64_t>(turns);
    int64_t rowsPerWarp = atOnce * turns;

    int64_t leavesPerWarp =
        isRows ? std::min(ceilPower(std::max<int64_t>(leaves, 1)), rowsPerWarp)
               : 1;
    Index sliceWarps = ceilDiv(slices * leavesPerWarp, rowsPerWarp);
    int64_t warps = llvm::divideCeilSigned(leaves, leavesPerWarp);
    // A column's threads are few and long, so smaller blocks spread them
    // better.
    int64_t maxWarps = isRows ? options.maxWarps : getMostColumnWarps();
    if (!isRows && warps > maxWarps && maxWarps == kMostWarps &&
        (sliceWarps * warps < kBlocksToFillDevice * maxWarps).isTrue())
      maxWarps /= 2;
    // Several blocks share such a row in any case. A crew keeps large blocks,
    // since its size limits the rows that it can hold.
    if (isRows && !op.isStaged() && (warps == 0 || warps > maxWarps))
      maxWarps = std::min(maxWarps, kWarpsOfSmallBlock);
    int64_t warpsPerRow = warps != 0 ? std::min(warps, maxWarps) : maxWarps;
    int64_t blocksPerRow = leaves != 1 && warps == 1
                               ? 0
                               : llvm::divideCeilSigned(warps, warpsPerRow);
    int64_t blockWarps = isRows || op.isStaged()
                             ? std::min(maxWarps, kWarpsOfSmallBlock)
                             : maxWarps;
    int64_t groups = std::max<int64_t>(blockWarps / warpsPerRow, 1);
    groups = std::clamp<int64_t>(sliceWarps.getConstant().value_or(groups), 1,
                                 groups);
    return GpuVersionAttr::get(op.getContext(), strategy, width, loads, lanes,
                               rowsPerWarp, warpsPerRow, warpsPerRow * groups,
                               blocksPerRow);
  }

  mutable StridedOp op;
  RedTileGpuOptions options;
  bool isForJit;
  GpuTarget target;
  Layout layout;
  int64_t stateBytes;
  unsigned sweeps;
  SmallVector<GpuVersionAttr> versions;
};
} // namespace

GpuScheduleAttr red::findTunedGpuSchedule(const Tuning &tuning, StridedOp op,
                                          const Layout &layout) {
  return cast_if_present<GpuScheduleAttr>(
      tuning.find(op, layout, [&](Attribute stored) -> Attribute {
        auto own = dyn_cast_if_present<GpuScheduleAttr>(stored);
        if (!own || failed(verifyLimits([&] { return op.emitOpError(); }, own)))
          return nullptr;
        // Whether the operands are small is for each op to say.
        own = GpuScheduleAttr::get(
            op.getContext(), fitsNarrowIndices(op) ? own.getIndexBits() : 64,
            own.getMaxBlocks(), own.getVersions());
        return succeeded(verifyGpuSchedule(op, own, layout)) ? own : nullptr;
      }));
}

LogicalResult red::tileForGpu(Operation *root,
                              const RedTileGpuOptions &options) {
  auto error = [&] { return emitError(root->getLoc()); };
  if (!llvm::is_contained({1, 2, 4, 8}, options.maxWarps) ||
      options.maxLoadWidth < 1)
    return error() << "expected 1, 2, 4 or 8 for `max-warps` and a positive "
                      "`max-load-width`, found "
                   << options.maxWarps << " and " << options.maxLoadWidth;
  std::optional<Tuning> tuning =
      Tuning::read(options.tuning, GpuTarget::of(root).name, root->getLoc());
  if (!tuning ||
      failed(
          verifyLimits(error, GpuScheduleAttr::get(root->getContext(), 64,
                                                   options.maxBlocks, {}))) ||
      failed(normalizeReductions(root)))
    return failure();
  for (StridedOp op : collectOps<StridedOp>(root)) {
    GpuScheduleAttr given = op.getGpuSchedule();
    if (given && failed(verifyLimits([&] { return op.emitOpError(); }, given)))
      return failure();
    if (given || !op.getFormInfo().hasVersions)
      continue;
    GpuScheduleAttr tuned =
        findTunedGpuSchedule(*tuning, op, Layout::read(op, {}, nullptr));
    op.setScheduleAttr(tuned ? tuned : Tiler(op, options).getSchedule());
  }
  return success();
}

GpuScheduleAttr red::createJitGpuSchedule(StridedOp op) {
  return op.getFormInfo().hasVersions
             ? Tiler(op, {}, /*isForJit=*/true).getSchedule()
             : nullptr;
}

SearchSpace red::getGpuSearchSpace(StridedOp op) {
  auto varyLimits = [op](Attribute) {
    SmallVector<Attribute> schedules;
    RedTileGpuOptions options;
    for (int64_t width : {16, 8, 4, 2, 1})
      for (int64_t warps : {8, 4, 2, 1}) {
        options.maxLoadWidth = width;
        options.maxWarps = warps;
        if (StridedOp(op).getFormInfo().hasVersions)
          schedules.push_back(Tiler(op, options).getSchedule());
      }
    return schedules;
  };
  return {{varyLimits}, [](Attribute schedule) { return schedule; }};
}

namespace {
struct TileGpu final : red::impl::RedTileGpuBase<TileGpu> {
  using RedTileGpuBase::RedTileGpuBase;
  void runOnOperation() override {
    if (failed(tileForGpu(getOperation(), {maxLoadWidth, maxWarps, maxBlocks,
                                           wideIndices, tuning})))
      signalPassFailure();
  }
};
} // namespace
