// Replaces the subviews that upstream mishandles.
//
// Of several axes of extent 1, it guesses from the strides which ones a subview
// drops. It guesses wrong if there are steps or dynamic strides, and then
// crashes or takes another axis. And it refuses the empty subviews at the end
// of an axis that its own bufferization of a pad or a concat makes.

#include "red/Transforms/Common/Subviews.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static bool isEmpty(memref::SubViewOp op) {
  return llvm::is_contained(op.getStaticSizes(), 0);
}

static void replaceByCast(memref::SubViewOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value whole = op.getSource();
  if (!isEmpty(op))
    whole = memref::SubViewOp::create(builder, whole, op.getMixedOffsets(),
                                      op.getMixedSizes(), op.getMixedStrides());
  auto found = memref::ExtractStridedMetadataOp::create(builder, whole);
  auto pick = [&](int64_t stated, Value value) -> OpFoldResult {
    if (ShapedType::isStatic(stated))
      return builder.getIndexAttr(stated);
    return value;
  };
  MemRefType type = op.getType();
  auto [statedStrides, statedOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes;
  SmallVector<OpFoldResult> strides;
  for (auto [size, mixed, stride] : llvm::zip_equal(
           op.getStaticSizes(), op.getMixedSizes(), found.getStrides())) {
    auto axis = static_cast<int64_t>(sizes.size());
    if (axis == type.getRank() || size != type.getDimSize(axis))
      continue;
    sizes.push_back(mixed);
    strides.push_back(pick(statedStrides[axis], stride));
  }
  op.replaceAllUsesWith(Value(memref::ReinterpretCastOp::create(
      builder, type, whole, pick(statedOffset, found.getOffset()), sizes,
      strides)));
  op.erase();
}

void red::mendSubviews(Operation *root) {
  for (memref::SubViewOp op : collectOps<memref::SubViewOp>(root))
    if (isEmpty(op) || (op.getType().getRank() < op.getSourceType().getRank() &&
                        llvm::is_contained(op.getType().getShape(), 1)))
      replaceByCast(op);
}
