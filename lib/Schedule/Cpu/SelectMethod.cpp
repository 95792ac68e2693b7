#include "red/Schedule/Cpu/SelectMethod.h"

#include "red/Order/Order.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

static Index getNumber(SelectMethod method) {
  return static_cast<int64_t>(method);
}

/// What a limit on the length of slices becomes for the keys of `shape`.
static int64_t scaleForKeys(const SelectShape &shape, int64_t longest) {
  return shape.keyType.isInteger(64) ? longest / kCostOfWideKeys : longest;
}

int64_t red::getLongestNetwork(const SelectShape &shape) {
  // A window would otherwise be sorted whole.
  return scaleForKeys(shape, shape.isSort || shape.window
                                 ? kLongestSortingNetwork
                                 : kLongestSelectingNetwork);
}

static SelectMethod chooseForWindows(const SelectShape &shape) {
  int64_t places = shape.window.countPlaces();
  if (shape.slidesByOne())
    return places <= scaleForKeys(shape, kLongestWindowInLane)
               ? SelectMethod::Sliding
               : SelectMethod::Plain;
  return places <= getLongestNetwork(shape) ? SelectMethod::Network
                                            : SelectMethod::Plain;
}

Index red::chooseSelectMethod(Operation *op, const Layout &layout) {
  if (auto assumed = op->getAttrOfType<IntegerAttr>(kAssumeMethodAttrName))
    return assumed.getInt();
  SelectShape shape(op, layout);
  if (shape.window)
    return getNumber(chooseForWindows(shape));

  Condition isShort = shape.length <= getLongestNetwork(shape);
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
