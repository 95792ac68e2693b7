#include "red/Schedule/Cpu/SelectMethod.h"

#include "red/Order/Order.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

static Index getNumber(SelectMethod method) {
  return static_cast<int64_t>(method);
}

int64_t red::getLongestNetwork(const SelectShape &shape) {
  // A window that does not slide by one would otherwise be sorted whole.
  int64_t longest = shape.slidesByOne()            ? kLongestSlidingNetwork
                    : shape.isSort || shape.window ? kLongestSortingNetwork
                                                   : kLongestSelectingNetwork;
  return shape.keyType.isInteger(64) ? longest / kCostOfWideKeys : longest;
}

Index red::chooseSelectMethod(Operation *op, const Layout &layout) {
  if (auto assumed = op->getAttrOfType<IntegerAttr>(kAssumeMethodAttrName))
    return assumed.getInt();
  SelectShape shape(op, layout);
  Condition isShort = shape.length <= getLongestNetwork(shape);
  if (shape.window)
    return select(isShort, getNumber(SelectMethod::Network),
                  getNumber(SelectMethod::Plain));

  Condition fillsLanes = shape.batch.back().extent >= kFewestSlicesForLanes;
  Condition areColumns = fillsLanes && isColumn(layout);
  Index copies =
      select(areColumns, shape.slices / kColumnsPerCopy, shape.slices);
  Condition isShared = shape.length > kLongestCopiedSlice ||
                       (copies < kFewestCopiedSlices &&
                        shape.length >= (shape.isSort ? kShortestSharedSlice
                                                      : kShortestSampledSlice));
  Index method = select(areColumns, getNumber(SelectMethod::Columns),
                        getNumber(SelectMethod::Rows));
  method = select(isShared, getNumber(SelectMethod::Shared), method);
  return select(isShort && fillsLanes, getNumber(SelectMethod::Network),
                method);
}
