#include "red/Schedule/Cpu/TileCpu.h"

#include "PassDetail.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/CpuTiles.h"
#include "red/Support/Words.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Layout/CanonicalizeLayout.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDTILECPU
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// Whether some input is sure to skip elements along the vectors of `family`.
static bool hasGaps(const Layout &layout, Family family) {
  return llvm::any_of(getVectorStrides(layout, family),
                      [](Index stride) { return (abs(stride) > 1).isTrue(); });
}

namespace {
class Tiler {
public:
  Tiler(StridedOp op, const Layout &layout, const CpuTarget &target,
        const RedTileCpuOptions &options, int64_t bits)
      : op(op), target(target), options(options), layout(layout),
        combiners(createCombiners(op, target.instructions)),
        sizes(combiners.getTraits(), bits) {}

  /// The versions to compile. For each family that the layout may turn out to
  /// be in, these are the candidates that may fit, best first. A family's list
  /// ends with the first candidate that is sure to fit.
  SmallVector<CpuVersionAttr> getVersions(std::optional<CpuStrategy> forced) {
    SmallVector<CpuVersionAttr> versions;
    for (Family family : kFamilies) {
      if (isInCpuFamily(layout, family).isFalse())
        continue;
      for (CpuVersion candidate : getCandidates(forced)) {
        if (getFamily(candidate.strategy) != family)
          continue;
        CpuVersionAttr version = createVersion(candidate);
        Condition usable = fits(version, layout);
        if (!usable.isFalse() && !llvm::is_contained(versions, version))
          versions.push_back(version);
        if (usable.isTrue())
          break;
      }
    }
    return versions;
  }

private:
  /// Adds the strategies for short slices and narrow slabs. For a dynamic
  /// extent, each value that gets a version costs compile time. So fewer values
  /// get one if the kind's code is large, or if other reduced axes make short
  /// slices unlikely.
  void addPackedCandidates(SmallVectorImpl<CpuVersion> &candidates) {
    bool hasSegments = layout.reduced.size() > 1;
    const CombinerTraits &traits = combiners.getTraits();
    bool isLarge =
        traits.sweeps > 1 || (traits.needsAscendingSteps &&
                              !isInCpuFamily(layout, Family::Row).isTrue());
    int64_t cost = (isLarge ? 2 : 1) * (hasSegments ? 2 : 1);
    std::optional<int64_t> length = layout.reduced.back().extent.getConstant();
    // Each version of a staged op is compiled for every stage.
    if (op.isStaged() && !length)
      return;
    auto addPackedRows = [&](int64_t exactly, bool strided = false) {
      candidates.push_back(
          {CpuStrategy::PackedRows, {exactly, exactly}, {}, strided});
    };
    if (!length) {
      int64_t longest = kLongestDynamicPackedRow / cost;
      for (int64_t each = 1; each <= longest; ++each)
        addPackedRows(each);
      addPackedRows(2 * longest);
    } else if (*length >= 1 && *length <= kMostPackedElements) {
      addPackedRows(*length);
      if (!op.isStaged() && (*length <= kLongestPickedRow * traits.sweeps ||
                             hasGaps(layout, Family::Row)))
        addPackedRows(*length, /*strided=*/true);
    }
    if (!op.isStaged() && (length || !hasSegments) && hasSeveralFields())
      candidates.push_back(
          {CpuStrategy::TransposedRows, {0, getLongestTransposedRow()}});
    if (length || cost == 1)
      candidates.push_back({CpuStrategy::ShortRows, {0, getLongestShortRow()}});

    if (layout.kept.back().extent.getConstant() ||
        (!hasSegments && !op.isStaged()))
      for (int64_t most : getPackedWidths()) {
        CpuVersion::Limits width{most > kMostPackedColumns ? 0 : most, most};
        candidates.append(
            {{CpuStrategy::PackedColumns, {0, kLongestShortColumn}, width},
             {CpuStrategy::PackedColumns, {}, width}});
      }
  }

  /// Adds the strategies for slices of many short segments, as in x[:, :5].
  void addSegmentCandidates(SmallVectorImpl<CpuVersion> &candidates) {
    auto add = [&](CpuStrategy strategy, int64_t longest) {
      candidates.emplace_back(CpuVersion{strategy, {0, longest}})
          .acrossSegments = true;
    };
    add(CpuStrategy::TransposedRows, getLongestTransposedRow());
    add(CpuStrategy::ShortRows, getLongestShortRow());
    if (layout.reduced.back().extent.getConstant()) {
      add(CpuStrategy::Rows, kVectorsOfShortRow * sizes.native);
      add(CpuStrategy::Rows, std::min(getSingleLeafLength(), kRowLeaf));
    }
    add(CpuStrategy::Rows, readsLeavesTwice() ? kRowLeaf : kLongestSegment);
  }

  /// The exponent of a product does not count, since most have no need of it.
  bool hasSeveralFields() {
    const CombinerTraits &traits = combiners.getTraits();
    return traits.stateTypes.size() > (traits.multipliesFloats ? 2 : 1);
  }

  int64_t getLongestTransposedRow() {
    return chooseLongestTransposedRow(target, combiners.getTraits().sweeps,
                                      hasSeveralFields());
  }

  int64_t getLongestShortRow() {
    return getShortRowBytes(isCached().isTrue()) /
           getElementBytes(op.getInputs().front());
  }

  /// The widths of slab that get a packed version. A static width of up to
  /// kMostPackedColumns has code of its own. If vectors have lanes enough for
  /// wider slabs, one version takes all other widths, and all dynamic ones.
  SmallVector<int64_t> getPackedWidths() {
    std::optional<int64_t> width = layout.kept.back().extent.getConstant();
    int64_t widest = getWidestPackedSlab(sizes.native);
    if (widest > kMostPackedColumns && (!width || *width > kMostPackedColumns))
      return {widest};
    return llvm::to_vector(llvm::seq<int64_t>(
        2, std::min(sizes.native / 2, kMostPackedColumns) + 1));
  }

  /// Whether the kind passes over each leaf twice, as `logsumexp` does. It then
  /// reads one leaf at a time, so that the leaf stays in L1. It has arithmetic
  /// enough to hide the wait for a single stream.
  bool readsLeavesTwice() { return combiners.getTraits().serialSweeps > 1; }
  Condition isCached() {
    return countBytes(op, layout) <= getCachedBytes(target);
  }

  /// Rows up to this long get a version of `rows` that cannot merge leaves or
  /// stop early. The code for those would slow them by 10 to 20%.
  int64_t getSingleLeafLength() {
    if (!combiners.getTraits().canBeDecided)
      return sizes.rowLeaf;
    return std::min(sizes.rowLeaf, getLongestUnaskedRow(
                                       getElementBytes(op.getInputs().front()),
                                       combiners.getTraits().isDecidedSoon));
  }

  /// Every version that is worth having for this op, best first.
  SmallVector<CpuVersion> getCandidates(std::optional<CpuStrategy> forced) {
    SmallVector<CpuVersion> candidates;
    // A forced strategy goes first. One that packs is not added here: it needs
    // a size, and is among the first candidates below anyway.
    if (forced && describe(*forced).packs == Packs::Nothing)
      candidates.push_back({*forced, {0, describe(*forced).mostLength}});
    if (options.packs && !op.isStaged())
      addSegmentCandidates(candidates);
    if (options.packs)
      addPackedCandidates(candidates);

    int64_t longRow = sizes.rowLeaf * (readsLeavesTwice() ? 1 : kLongRowLeaves);
    // Several such rows would not stay in the cache from one stage to the next.
    if (op.isStaged())
      longRow = std::min(longRow, kLongestKeptRow);
    Index length = layout.reduced.back().extent;
    // Short rows get versions that are cheaper to finish, and that have no loop
    // over runs (Order.h), which would add a fifth to their instructions.
    if (options.packs && length.getConstant()) {
      candidates.push_back(
          {CpuStrategy::Rows, {0, kVectorsOfShortRow * sizes.native}});
      if (!layout.isExact)
        candidates.push_back({CpuStrategy::Rows, {0, kRowRun}});
    }
    if (layout.reduced.size() == 1 || length.getConstant())
      candidates.push_back({CpuStrategy::Rows, {0, getSingleLeafLength()}});
    // With fewer rows than streams, `rows` would read some of them twice.
    CpuVersion rows{CpuStrategy::Rows, {0, longRow - 1}};
    rows.width.least = getStreams(rows);
    if (longRow > getSingleLeafLength() || layout.reduced.size() > 1)
      candidates.push_back(rows);
    candidates.append({{CpuStrategy::LongRows},
                       {CpuStrategy::Rows, {}, {}, /*strided=*/true},
                       {CpuStrategy::NarrowColumns},
                       {CpuStrategy::NarrowColumns, {}, {}, /*strided=*/true},
                       {CpuStrategy::Columns, {0, kLongestShortColumn}},
                       {CpuStrategy::Columns},
                       {CpuStrategy::Columns, {}, {}, /*strided=*/true}});
    return candidates;
  }

  CpuVersionAttr createVersion(CpuVersion candidate) {
    candidate.strip = options.strip ? options.strip : getStrip(candidate);
    candidate.streams = getStreams(candidate);
    candidate.prefetch = getPrefetch(candidate);
    return candidate.toAttr(op.getContext());
  }

  int64_t getPrefetch(CpuVersion candidate) {
    StrategyInfo info = describe(candidate.strategy);
    if (candidate.strided || isCached().isTrue())
      return 0;
    // The hardware fetches neighbouring rows better by itself. But it knows
    // nothing of the next strip of a staged op.
    if (info.streams == Streams::NeighbouringRows && !op.isStaged())
      return 0;
    // Packed slabs are read in batches, so the whole next batch is prefetched.
    if (info.packs == Packs::Width)
      return kStreams * kColumnPrefetchBytes;
    if (info.family != Family::Row)
      return kColumnPrefetchBytes;
    return info.hasDistantStreams() && getStreams(candidate) > 1
               ? kPrefetchBytes
               : kStreams * kPrefetchBytes;
  }

  int64_t getStrip(CpuVersion candidate) {
    CpuStrategy strategy = candidate.strategy;
    if (describe(strategy).streams == Streams::LeavesOfOneRow)
      return 1;
    const CombinerTraits &traits = combiners.getTraits();
    // Tall slabs in memory get a narrow strip, but only if their width is a
    // power of two. Others would leave the last slabs of each strip unpacked.
    if (strategy == CpuStrategy::PackedColumns &&
        llvm::isPowerOf2_64(candidate.width.most) &&
        (layout.reduced.back().extent > getColumnSteps(traits) && !isCached())
            .isTrue())
      return kVectorsOfTallSlabs * sizes.native;
    int64_t strip = getStripBytes(target) / combiners.getStateBytes();
    if (strategy == CpuStrategy::Columns &&
        candidate.length.most != kLongestShortColumn)
      strip = traits.serialSweeps == 1
                  ? std::min(kColumnRunBytes /
                                 getElementBytes(op.getInputs().front()),
                             getColumnStateBytes(target) /
                                 std::max(traits.accumulatorBits / 8,
                                          combiners.getStateBytes()))
                  : getSweptTwiceBytes(target) / getColumnSteps(traits) * 8 /
                        traits.laneBits;
    return std::clamp<int64_t>(strip, 64, 8192) / 64 * 64;
  }

  int64_t getStreams(CpuVersion candidate) {
    Streams streams = describe(candidate.strategy).streams;
    if (streams == Streams::NeighbouringRows)
      return getShortRowsAtOnce(target);
    // Neighbouring rows take fewer instructions, and quarters read memory
    // faster.
    if (streams == Streams::QuartersOfLeaf)
      return candidate.strided || isCached().isTrue() ? 1 : kColumnStreams;
    if (streams == Streams::Fixed ||
        (streams == Streams::LeavesOfOneRow && readsLeavesTwice()))
      return 1;
    // Strided rows take an instruction for each element. They are not bound by
    // memory, so more streams would gain nothing.
    if (candidate.strided ||
        llvm::any_of(layout.reduced.back().strides,
                     [](Index stride) { return (abs(stride) > 1).isTrue(); }))
      return 1;
    // Each row has its own accumulators. A quarter of the registers stay free,
    // but a second stream is worth a few spills.
    int64_t perRow = llvm::divideCeil(
        sizes.row * combiners.getTraits().accumulatorBits, sizes.bits);
    int64_t rows = getAccumulatorRegisters(target) / perRow;
    return static_cast<int64_t>(
        llvm::bit_floor<uint64_t>(std::clamp<int64_t>(rows, 2, kStreams)));
  }

  StridedOp op;
  const CpuTarget &target;
  const RedTileCpuOptions &options;
  const Layout &layout;
  CombinerSet combiners;
  VectorSizes sizes;
};
} // namespace

static LogicalResult verifyOptions(Location loc,
                                   const RedTileCpuOptions &options) {
  auto error = [&] { return emitError(loc); };
  if (!options.strategy.empty() && !symbolizeCpuStrategy(options.strategy))
    return error() << "expected "
                   << spellChoices(llvm::map_to_vector(listCpuStrategies(),
                                                       stringifyCpuStrategy))
                   << ", found '" << options.strategy << "'";
  // The numbers have the limits that they would have in a schedule.
  MLIRContext *context = loc.getContext();
  CpuVersion version{CpuStrategy::Rows};
  version.strip = options.strip ? options.strip : 1;
  return verifyLimits(
      error, CpuScheduleAttr::get(context, options.cpu,
                                  options.vectorBits ? options.vectorBits : 128,
                                  options.grain ? options.grain : 1,
                                  version.toAttr(context)));
}

static CpuScheduleAttr chooseCpuSchedule(StridedOp op, const Layout &layout,
                                         const CpuTarget &target,
                                         const RedTileCpuOptions &options) {
  int64_t bits = options.vectorBits ? options.vectorBits : target.vectorBits;
  SmallVector<CpuVersionAttr> versions;
  if (op.getFormInfo().hasVersions)
    versions = Tiler(op, layout, target, options, bits)
                   .getVersions(symbolizeCpuStrategy(options.strategy));
  return CpuScheduleAttr::get(op.getContext(), options.cpu, bits,
                              options.grain ? options.grain : kGrainBytes,
                              versions,
                              op.getForm() == Form::Contraction
                                  ? chooseCpuTiles(op, layout, target, bits)
                                  : nullptr);
}

/// The valid schedule that `tuning` has for `op`, or null. Its CPU is renamed
/// to `cpu`, since the file may say "znver4" where the user said "native".
static CpuScheduleAttr findTunedCpuSchedule(const Tuning &tuning, StridedOp op,
                                            const Layout &layout,
                                            StringRef cpu) {
  return cast_if_present<CpuScheduleAttr>(
      tuning.find(op, layout, [&](Attribute stored) -> Attribute {
        auto own = dyn_cast_if_present<CpuScheduleAttr>(stored);
        if (!own || op.getForm() == Form::Contraction ||
            failed(verifyLimits([&] { return op.emitOpError(); }, own)) ||
            failed(verifyCpuSchedule(op, own, layout)))
          return nullptr;
        return CpuScheduleAttr::get(op.getContext(), cpu, own.getVectorBits(),
                                    own.getGrain(), own.getVersions());
      }));
}

CpuScheduleAttr red::chooseOneCpuVersion(const Tuning &tuning, StridedOp op,
                                         const Layout &layout,
                                         const CpuTarget &target,
                                         StringRef cpu) {
  RedTileCpuOptions options;
  options.cpu = cpu;
  Index slices = countPoints(layout.kept);
  options.packs =
      (slices >= kFewestPackedSlices ||
       countPoints(layout.getSegmentGroups()) >= kFewestPackedSegments ||
       slices * countPoints(layout.reduced) >= kFewestPackedElements)
          .isTrue();
  CpuScheduleAttr schedule = findTunedCpuSchedule(tuning, op, layout, cpu);
  if (!schedule)
    schedule = chooseCpuSchedule(op, layout, target, options);
  if (schedule.getVersions().empty())
    return schedule;

  CpuVersion chosen = CpuVersion::from(*llvm::find_if(
      schedule.getVersions().drop_back(), [&](CpuVersionAttr version) {
        return canRun(version, layout).isTrue();
      }));
  // The version was chosen for constant strides, but it is compiled for `op`,
  // where some are dynamic. If they skip elements, it must become `strided`.
  chosen.strided =
      chosen.strided || hasGaps(layout, getFamily(chosen.strategy));
  return CpuScheduleAttr::get(op.getContext(), cpu, schedule.getVectorBits(),
                              schedule.getGrain(),
                              chosen.toAttr(op.getContext()));
}

LogicalResult red::tileForCpu(Operation *root, RedTileCpuOptions options) {
  // A pipeline that finishes a partly lowered module makes maps of its copies.
  // Those must be for the same CPU as the ops that have a schedule already.
  for (StridedOp op : collectOps<StridedOp>(root))
    if (op.getCpuSchedule() && options.cpu == RedTileCpuOptions().cpu)
      options.cpu = op.getCpuSchedule().getCpu();
  std::optional<CpuTarget> target =
      CpuTarget::lookup(options.cpu, root->getLoc());
  if (!target || failed(verifyOptions(root->getLoc(), options)) ||
      failed(normalizeReductions(root)))
    return failure();
  std::optional<Tuning> tuning =
      Tuning::read(options.tuning, target->name, root->getLoc());
  if (!tuning)
    return failure();
  for (StridedOp op : collectOps<StridedOp>(root)) {
    if (CpuScheduleAttr given = op.getCpuSchedule()) {
      if (failed(verifyLimits([&] { return op.emitOpError(); }, given)))
        return failure();
      continue;
    }
    Layout layout = Layout::read(op, {}, nullptr);
    CpuScheduleAttr tuned =
        findTunedCpuSchedule(*tuning, op, layout, options.cpu);
    op.setScheduleAttr(tuned ? tuned
                             : chooseCpuSchedule(op, layout, *target, options));
  }
  return success();
}

namespace {
struct TileCpu final : red::impl::RedTileCpuBase<TileCpu> {
  using RedTileCpuBase::RedTileCpuBase;
  void runOnOperation() override {
    if (failed(tileForCpu(getOperation(), {cpu, strategy, vectorBits, strip,
                                           grain, packs, tuning})))
      signalPassFailure();
  }
};
} // namespace
