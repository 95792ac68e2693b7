#include "red/Schedule/Common/SortShape.h"

#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

SortShape::SortShape(StridedOp op, const Layout &layout)
    : batch(ArrayRef(layout.kept).drop_front()), along(layout.reduced.back()),
      places(layout.kept.front()), slices(countPoints(batch)),
      length(along.extent), k(places.extent) {
  CombinerAttr combiner = op.getCombiners().front();
  // A core has checked that the result's type holds each position.
  bool isShort = hasShortSlices(op) || (length <= llvm::maxIntN(32)).isTrue() ||
                 combiner.getResult().getIntOrFloatBitWidth() <= 32;
  keyType = IntegerType::get(
      op.getContext(),
      std::max(8U, combiner.getInput().getIntOrFloatBitWidth()));
  positionType = IntegerType::get(op.getContext(), isShort ? 32 : 64);
}
