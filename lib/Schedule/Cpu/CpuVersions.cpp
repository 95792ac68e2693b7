// Which layouts a version of a CPU schedule takes.

#include "red/Schedule/Cpu/CpuSchedule.h"

using namespace mlir;
using namespace mlir::red;

Family red::getFamily(CpuStrategy strategy) {
  switch (strategy) {
  case CpuStrategy::PackedRows:
  case CpuStrategy::ShortRows:
  case CpuStrategy::Rows:
  case CpuStrategy::LongRows:
    return Family::Row;
  case CpuStrategy::TinyColumns:
  case CpuStrategy::PackedColumns:
  case CpuStrategy::ShortColumns:
  case CpuStrategy::Columns:
    return Family::Column;
  case CpuStrategy::NarrowColumns:
    return Family::NarrowColumn;
  }
  llvm_unreachable("every strategy has a family");
}

Condition red::isInCpuFamily(const Layout &layout, Family family) {
  return isInFamily(layout, family, isNarrow(layout));
}

/// The input strides along which `version` loads vectors.
static MutableArrayRef<Index> getVectorStrides(Layout &layout,
                                               CpuVersionAttr version) {
  bool isRow = getFamily(version.getStrategy()) == Family::Row;
  return MutableArrayRef<Index>(
             (isRow ? layout.reduced : layout.kept).back().strides)
      .take_front(layout.getNumInputs());
}

Layout red::specialize(Layout layout, CpuVersionAttr version) {
  for (Index &stride : getVectorStrides(layout, version))
    if (!stride.getConstant() && !version.getStrided())
      stride = 1;
  return layout;
}

static Condition hasPackedRows(const Layout &layout, int64_t length) {
  const Group &row = layout.reduced.back();
  Condition result = row.extent == length;
  // An input that is sure to be the same in every row needs no shuffles.
  for (auto [along, across] :
       llvm::zip(row.strides, layout.kept.back().strides))
    if (!across.is(0))
      result = result && across == length && (length == 1 || along == 1);
  return result;
}

/// A load may take a few elements more than a row has, so slabs must ascend.
static Condition hasPackedColumns(const Layout &layout, int64_t width) {
  if (layout.kept.size() == 1)
    return false;
  const Group &across = layout.kept.back();
  Condition result = across.extent == width;
  for (size_t input = 0; input < layout.getNumInputs(); ++input)
    result = result && across.strides[input] == 1 &&
             layout.kept[layout.kept.size() - 2].strides[input] >= width;
  return result;
}

Condition red::fits(CpuVersionAttr version, const Layout &layout) {
  Index length = layout.reduced.back().extent;
  if (version.getStrategy() == CpuStrategy::TinyColumns)
    return hasPackedColumns(layout, version.getExtent()) &&
           length <= kLongestShortColumn;
  if (version.getStrategy() == CpuStrategy::PackedColumns)
    return hasPackedColumns(layout, version.getExtent());
  if (version.getStrategy() == CpuStrategy::PackedRows)
    return hasPackedRows(layout, version.getExtent());

  Condition result = true;
  Layout copy = layout;
  for (Index stride : getVectorStrides(copy, version))
    if (!stride.getConstant() && !version.getStrided())
      result = result && stride == 1;

  if (version.getStrategy() == CpuStrategy::ShortRows)
    return result && length <= std::min(version.getExtent(), kLongestShortRow);
  if (version.getStrategy() == CpuStrategy::ShortColumns || isLeanRows(version))
    return result && length <= version.getExtent();
  if (version.getStrategy() != CpuStrategy::LongRows ||
      version.getExtent() <= 1)
    return result;
  // With too few rows to fill the streams, it pays from the second leaf on.
  Condition fewRows = layout.kept.back().extent < version.getStreams();
  return result && (length >= version.getExtent() ||
                    (fewRows && length > kRowLanes * kRowSteps));
}

LogicalResult red::verifyCpuSchedule(StridedOp op, CpuScheduleAttr schedule,
                                     const Layout &layout) {
  if (op.getRole() != Role::Reduce)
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
  // Two registers for each stream hide the latency of a lone instruction.
  if (traits.isExact)
    row = native * (traits.accumulatorBits == traits.laneBits ? 2 : 1);
  for (Type type : traits.stateTypes)
    state = std::max<int64_t>(state, bits / type.getIntOrFloatBitWidth());
}
