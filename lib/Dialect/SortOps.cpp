// Axes, shapes and verifiers of `red.sort`, `red.argsort` and both ops of top
// k. (Cn) cites a constraint in RedOps.td.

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
SortOp::reifyResultShapes(OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.push_back(
      tensor::getMixedSizes(builder, getLoc(), getInput()));
  return success();
}

template <typename Op>
static LogicalResult reifyTop(Op op, OpBuilder &builder, OpFoldResult k,
                              ReifiedRankedShapedTypeDims &shapes) {
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, op.getLoc(), op.getInput());
  extents[op.getReducedAxes().find_first()] = k;
  shapes.append(2, extents);
  return success();
}

LogicalResult
TopKOp::reifyResultShapes(OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  if (getAxes())
    return failure();
  return reifyTop(*this, builder, builder.getIndexAttr(getKAttr().getInt()),
                  reifiedReturnShapes);
}

LogicalResult DynamicTopKOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyTop(*this, builder, getK(), reifiedReturnShapes);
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

template <typename Op> static LogicalResult verifyTop(Op op) {
  if (!describe(op.getKind()).isExtreme())
    return op.emitOpError("expected min or max, found ")
           << stringifyKind(op.getKind());
  return verifyValuesOfInput(op);
}

LogicalResult TopKOp::verify() {
  if (failed(verifyTop(*this)))
    return failure();
  if (getKAttr().getInt() < 0)
    return emitOpError("expected `k` from 0 to the extent, found ")
           << getKAttr().getInt();
  return verifyPublicOp(*this, [&] { return verifySortedTypes(*this); });
}

LogicalResult DynamicTopKOp::verify() {
  return failure(failed(verifyTop(*this)) ||
                 failed(verifyTensors(*this, /*hasAxis=*/true, nullptr)) ||
                 failed(verifySortedTypes(*this)) ||
                 failed(verifySortedShapes(
                     *this, [&] { return emitOpError(); }, getAxis(),
                     ShapedType::kDynamic)));
}

LogicalResult SortOp::verify() {
  auto error = [&] { return emitOpError(); };
  RankedTensorType input = getInput().getType();
  return failure(failed(verifyOrderedInput(*this, getIsUnsigned())) ||
                 failed(verifyValuesOfInput(*this)) ||
                 failed(resolveSortedAxis(error, input, getAxis())) ||
                 failed(verifyResultShape(error, getType(), input.getShape())));
}
