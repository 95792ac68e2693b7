#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

static Condition isColumn(const Layout &layout) {
  Index keptStride = abs(layout.kept.back().strides.front());
  Index reducedStride = abs(layout.reduced.back().strides.front());
  if ((reducedStride <= 1).isTrue())
    return false;
  // A broadcast axis is a batch, whose size must not change the order.
  return layout.kept.back().extent > 1 && keptStride != 0 &&
         keptStride < reducedStride;
}

Condition red::isInFamily(const Layout &layout, Family family,
                          Condition isNarrow) {
  if (family == Family::Row)
    return !isColumn(layout);
  return isColumn(layout) &&
         (family == Family::NarrowColumn ? isNarrow : !isNarrow);
}

Condition red::hasDenseRows(const Layout &layout) {
  const Group &kept = layout.kept.back();
  Condition result = true;
  for (auto [down, across] :
       llvm::zip(layout.reduced.back().strides, kept.strides))
    result = result && down == across * kept.extent;
  return result;
}

CombinerSet red::createCombiners(StridedOp op,
                                 const Instructions &instructions) {
  Index elements = countPoints(Layout::read(op, {}, nullptr).reduced);
  return {op, {instructions, (elements <= llvm::maxIntN(32)).isTrue()}};
}
