// Which layouts a version of a CPU schedule takes.

#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

Condition red::isInCpuFamily(const Layout &layout, Family family) {
  return isInFamily(layout, family, getWidestCpuDeal(layout));
}

ArrayRef<Index> red::getVectorStrides(const Layout &layout, Family family) {
  const Group &vectors =
      (family == Family::Row ? layout.reduced : layout.kept).back();
  return ArrayRef(vectors.strides).take_front(layout.getNumInputs());
}

Layout red::specialize(Layout layout, CpuVersionAttr version) {
  Group &vectors =
      (describe(version).family == Family::Row ? layout.reduced : layout.kept)
          .back();
  for (size_t input = 0; input < layout.getNumInputs(); ++input)
    if (!vectors.strides[input].getConstant() && !version.getStrided())
      vectors.strides[input] = 1;
  return layout;
}

Index red::countInterleavedSlices(const Layout &layout) {
  const Group &slices = layout.kept.back();
  Condition alternate = slices.extent <= kFewestRowsPerTile;
  for (auto [ofSegments, ofSlices] :
       llvm::zip(layout.reduced.front().strides, slices.strides))
    alternate = alternate && ofSegments == ofSlices * slices.extent;
  return select(alternate, slices.extent, 1);
}

Layout red::viewSegmentsAsSlices(Layout layout, Index interleaved) {
  const Group &segments = layout.reduced.front();
  Group &rows = layout.kept.back();
  rows.extent = segments.extent * interleaved;
  for (auto [ofSegments, stride] : llvm::zip(segments.strides, rows.strides))
    stride = select(interleaved == 1, ofSegments, stride);
  layout.reduced.erase(layout.reduced.begin());
  return layout;
}

/// Whether it is better to take many segments of a slice at once than one
/// segment of many slices. It is if the slices are few, or lie further apart.
static Condition hasCloseSegments(const Layout &layout) {
  if (layout.reduced.size() != 2)
    return false;
  const Group &segments = layout.reduced.front();
  const Group &slices = layout.kept.back();
  return segments.extent >= kFewestRowsPerTile &&
         (slices.extent <= kFewestRowsPerTile ||
          abs(segments.strides.front()) < abs(slices.strides.front()));
}

static Condition isWithin(Index extent, int64_t least, int64_t most) {
  return (least == 0 || extent >= least) && (most == 0 || extent <= most);
}

static Condition suitsStrides(CpuVersionAttr version, const Layout &layout) {
  StrategyInfo info = describe(version);
  if (info.takes)
    return info.takes(version, layout);
  Condition result = true;
  for (Index stride : getVectorStrides(layout, info.family))
    if (!stride.getConstant() && !version.getStrided())
      result = result && stride == 1;
  return result;
}

Condition red::fits(CpuVersionAttr version, const Layout &layout) {
  Condition result = isWithin(layout.reduced.back().extent,
                              version.getMinLength(), version.getMaxLength()) &&
                     isWithin(layout.kept.back().extent, version.getMinWidth(),
                              version.getMaxWidth());
  if (!version.getAcrossSegments())
    return result && suitsStrides(version, layout);
  if (Condition areClose = hasCloseSegments(layout); !areClose.isFalse())
    return result && areClose &&
           suitsStrides(version, viewSegmentsAsSlices(layout, 1));
  return false;
}

Condition red::canRun(CpuVersionAttr version, const Layout &layout) {
  return isInCpuFamily(layout, describe(version).family) &&
         fits(version, layout);
}

LogicalResult red::verifyCpuSchedule(StridedOp op, CpuScheduleAttr schedule,
                                     const Layout &layout) {
  if (!op.getFormInfo().hasVersions)
    return success();
  if (op.isStaged() &&
      llvm::any_of(schedule.getVersions(), [](CpuVersionAttr version) {
        return version.getAcrossSegments();
      }))
    return op.emitOpError("expected no `across_segments` in a staged op");
  for (Family family : kFamilies) {
    auto covers = [&](CpuVersionAttr version) {
      return getFamily(version.getStrategy()) == family &&
             fits(version, layout).isTrue();
    };
    if (isInCpuFamily(layout, family).isFalse() ||
        llvm::any_of(schedule.getVersions(), covers))
      continue;
    StringRef general = family == Family::Row      ? "rows"
                        : family == Family::Column ? "columns"
                                                   : "narrow_columns";
    return op.emitOpError("expected a schedule that covers its layout, found "
                          "none of the versions sure to fit; a strided `")
           << general << "` would";
  }
  return success();
}

VectorSizes::VectorSizes(const CombinerTraits &traits, int64_t bits)
    : bits(bits), native(bits / traits.laneBits), row(kRowLanes),
      state(bits / 64) {
  // If a step is a single instruction, it waits for the previous step. Two
  // registers of accumulators for each stream hide that latency.
  if (traits.isExact)
    row = native * (traits.accumulatorBits == traits.laneBits ? 2 : 1);
  else if (traits.hasExactLeaves)
    row = std::max(row, 2 * native);
  rowLeaf = traits.isExact ? row * kMaxSteps : kRowLeaf;
  for (Type type : traits.stateTypes)
    state = std::max<int64_t>(state, bits / type.getIntOrFloatBitWidth());
}
