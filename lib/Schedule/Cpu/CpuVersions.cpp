// Which layouts a version of a CPU schedule takes.

#include "red/Schedule/Cpu/CpuSchedule.h"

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

static Condition hasPackedRows(const Layout &layout, int64_t length) {
  const Group &row = layout.reduced.back();
  Condition result = row.extent == length;
  // An input that is sure to be the same in every row, or throughout each,
  // needs no shuffles.
  for (auto [along, across] :
       llvm::zip(row.strides, layout.kept.back().strides))
    if (!across.is(0) && !along.is(0))
      result = result && across == length && (length == 1 || along == 1);
  return result;
}

/// Whether slabs of `width` can be packed into vectors. A load may read a few
/// elements past the end of a row, so slabs must lie at ascending addresses.
static Condition hasPackedColumns(const Layout &layout, int64_t width) {
  if (layout.kept.size() == 1)
    return false;
  const Group &across = layout.kept.back();
  Condition result = width > kMostPackedColumns ? across.extent <= width
                                                : across.extent == width;
  for (size_t input = 0; input < layout.getNumInputs(); ++input)
    result =
        result && across.strides[input] == 1 &&
        layout.kept[layout.kept.size() - 2].strides[input] >= across.extent;
  return result;
}

static Condition fitsExtent(CpuVersionAttr version, const Layout &layout) {
  Index length = layout.reduced.back().extent;
  int64_t extent = version.getExtent();
  switch (describe(version).extent) {
  case ExtentMeaning::Nothing:
    return true;
  case ExtentMeaning::PackedLength:
    return version.getStrided() ? length == extent
                                : hasPackedRows(layout, extent);
  case ExtentMeaning::PackedWidth:
    return hasPackedColumns(layout, extent);
  case ExtentMeaning::MostLength:
    return length <= extent;
  case ExtentMeaning::MostLengthOrAny:
    return extent <= 0 ? true : length <= extent;
  case ExtentMeaning::LeastLength:
    if (extent <= 1)
      return true;
    // If there are fewer rows than streams, `rows` would leave streams idle. So
    // `long_rows` then takes any row of more than one leaf.
    return length >= extent ||
           (layout.kept.back().extent < version.getStreams() &&
            length > kRowLeaf);
  }
  llvm_unreachable("every extent has a meaning");
}

Condition red::fits(CpuVersionAttr version, const Layout &layout) {
  StrategyInfo info = describe(version);
  Condition result = fitsExtent(version, layout);
  if (info.mostLength != 0)
    result = result && layout.reduced.back().extent <= info.mostLength;
  if (info.takes)
    return result && info.takes(layout);
  // For a strategy that packs, `fitsExtent` has checked the strides already.
  if (info.packs() || version.getStrided())
    return result;
  for (Index stride : getVectorStrides(layout, info.family))
    if (!stride.getConstant())
      result = result && stride == 1;
  return result;
}

Condition red::canRun(CpuVersionAttr version, const Layout &layout) {
  return isInCpuFamily(layout, describe(version).family) &&
         fits(version, layout);
}

LogicalResult red::verifyCpuSchedule(StridedOp op, CpuScheduleAttr schedule,
                                     const Layout &layout) {
  if (!op.getFormInfo().hasVersions)
    return success();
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
