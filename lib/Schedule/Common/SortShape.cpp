#include "red/Schedule/Common/SortShape.h"

#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

SortShape::SortShape(StridedOp op, const Layout &layout)
    : batch(ArrayRef(layout.kept).drop_front()), along(layout.reduced.back()),
      places(layout.kept.front()), slices(countPoints(batch)),
      length(along.extent), k(places.extent) {
  RankOp rank = *op.getBody()->getOps<RankOp>().begin();
  // A core has checked that the result's type holds each position.
  bool isShort = hasShortSlices(op) || (length <= llvm::maxIntN(32)).isTrue() ||
                 rank.getPosition().getType().getIntOrFloatBitWidth() <= 32;
  keyType = IntegerType::get(
      op.getContext(),
      std::max(8U, rank.getTerm().getType().getIntOrFloatBitWidth()));
  positionType = IntegerType::get(op.getContext(), isShort ? 32 : 64);
}
