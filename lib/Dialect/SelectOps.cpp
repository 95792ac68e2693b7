// Shapes and verifiers of `red.select` and `red.quantile`. (Cn) cites a
// constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

bool red::givesElement(QuantileMethod method) {
  return llvm::is_contained(
      {QuantileMethod::Lower, QuantileMethod::Higher, QuantileMethod::Nearest,
       QuantileMethod::InvertedCdf, QuantileMethod::ClosestObservation},
      method);
}

LogicalResult red::verifyValuesOfInput(Operation *op) {
  Type input = getFirstType(op).getElementType();
  if (getElementTypeOrSelf(op->getResult(0)) == input)
    return success();
  return op->emitOpError("expected values of the input's type, ")
         << input << ", found " << op->getResult(0).getType();
}

LogicalResult red::verifyOrderedInput(Operation *op, bool isUnsigned) {
  auto error = [&] { return op->emitOpError(); };
  Type input = getFirstType(op).getElementType();
  return failure(failed(verifyTensors(op, /*hasAxis=*/true, nullptr)) ||
                 failed(verifyElementType(error, input, "input")) ||
                 failed(verifySignedness(error, input, isUnsigned)));
}

LogicalResult red::verifyFractions(Operation *op, RankedTensorType q) {
  if (isa<Float32Type, Float64Type>(q.getElementType()))
    return success();
  return op->emitOpError("expected f32 or f64 for q, found ") << q;
}

template <typename Op> static llvm::SmallBitVector getAxesOf(Op op) {
  return *resolveAxes(silently(op.getContext()), getFirstType(op).getRank(),
                      op.getAxis());
}

llvm::SmallBitVector SelectOp::getReducedAxes() { return getAxesOf(*this); }
llvm::SmallBitVector QuantileOp::getReducedAxes() { return getAxesOf(*this); }

/// (C46): the result's extents, from those of the `input` and of the ranks or
/// quantiles that are `wanted`.
template <typename Op, typename T>
static SmallVector<T> findExtents(Op op, ArrayRef<T> input, ArrayRef<T> wanted,
                                  T one) {
  SmallVector<T> extents(wanted.take_front());
  extents.append(
      getResultExtents(input, op.getReducedAxes(), op.getKeepdim(), one));
  return extents;
}

template <typename Op>
static LogicalResult reifyShapes(Op op, OpBuilder &builder,
                                 ReifiedRankedShapedTypeDims &shapes) {
  SmallVector<OpFoldResult> input =
      tensor::getMixedSizes(builder, op.getLoc(), op.getInput());
  shapes.push_back(findExtents<Op, OpFoldResult>(
      op, input, tensor::getMixedSizes(builder, op.getLoc(), op->getOperand(1)),
      builder.getIndexAttr(1)));
  return success();
}

LogicalResult
SelectOp::reifyResultShapes(OpBuilder &builder,
                            ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult QuantileOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

/// Checks what both ops have. `role` names their second operand.
template <typename Op>
static LogicalResult verifySelection(Op op, StringRef role) {
  auto error = [&] { return op.emitOpError(); };
  RankedTensorType input = getFirstType(op);
  if (failed(verifyOrderedInput(op, op.getIsUnsigned())) ||
      failed(resolveAxes(error, input.getRank(), op.getAxis())))
    return failure();
  auto wanted = cast<RankedTensorType>(op->getOperand(1).getType());
  SmallVector<int64_t> shape =
      findExtents<Op, int64_t>(op, input.getShape(), wanted.getShape(), 1);
  if (wanted.getRank() > 1 &&
      failed(verifyCompatibleShape(wanted.getShape(), shape)))
    return error() << "expected " << role
                   << " with at most one axis, or of the "
                   << "type " << wanted.clone(shape) << "; found " << wanted;
  return verifyResultShape(error, op.getType(), shape);
}

LogicalResult SelectOp::verify() {
  Type rank = getRanks().getType().getElementType();
  if (!rank.isSignlessInteger() || rank.isInteger(1) ||
      !isSupportedElementType(rank)) // (C45)
    return emitOpError("expected integers as the ranks, found ")
           << getRanks().getType();
  return failure(failed(verifySelection(*this, "ranks")) ||
                 failed(verifyValuesOfInput(*this)));
}

LogicalResult QuantileOp::verify() {
  auto error = [&] { return emitOpError(); };
  Type result = getType().getElementType();
  if (failed(verifyFractions(*this, getQ().getType())) ||
      failed(verifySelection(*this, "a q")) ||
      failed(verifyElementType(error, result, "result")))
    return failure();
  if (result.isFloat()) // (C48)
    return success();
  if (!givesElement(getMethod()))
    return error() << "expected a float result for the method "
                   << stringifyEnum(getMethod()) << ", found " << result;
  return verifyValuesOfInput(*this);
}
