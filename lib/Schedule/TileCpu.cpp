#include "red/Schedule/TileCpu.h"

#include "PassDetail.h"
#include "red/Schedule/CpuSchedule.h"
#include "red/Transforms/Transforms.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDTILECPU
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// Waking a thread costs about as much as reading this from a cache.
static constexpr int64_t kGrainBytes = 128 << 10;
/// A strip's accumulators or states fill at most half of a 32 KiB L1 cache.
static constexpr int64_t kStripBytes = 16 << 10;
/// Each row of a strip of columns is a run for the prefetcher. Long runs are
/// worth more than accumulators that stay in L1.
static constexpr int64_t kColumnRunBytes = 16 << 10;
static constexpr int64_t kColumnStateBytes = 48 << 10;
/// A strip that is swept twice stays in L2 if each row is this wide.
static constexpr int64_t kSweptTwiceRowBytes = 4 << 10;
/// Several streams read memory 10 to 25% faster than one; more than four don't.
static constexpr int64_t kStreams = 4;
/// Up to here, shuffling rows apart is cheaper than folding a vector for each.
static constexpr int64_t kLongestPackedRow = 16;
/// Where the length is dynamic, each up to this gets such a version. Kinds that
/// sweep twice have far more code for each element, and stop at half of it.
static constexpr int64_t kLongestDynamicPackedRow = 8;
/// From this many leaves on, streams within one row are seldom left idle.
static constexpr int64_t kLongRowLeaves = 16;
/// From this many on, screening them costs less than searching them all.
static constexpr int64_t kScreenedRowLeaves = 4;

namespace {
struct Candidate {
  CpuStrategy strategy;
  int64_t extent = 0;
  bool strided = false;
};

class Tiler {
public:
  Tiler(StridedOp op, const CpuTarget &target, const RedTileCpuOptions &options,
        int64_t bits)
      : op(op), target(target), options(options),
        layout(Layout::read(op, {}, nullptr)),
        combiners(createCombiners(op, target.instructions)),
        sizes(combiners.getTraits(), bits) {}

  /// Of each family that can occur, the candidates that can fit, up to the
  /// first that is sure to.
  SmallVector<CpuVersionAttr> getVersions(std::optional<CpuStrategy> forced) {
    SmallVector<CpuVersionAttr> versions;
    for (Family family : kFamilies) {
      if (isInCpuFamily(layout, family).isFalse())
        continue;
      for (Candidate candidate : getCandidates(forced)) {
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
  /// Best first.
  SmallVector<Candidate> getCandidates(std::optional<CpuStrategy> forced) {
    SmallVector<Candidate> candidates;
    if (forced == CpuStrategy::ShortColumns)
      candidates.push_back({*forced, std::numeric_limits<int64_t>::max()});
    else if (forced && forced != CpuStrategy::PackedRows)
      candidates.push_back({*forced});

    int64_t length = layout.reduced.back().extent.getConstant().value_or(0);
    if (length >= 1 && length <= kLongestPackedRow)
      candidates.push_back({CpuStrategy::PackedRows, length});
    else
      for (int64_t each = 1;
           each * combiners.getTraits().sweeps <= kLongestDynamicPackedRow;
           ++each)
        candidates.push_back({CpuStrategy::PackedRows, each});

    int64_t longRow =
        sizes.getRowLeaf() *
        (combiners.createScreen() ? kScreenedRowLeaves : kLongRowLeaves);
    candidates.append({{CpuStrategy::LongRows, longRow},
                       {CpuStrategy::Rows},
                       {CpuStrategy::Rows, 0, /*strided=*/true},
                       {CpuStrategy::NarrowColumns},
                       {CpuStrategy::NarrowColumns, 0, /*strided=*/true},
                       {CpuStrategy::ShortColumns, kLongestShortColumn},
                       {CpuStrategy::Columns},
                       {CpuStrategy::Columns, 0, /*strided=*/true}});
    return candidates;
  }

  CpuVersionAttr createVersion(Candidate candidate) {
    return CpuVersionAttr::get(
        op.getContext(), candidate.strategy,
        options.strip ? options.strip : getStrip(candidate.strategy),
        getStreams(candidate), candidate.extent, candidate.strided);
  }

  int64_t getStrip(CpuStrategy strategy) {
    if (strategy == CpuStrategy::LongRows)
      return 1;
    const CombinerTraits &traits = combiners.getTraits();
    int64_t strip = kStripBytes / combiners.getStateBytes();
    if (strategy == CpuStrategy::Columns)
      strip =
          traits.serialSweeps == 1
              ? std::min(
                    kColumnRunBytes / getElementBytes(op.getInputs().front()),
                    kColumnStateBytes / std::max(traits.accumulatorBits / 8,
                                                 combiners.getStateBytes()))
              : kSweptTwiceRowBytes * 8 / traits.laneBits;
    return std::clamp<int64_t>(strip, 64, 8192) / 64 * 64;
  }

  int64_t getStreams(Candidate candidate) {
    if (getFamily(candidate.strategy) != Family::Row)
      return 1;
    if (candidate.strategy == CpuStrategy::PackedRows)
      return kStreams;
    // Gathering takes an instruction for each element, so memory is no limit.
    if (candidate.strided ||
        llvm::any_of(layout.reduced.back().strides,
                     [](Index stride) { return (abs(stride) > 1).isTrue(); }))
      return 1;
    // Each row has its own accumulators. A quarter of the registers stay free,
    // but a second stream is worth a few spills.
    int64_t perRow = llvm::divideCeil(
        sizes.row * combiners.getTraits().accumulatorBits, sizes.bits);
    int64_t rows = target.vectorRegisters * 3 / 4 / perRow;
    return static_cast<int64_t>(
        llvm::bit_floor<uint64_t>(std::clamp<int64_t>(rows, 2, kStreams)));
  }

  StridedOp op;
  const CpuTarget &target;
  const RedTileCpuOptions &options;
  Layout layout;
  CombinerSet combiners;
  VectorSizes sizes;
};
} // namespace

/// The attributes' own verifiers know the limits of the numbers.
static LogicalResult verifyOptions(Location loc,
                                   const RedTileCpuOptions &options) {
  auto error = [&] { return emitError(loc); };
  if (!options.strategy.empty() && !symbolizeCpuStrategy(options.strategy))
    return error() << "expected packed_rows, rows, long_rows, short_columns, "
                      "columns or narrow_columns, found '"
                   << options.strategy << "'";
  return failure(
      failed(CpuVersionAttr::verify(error, CpuStrategy::Rows,
                                    options.strip ? options.strip : 1, 1, 0,
                                    false)) ||
      failed(CpuScheduleAttr::verify(
          error, options.cpu, options.vectorBits ? options.vectorBits : 128,
          options.grain ? options.grain : 1, {})));
}

LogicalResult red::tileForCpu(Operation *root,
                              const RedTileCpuOptions &options) {
  std::optional<CpuTarget> target =
      CpuTarget::lookup(options.cpu, root->getLoc());
  if (!target || failed(verifyOptions(root->getLoc(), options)) ||
      failed(normalizeReductions(root)))
    return failure();
  root->walk([&](StridedOp op) {
    if (op.getCpuSchedule())
      return;
    int64_t bits = options.vectorBits ? options.vectorBits : target->vectorBits;
    SmallVector<CpuVersionAttr> versions;
    if (op.getRole() == Role::Reduce)
      versions = Tiler(op, *target, options, bits)
                     .getVersions(symbolizeCpuStrategy(options.strategy));
    op.setScheduleAttr(CpuScheduleAttr::get(
        op.getContext(), options.cpu, bits,
        options.grain ? options.grain : kGrainBytes, versions));
  });
  return success();
}

namespace {
struct TileCpu final : red::impl::RedTileCpuBase<TileCpu> {
  using RedTileCpuBase::RedTileCpuBase;
  void runOnOperation() override {
    if (failed(tileForCpu(getOperation(),
                          {cpu, strategy, vectorBits, strip, grain})))
      signalPassFailure();
  }
};
} // namespace
