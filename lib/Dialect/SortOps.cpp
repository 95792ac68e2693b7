// Axes, shapes and verifiers of `red.argsort` and `red.topk`. (Cn) cites a
// constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// (C17)
static FailureOr<llvm::SmallBitVector>
resolveSortedAxis(ErrorFn error, RankedTensorType input, Axes axes) {
  if (axes && axes->size() != 1)
    return error() << "expected one axis, found " << axes->size();
  if (input.getRank() == 0)
    return error() << "expected an input that has an axis, found rank 0";
  return resolveAxes(error, input.getRank(), axes.value_or(int64_t{-1}));
}

llvm::SmallBitVector ArgSortOp::getReducedAxes() {
  return *resolveSortedAxis(silently(getContext()), getInput().getType(),
                            getAxis());
}

llvm::SmallBitVector TopKOp::getReducedAxes() {
  return *resolveSortedAxis(silently(getContext()), getInput().getType(),
                            getAxis());
}

/// (C4), (C9) and the types in (C10). The last result is the positions.
template <typename Op> static LogicalResult verifySortedTypes(Op op) {
  auto error = [&] { return op.emitOpError(); };
  Type input = getElementTypeOrSelf(op.getInput());
  Type position = getElementTypeOrSelf(op->getResults().back());
  return failure(failed(verifyElementType(error, input, "input")) ||
                 (!position.isIndex() &&
                  failed(verifyElementType(error, position, "result"))) ||
                 failed(verifyPositionType(error, "a sort", input, position)) ||
                 failed(verifySignedness(error, input, op.getIsUnsigned())));
}

LogicalResult
ArgSortOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.push_back(
      tensor::getMixedSizes(builder, getLoc(), getInput()));
  return success();
}

LogicalResult
TopKOp::reifyResultShapes(OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  if (getAxes())
    return failure();
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, getLoc(), getInput());
  extents[getReducedAxes().find_first()] =
      builder.getIndexAttr(getKAttr().getInt());
  reifiedReturnShapes.append(2, extents);
  return success();
}

/// The last result of `op` is the positions.
static LogicalResult verifySortedShapes(Operation *op, ErrorFn error, Axes axes,
                                        std::optional<int64_t> k) {
  auto input = cast<RankedTensorType>(op->getOperand(0).getType());
  FailureOr<llvm::SmallBitVector> sorted =
      resolveSortedAxis(error, input, axes);
  if (failed(sorted))
    return failure();
  SmallVector<int64_t> shape(input.getShape());
  int64_t &extent = shape[sorted->find_first()];
  if (ShapedType::isStatic(extent)) {
    if (k > extent) // (C18)
      return error() << "expected `k` from 0 to " << extent << ", found " << *k;
    if (failed(verifyLastPosition(
            error, extent, getElementTypeOrSelf(op->getResults().back()))))
      return failure();
  }
  extent = k.value_or(extent);
  return success(llvm::all_of(op->getResultTypes(), [&](Type type) {
    return succeeded(
        verifyResultShape(error, cast<RankedTensorType>(type), shape));
  }));
}

LogicalResult ArgSortOp::verifyAxes(ErrorFn error, Axes axes) {
  return verifySortedShapes(*this, error, axes, std::nullopt);
}

LogicalResult TopKOp::verifyAxes(ErrorFn error, Axes axes) {
  return verifySortedShapes(*this, error, axes, getKAttr().getInt());
}

LogicalResult ArgSortOp::verify() {
  return verifyPublicOp(*this, [&] { return verifySortedTypes(*this); });
}

LogicalResult TopKOp::verify() {
  if (!describe(getKind()).isExtreme())
    return emitOpError("expected min or max, found ")
           << stringifyKind(getKind());
  if (getKAttr().getInt() < 0)
    return emitOpError("expected `k` from 0 to the extent, found ")
           << getKAttr().getInt();
  Type input = getElementTypeOrSelf(getInput());
  if (getElementTypeOrSelf(getValues()) != input) // (C19)
    return emitOpError("expected values of the input's type, ")
           << input << ", found " << getValues().getType();
  return verifyPublicOp(*this, [&] { return verifySortedTypes(*this); });
}
