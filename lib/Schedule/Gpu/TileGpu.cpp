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
static constexpr int64_t kBytesInFlight = 32;
/// With fewer threads than a large GPU holds, more of them beat busier ones.
static constexpr int64_t kThreadsToFillDevice = 1 << 18;
/// A short row gets lanes for this many loads each, which saves shuffles,
static constexpr int64_t kLoadsPerLane = 4;
/// but at least this many if it can use them, so that they read whole sectors.
static constexpr int64_t kFewestLanes = 8;
/// The states of a thread's slices stay in its registers if they are this
/// small.
static constexpr int64_t kStateBytesPerThread = 192;
/// The lengths up to which dynamic slices get a kernel of their own.
static constexpr int64_t kRowBuckets[] = {4, 16, 64, 256};
static constexpr int64_t kColumnBuckets[] = {4, kGpuColumnRun};

static int64_t ceilPower(int64_t number) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(number));
}

namespace {
class Tiler {
public:
  Tiler(StridedOp op, const RedTileGpuOptions &options)
      : op(op), options(options), layout(Layout::read(op, {}, nullptr)),
        stateBytes(createCombiners(op, kGpuInstructions).getStateBytes()) {
    for (Value input : op.getInputs())
      elementBytes = std::max(elementBytes, getElementBytes(input));
  }

  GpuScheduleAttr getSchedule() {
    for (GpuStrategy strategy :
         {GpuStrategy::Rows, GpuStrategy::NarrowColumns, GpuStrategy::Columns})
      if (!isInGpuFamily(layout, getFamily(strategy)).isFalse())
        for (std::optional<int64_t> length : getBuckets(strategy))
          addVersions(strategy, length);
    return GpuScheduleAttr::get(
        op.getContext(),
        fitsNarrowIndices(op) && !options.wideIndices ? 32 : 64,
        options.maxBlocks, versions);
  }

private:
  /// The longest slices of each version; none stands for any.
  SmallVector<std::optional<int64_t>> getBuckets(GpuStrategy strategy) {
    GpuShape shape(layout, strategy);
    if (std::optional<int64_t> length = shape.length.getConstant())
      return {std::max<int64_t>(*length, 1)};
    SmallVector<std::optional<int64_t>> buckets;
    if (strategy == GpuStrategy::Rows) {
      llvm::append_range(buckets, kRowBuckets);
      buckets.push_back(shape.perWarp);
      if (options.maxWarps > 4)
        buckets.push_back(4 * shape.perWarp);
    } else if (strategy == GpuStrategy::Columns) {
      llvm::append_range(buckets, kColumnBuckets);
    }
    buckets.push_back(std::nullopt);
    return buckets;
  }

  /// The version with the widest loads that can occur, and one for the rest.
  void addVersions(GpuStrategy strategy, std::optional<int64_t> length) {
    Offsets aligned(layout.getNumInputs(), 0);
    int64_t width =
        std::min(kWidestLoadBytes / elementBytes, options.maxLoadWidth);
    if (strategy == GpuStrategy::Rows)
      width = std::min(width, length.value_or(width));
    else
      width = std::min(width, getMostSharedSlices());
    for (width = llvm::bit_floor<uint64_t>(width); width > 1; width /= 2) {
      GpuVersionAttr version = createVersion(strategy, length, width);
      if (!fits(version, layout, aligned).isFalse()) {
        versions.push_back(version);
        break;
      }
    }
    versions.push_back(createVersion(strategy, length, 1));
  }

  /// How many slices of each thread fit in a full block's shared memory.
  int64_t getMostSharedSlices() const {
    return std::max<int64_t>(
        kSharedMemoryBytes / (kGpuRunsPerNarrowPart * kWarpLanes * stateBytes),
        1);
  }

  GpuVersionAttr createVersion(GpuStrategy strategy,
                               std::optional<int64_t> length, int64_t width) {
    GpuShape shape(layout, strategy);
    bool isRows = strategy == GpuStrategy::Rows;
    // The order fixes how much of a narrow column a block takes.
    int64_t maxWarps = strategy == GpuStrategy::NarrowColumns
                           ? kGpuRunsPerNarrowPart
                           : options.maxWarps;
    int64_t warps = length ? llvm::divideCeilSigned(*length, shape.perWarp) : 0;
    int64_t warpsPerRow = length ? std::min(warps, maxWarps) : maxWarps;
    int64_t blocksPerRow = llvm::divideCeilSigned(warps, warpsPerRow);

    int64_t leaf = isRows ? shape.perWarp : kGpuColumnLeaf;
    int64_t loads = std::min(length.value_or(leaf), leaf);
    int64_t lanes = 1;
    if (isRows) {
      int64_t vectors = llvm::divideCeilSigned(loads, width);
      lanes = std::min(ceilPower(vectors),
                       std::clamp(ceilPower(vectors) / kLoadsPerLane,
                                  kFewestLanes, kWarpLanes));
      if (loads == leaf)
        lanes = kWarpLanes;
      loads = llvm::divideCeilSigned(vectors, lanes);
    }

    // A thread with little to load takes further slices, if there are enough.
    int64_t atOnce = isRows ? kWarpLanes / lanes : kWarpLanes * width;
    int64_t turns =
        llvm::divideCeilSigned(kBytesInFlight, loads * width * elementBytes);
    int64_t mostSlices = warpsPerRow > 1 ? getMostSharedSlices()
                                         : kStateBytesPerThread / stateBytes;
    turns = std::clamp<int64_t>(mostSlices / (isRows ? 1 : width), 1, turns);
    Index threads = ceilDiv(shape.slices, atOnce) * kWarpLanes *
                    std::max<int64_t>(warps, 1);
    if ((length && (threads < kThreadsToFillDevice).isTrue()) ||
        (isRows && warps != 1))
      turns = 1;

    int64_t rowsPerWarp = atOnce * turns;
    int64_t groups = std::max<int64_t>(options.maxWarps / warpsPerRow, 1);
    if (std::optional<int64_t> slices = shape.slices.getConstant())
      groups = std::clamp<int64_t>(llvm::divideCeilSigned(*slices, rowsPerWarp),
                                   1, groups);
    return GpuVersionAttr::get(op.getContext(), strategy, width, loads, lanes,
                               rowsPerWarp, warpsPerRow, warpsPerRow * groups,
                               blocksPerRow);
  }

  StridedOp op;
  const RedTileGpuOptions &options;
  Layout layout;
  int64_t stateBytes;
  /// Of the widest input.
  int64_t elementBytes = 1;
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
      Tuning::read(options.tuning, Tuning::kGpuTarget, root->getLoc());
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
    if (given || op.getRole() != Role::Reduce)
      continue;
    GpuScheduleAttr tuned =
        findTunedGpuSchedule(*tuning, op, Layout::read(op, {}, nullptr));
    op.setScheduleAttr(tuned ? tuned : Tiler(op, options).getSchedule());
  }
  return success();
}

SearchSpace red::getGpuSearchSpace(StridedOp op) {
  auto varyLimits = [op](Attribute) {
    SmallVector<Attribute> schedules;
    RedTileGpuOptions options;
    for (int64_t width : {16, 8, 4, 2, 1})
      for (int64_t warps : {8, 4, 2, 1}) {
        options.maxLoadWidth = width;
        options.maxWarps = warps;
        if (StridedOp(op).getRole() == Role::Reduce)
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
