#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

bool red::hasShortSlices(StridedOp op) {
  Index elements = countPoints(Layout::read(op, {}, nullptr).reduced);
  return op->hasAttr(kAssumeSmallAttrName) ||
         (elements <= llvm::maxIntN(32)).isTrue();
}

CombinerSet red::createCombiners(StridedOp op, const Instructions &instructions,
                                 Products products) {
  return {op, {instructions, hasShortSlices(op), products}};
}

Condition red::scansRows(const Layout &layout) {
  return layout.reduced.back().outputStrides.front() == 1;
}

Condition red::scansRows(StridedOp op, const Layout &layout) {
  Condition isRow = scansRows(layout);
  return op->hasAttr(kAssumeFitAttrName) ? isRow.isTrue() : isRow;
}
