// Shapes and verifiers of the softmax, the norms, the loss and their gradients.
// (Cn) cites a constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

static FailureOr<llvm::SmallBitVector> resolveLayerAxes(Operation *op,
                                                        Axes axes) {
  auto error = [&] { return op->emitOpError(); };
  int64_t rank = getFirstType(op).getRank();
  if (rank == 0 && !axes)
    return error() << "expected an input that has an axis, found rank 0";
  return resolveAxes(error, rank, axes.value_or(int64_t{-1}));
}

LogicalResult red::verifyOneAxis(Operation *op, Axes axes) {
  if (axes && axes->size() != 1)
    return op->emitOpError("expected one axis, found ") << axes->size();
  return resolveLayerAxes(op, axes);
}

llvm::SmallBitVector red::getLayerAxes(Operation *op, Axes axes) {
  return *resolveLayerAxes(op, axes);
}

/// (C1), (C2) and (C20). `labels` is the one operand that holds no floats.
template <typename Op>
static LogicalResult verifyLayer(Op op, Value labels = nullptr) {
  auto isFloat = [](Type type) {
    return type.isFloat() && isSupportedElementType(type);
  };
  SmallVector<Value> floats{op.getInput(), op.getResult()};
  llvm::append_range(floats, op->getOperands().drop_front(labels ? 2 : 1));
  for (Value tensor : floats)
    if (!isFloat(getElementTypeOrSelf(tensor)))
      return op.emitOpError("expected ")
             << spellElementTypes(isFloat, op.getContext()) << ", found "
             << tensor.getType();
  return failure(failed(verifyTensors(op, /*hasAxis=*/true, nullptr)) ||
                 failed(resolveLayerAxes(op, op.getAxis())));
}

static LogicalResult verifyResult(Operation *op, ArrayRef<int64_t> shape) {
  return verifyResultShape([&] { return op->emitOpError(); },
                           cast<RankedTensorType>(op->getResult(0).getType()),
                           shape);
}

static LogicalResult verifyOperand(Operation *op, StringRef role, Value operand,
                                   ArrayRef<int64_t> shape) {
  auto type = cast<RankedTensorType>(operand.getType());
  if (succeeded(verifyCompatibleShape(type.getShape(), shape)))
    return success();
  return op->emitOpError("expected ")
         << type.clone(shape) << " as the " << role << " of "
         << getFirstType(op) << ", found " << type;
}

/// (C16) and (C21), for an op that keeps the shape of its input.
template <typename Op> static LogicalResult verifyShapeKeeping(Op op) {
  ArrayRef<int64_t> shape = getFirstType(op).getShape();
  return failure(
      failed(verifyLayer(op)) ||
      failed(verifyOperand(op, "gradient", op->getOperands().back(), shape)) ||
      failed(verifyResult(op, shape)));
}

template <typename Op> static LogicalResult verifyNorm(Op op) {
  if (APFloat eps = op.getEps(); // (C22)
      !eps.isFinite() || eps.convertToDouble() < 0)
    return op.emitOpError("expected a finite `eps` of at least 0, found ")
           << eps.convertToDouble();
  return verifyShapeKeeping(op);
}

/// The shape of the losses, if (C17), (C23) and (C24) hold.
template <typename Op>
static FailureOr<SmallVector<int64_t>> verifyLogitsAndLabels(Op op) {
  if (failed(verifyOneAxis(op, op.getAxis())) ||
      failed(verifyLayer(op, op.getLabels())))
    return failure();
  Type label = getElementTypeOrSelf(op.getLabels());
  if (!label.isInteger() || label.isInteger(1) ||
      !isSupportedElementType(label))
    return op.emitOpError("expected labels of i8, i16, i32 or i64, found ")
           << op.getLabels().getType();
  llvm::SmallBitVector axes = op.getReducedAxes();
  ArrayRef<int64_t> whole = getFirstType(op).getShape();
  if (int64_t classes = whole[axes.find_first()]; classes > kMostClasses)
    return op.emitOpError("expected at most ")
           << kMostClasses << " classes, found " << classes;
  SmallVector<int64_t> shape =
      getResultExtents<int64_t>(whole, axes, /*keepdim=*/false, 1);
  if (failed(verifyOperand(op, "labels", op.getLabels(), shape)))
    return failure();
  return shape;
}

LogicalResult SoftmaxOp::verify() { return verifyShapeKeeping(*this); }
LogicalResult SoftmaxGradOp::verify() { return verifyShapeKeeping(*this); }
LogicalResult NormalizeOp::verify() { return verifyNorm(*this); }
LogicalResult NormalizeGradOp::verify() { return verifyNorm(*this); }

LogicalResult CrossEntropyOp::verify() {
  FailureOr<SmallVector<int64_t>> shape = verifyLogitsAndLabels(*this);
  return failure(failed(shape) || failed(verifyResult(*this, *shape)));
}

LogicalResult CrossEntropyGradOp::verify() {
  FailureOr<SmallVector<int64_t>> shape = verifyLogitsAndLabels(*this);
  return failure(
      failed(shape) ||
      failed(verifyOperand(*this, "gradient", getResultGradient(), *shape)) ||
      failed(verifyResult(*this, getFirstType(*this).getShape())));
}

static LogicalResult reifyInputShape(Operation *op, OpBuilder &builder,
                                     ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(
      tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0)));
  return success();
}

LogicalResult
SoftmaxOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyInputShape(*this, builder, reifiedReturnShapes);
}

LogicalResult SoftmaxGradOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyInputShape(*this, builder, reifiedReturnShapes);
}

LogicalResult NormalizeOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyInputShape(*this, builder, reifiedReturnShapes);
}

LogicalResult NormalizeGradOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyInputShape(*this, builder, reifiedReturnShapes);
}

LogicalResult CrossEntropyGradOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyInputShape(*this, builder, reifiedReturnShapes);
}

LogicalResult CrossEntropyOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.push_back(getResultExtents<OpFoldResult>(
      tensor::getMixedSizes(builder, getLoc(), getInput()), getReducedAxes(),
      /*keepdim=*/false, {}));
  return success();
}
