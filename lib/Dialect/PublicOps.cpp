// Axes, shapes and verifiers of the reductions, their gradient and the scan.
// (Cn) cites a constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

template <typename Op> static llvm::SmallBitVector getVerifiedAxes(Op op) {
  return resolveAxes(silently(op.getContext()),
                     op.getInput().getType().getRank(), op.getAxis())
      .value_or(llvm::SmallBitVector());
}

llvm::SmallBitVector ReduceOp::getReducedAxes() {
  return getVerifiedAxes(*this);
}
llvm::SmallBitVector ArgReduceOp::getReducedAxes() {
  return getVerifiedAxes(*this);
}
llvm::SmallBitVector ReduceGradOp::getReducedAxes() {
  return getVerifiedAxes(*this);
}

bool ReduceOp::isQuantized() {
  return isa<quant::QuantizedType>(getElementTypeOrSelf(getInput()));
}

/// Null, after an error, if the types do not go together.
template <typename Op>
static CombinerAttr getValueCombiner(Op op, Type result, FloatAttr correction) {
  Type input = getElementTypeOrSelf(op.getInput());
  Type acc =
      op.getAcc().value_or(getDefaultAccumulator(op.getKind(), input, result));
  return CombinerAttr::getChecked([&] { return op.emitOpError(); },
                                  op.getContext(), op.getKind(), input, acc,
                                  result, op.getIsUnsigned(), op.getNan(),
                                  Tie::First, correction, false, false);
}

CombinerAttr ReduceOp::getCombiner() {
  return getValueCombiner(*this, getType().getElementType(),
                          getCorrectionAttr());
}

CombinerAttr ScanOp::getCombiner() {
  return getValueCombiner(*this, getType().getElementType(), nullptr);
}

/// The result is the accumulator's, whatever the gradients' types are.
CombinerAttr ReduceGradOp::getCombiner() {
  return getValueCombiner(
      *this,
      getDefaultAccumulator(getKind(), getElementTypeOrSelf(getInput()),
                            getElementTypeOrSelf(getResultGradient())),
      getCorrectionAttr());
}

CombinerAttr ArgReduceOp::getCombiner() {
  Type input = getElementTypeOrSelf(getInput());
  return CombinerAttr::getChecked(
      [&] { return emitOpError(); }, getContext(),
      getKind() == Kind::Max ? Kind::ArgMax : Kind::ArgMin, input, input,
      getType().getElementType(), getIsUnsigned(), getNan(), getTie(),
      FloatAttr(), false, false);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

/// Only the shape follows from the operand; the element type is the user's.
template <typename Adaptor>
static LogicalResult inferShape(std::optional<Location> loc, Adaptor adaptor,
                                SmallVectorImpl<ShapedTypeComponents> &shapes) {
  auto error = [&] {
    return loc ? emitError(*loc) : silently(adaptor.getInput().getContext())();
  };
  auto input = dyn_cast<RankedTensorType>(adaptor.getInput().getType());
  if (!input)
    return error() << "expected a ranked tensor, found "
                   << adaptor.getInput().getType();
  if (adaptor.getAxes()) {
    shapes.emplace_back();
    return success();
  }
  FailureOr<llvm::SmallBitVector> reduced =
      resolveAxes(error, input.getRank(), adaptor.getAxis());
  if (failed(reduced))
    return failure();
  shapes.emplace_back(getResultExtents<int64_t>(input.getShape(), *reduced,
                                                adaptor.getKeepdim(), 1));
  return success();
}

LogicalResult ReduceOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> location, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &inferredReturnShapes) {
  return inferShape(location, adaptor, inferredReturnShapes);
}

LogicalResult ArgReduceOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> location, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &inferredReturnShapes) {
  return inferShape(location, adaptor, inferredReturnShapes);
}

template <typename Op>
static LogicalResult reifyShape(Op op, OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  if (op.getAxes())
    return failure();
  shapes.push_back(getResultExtents<OpFoldResult>(
      tensor::getMixedSizes(builder, op.getLoc(), op.getInput()),
      op.getReducedAxes(), op.getKeepdim(), builder.getIndexAttr(1)));
  return success();
}

LogicalResult
ReduceOp::reifyResultShapes(OpBuilder &builder,
                            ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShape(*this, builder, reifiedReturnShapes);
}

LogicalResult ArgReduceOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShape(*this, builder, reifiedReturnShapes);
}

LogicalResult ReduceGradOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.push_back(
      tensor::getMixedSizes(builder, getLoc(), getInput()));
  return success();
}

LogicalResult
ScanOp::reifyResultShapes(OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.push_back(
      tensor::getMixedSizes(builder, getLoc(), getInput()));
  return success();
}

/// The shape that reducing `axes` leaves.
template <typename Op>
static FailureOr<SmallVector<int64_t>> getReducedShape(Op op, ErrorFn error,
                                                       Axes axes) {
  RankedTensorType input = op.getInput().getType();
  FailureOr<llvm::SmallBitVector> reduced = resolveAxes(
      [&] { return emitError(op.getLoc()); }, input.getRank(), axes);
  if (failed(reduced))
    return failure();
  return getResultExtents<int64_t>(input.getShape(), *reduced, op.getKeepdim(),
                                   1);
}

/// (C2) and (C3)
template <typename Op>
static LogicalResult verifyReducedShape(Op op, ErrorFn error, Axes axes) {
  FailureOr<SmallVector<int64_t>> shape = getReducedShape(op, error, axes);
  return failure(failed(shape) ||
                 failed(verifyResultShape(error, op.getType(), *shape)));
}

LogicalResult ReduceOp::verifyAxes(ErrorFn error, Axes axes) {
  return verifyReducedShape(*this, error, axes);
}

LogicalResult ArgReduceOp::verifyAxes(ErrorFn error, Axes axes) {
  if (failed(verifyReducedShape(*this, error, axes)))
    return failure();
  RankedTensorType input = getInput().getType();
  llvm::SmallBitVector reduced = *resolveAxes(error, input.getRank(), axes);
  // A dynamic extent is at least 1, or the op fails anyway.
  int64_t fewest = 1;
  for (unsigned axis : reduced.set_bits())
    if (!input.isDynamicDim(axis))
      fewest *= input.getDimSize(axis);
  if (fewest == 0) // (C11)
    return error() << "expected slices that are not empty, found a reduced "
                      "extent of 0 in "
                   << input;
  return verifyLastPosition(error, fewest, getType().getElementType());
}

LogicalResult ReduceGradOp::verifyAxes(ErrorFn error, Axes axes) {
  FailureOr<SmallVector<int64_t>> shape = getReducedShape(*this, error, axes);
  if (failed(shape))
    return failure();
  RankedTensorType gradient = getResultGradient().getType();
  if (failed(verifyCompatibleShape(gradient.getShape(), *shape))) // (C15)
    return error() << "expected the gradient of a " << gradient.clone(*shape)
                   << ", found " << gradient;
  return verifyResultShape(error, getType(), getInput().getType().getShape());
}

//===----------------------------------------------------------------------===//
// Kinds and element types
//===----------------------------------------------------------------------===//

template <typename Op> static LogicalResult verifyValueKind(Op op) {
  OfferedBy offeredBy = describe(op.getKind()).offeredBy;
  if (offeredBy == OfferedBy::ArgReduce)
    return op.emitOpError("expected a kind that gives a value, found ")
           << stringifyKind(op.getKind()) << "; red.argreduce gives positions";
  if (offeredBy == OfferedBy::InternalOps)
    return op.emitOpError("expected a public kind, found ")
           << stringifyKind(op.getKind());
  return success();
}

/// A combiner would also take the narrow accumulator of a raised op.
template <typename Op> static LogicalResult verifyValueTypes(Op op) {
  CombinerAttr combiner = op.getCombiner();
  return failure(!combiner || failed(verifyAccumulator(
                                  [&] { return op.emitOpError(); },
                                  op.getKind(), combiner.getInput(),
                                  combiner.getAcc(), combiner.getResult())));
}

LogicalResult ReduceOp::verify() {
  if (failed(verifyValueKind(*this)))
    return failure();
  return verifyPublicOp(*this, [&] {
    return isQuantized() ? verifyQuantized(*this) : verifyValueTypes(*this);
  });
}

LogicalResult ArgReduceOp::verify() {
  if (!describe(getKind()).isExtreme())
    return emitOpError("expected min or max, found ")
           << stringifyKind(getKind());
  return verifyPublicOp(*this, [&] { return failure(!getCombiner()); });
}

LogicalResult ReduceGradOp::verify() {
  if (failed(verifyValueKind(*this)))
    return failure();
  // (C14)
  if (describe(getKind()).gradient == GradientRule::None)
    return emitOpError("expected a kind that has a gradient, found ")
           << stringifyKind(getKind());
  auto isFloat = [](Type type) {
    return type.isFloat() && isSupportedElementType(type);
  };
  for (RankedTensorType type :
       {getInput().getType(), getResultGradient().getType(), getType()})
    if (!isFloat(type.getElementType()))
      return emitOpError("expected ")
             << spellElementTypes(isFloat, getContext())
             << " throughout, found " << type;
  return verifyPublicOp(*this, [&] { return verifyValueTypes(*this); });
}

LogicalResult ScanOp::verify() {
  auto error = [&] { return emitOpError(); };
  if (!describe(getKind()).canScan())
    return error() << "expected " << spellKinds(std::mem_fn(&KindInfo::canScan))
                   << ", found " << stringifyKind(getKind());
  return failure(failed(verifyTensors(*this, /*hasAxis=*/true, nullptr)) ||
                 failed(verifyOneAxis(*this, getAxis())) ||
                 failed(verifyValueTypes(*this)) ||
                 failed(verifyResultShape(error, getType(),
                                          getInput().getType().getShape())));
}
