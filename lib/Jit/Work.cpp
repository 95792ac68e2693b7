#include "Work.h"

#include "Conversion/Common/CallingConvention.h"
#include "Runtime/ArrayCheck.h"
#include "red/Dialect/Stages.h"

using namespace mlir;
using namespace mlir::red;

Addressing mlir::red::getAddressing(const RedArray &array) {
  SmallVector<int64_t> strides(array.rank);
  ::red::copyStrides(array, strides.data());
  return {0, SmallVector<Index>(strides.begin(), strides.end())};
}

std::optional<int64_t> mlir::red::getBits(Attribute constant) {
  if (auto number = dyn_cast_if_present<FloatAttr>(constant))
    return number.getValue().bitcastToAPInt().getZExtValue();
  if (auto number = dyn_cast_if_present<IntegerAttr>(constant))
    return number.getValue().zextOrTrunc(64).getZExtValue();
  return std::nullopt;
}

static bool usesEmptyLoop(AffineMap map, ArrayRef<int64_t> extents) {
  return llvm::any_of(llvm::seq(extents.size()), [&](size_t loop) {
    return extents[loop] == 0 && map.isFunctionOfDim(loop);
  });
}

llvm::Error Work::addItem(GenericOp op, ArrayRef<Walk> walks,
                          ArrayRef<int64_t> extents,
                          ArrayRef<int64_t> reducedDims,
                          SmallVector<Scalar> scalars,
                          const std::optional<Repeat> &repeat) {
  SmallVector<Index> sizes(extents);
  bool hasNoSlices = llvm::any_of(llvm::enumerate(extents), [&](auto extent) {
    return extent.value() == 0 &&
           !llvm::is_contained(reducedDims, extent.index());
  });
  SmallVector<Buffer> buffers;
  SmallVector<Addressing> addressings;
  for (auto [operand, walk] : llvm::enumerate(walks)) {
    Buffer &buffer = buffers.emplace_back(Buffer{walk.array});
    Addressing &own = addressings.emplace_back(walk.addressing);
    size_t firstOutput = walks.size() - op.getOutputs().size();
    bool isOfPoints =
        operand < op.getInputs().size() ||
        (op.getFormInfo().layout.writesPoints && operand >= firstOutput &&
         Stages(op).writesPoints(operand - firstOutput));
    bool isUntouched =
        isOfPoints ? llvm::is_contained(extents, 0) : hasNoSlices;
    // The labels of no groups, and the offsets into an empty axis, are checked.
    if (op.isGrouped())
      isUntouched = usesEmptyLoop(op.getIndexingMaps()[operand], extents);
    if (isTemporary(walk.array) || isUntouched)
      continue;
    Reach reach = own.findReach(sizes);
    buffer.lowest = *(own.offset - reach.below).getConstant();
    buffer.size = *reach.size.getConstant();
    own.offset = reach.below;
  }
  if (repeat)
    sizes[repeat->loop] = repeat->height;
  Layout layout =
      Layout::create(op, addressings, sizes, reducedDims, /*isOrdered=*/false);
  if (auto status = static_cast<int32_t>(
          *checkLayout(op.getForm(), *op.getBody(), layout).getConstant()))
    return createFailure(status, redDescribeStatus(status));
  for (GatherOp gather : op.getBody()->getOps<GatherOp>())
    for (GatheredAxis axis : walks[gather.getTableNumber()].addressing.gathered)
      for (Index number : {axis.extent, axis.stride})
        scalars.push_back({std::nullopt, *number.getConstant()});
  items.push_back(
      {op, std::move(layout), std::move(buffers), std::move(scalars), repeat});
  return llvm::Error::success();
}
