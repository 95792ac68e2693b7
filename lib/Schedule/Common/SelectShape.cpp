#include "red/Schedule/Common/SelectShape.h"

using namespace mlir;
using namespace mlir::red;

SelectShape::SelectShape(Operation *op, const Layout &layout) {
  Block &body = op->getRegion(0).front();
  order = *body.getOps<OrderOp>().begin();
  picks = llvm::to_vector(body.getOps<PickOp>());
  isSort = !picks.empty() && !picks.front().getRank();
  window =
      findWindow(cast<FormAttr>(*op->getInherentAttr("form")).getValue(), body);
  batch = ArrayRef(layout.kept).drop_front(window ? 0 : 1);
  places = window ? Group() : layout.kept.front();
  slices = countPoints(batch);
  length = window ? window.countPlaces() : countPoints(layout.reduced);
  // Narrower keys would need shuffles that AVX2 lacks.
  keyType = IntegerType::get(
      op->getContext(),
      std::max(32U, order.getTerm().getType().getIntOrFloatBitWidth()));
}

bool SelectShape::slidesByOne() const {
  return window && window.getSize().size() == 1 && window.getStride()[0] == 1 &&
         window.getDilation()[0] == 1;
}
