// Axes, shapes and verifiers of the public ops. (Cn) cites a constraint in
// RedOps.td.

#include "red/Dialect/RedOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kMaxRank = 64;

/// (C2). Reports at `loc`, if there is one.
static FailureOr<llvm::SmallBitVector>
resolveAxes(std::optional<Location> loc, int64_t rank,
            std::optional<ArrayRef<int64_t>> axes) {
  llvm::SmallBitVector reduced(rank, !axes);
  for (int64_t axis : axes.value_or(ArrayRef<int64_t>())) {
    if (rank == 0)
      return emitOptionalError(
          loc, "expected no axis for an input of rank 0, found ", axis);
    if (axis < -rank || axis >= rank)
      return emitOptionalError(loc, "expected an axis from ", -rank, " to ",
                               rank - 1, ", found ", axis);
    int64_t position = axis < 0 ? axis + rank : axis;
    if (reduced[position])
      return emitOptionalError(loc, "expected each axis once, found axis ",
                               position, " twice");
    reduced.set(position);
  }
  return reduced;
}

template <typename Op> static llvm::SmallBitVector getVerifiedAxes(Op op) {
  return resolveAxes(std::nullopt, op.getInput().getType().getRank(),
                     op.getAxis())
      .value_or(llvm::SmallBitVector());
}

llvm::SmallBitVector ReduceOp::getReducedAxes() {
  return getVerifiedAxes(*this);
}

llvm::SmallBitVector ArgReduceOp::getReducedAxes() {
  return getVerifiedAxes(*this);
}

static CombinerAttr getCheckedCombiner(ReduceOp op) {
  Type input = op.getInput().getType().getElementType();
  Type result = op.getType().getElementType();
  Type acc =
      op.getAcc().value_or(getDefaultAccumulator(op.getKind(), input, result));
  return CombinerAttr::getChecked([&] { return op.emitOpError(); },
                                  op.getContext(), op.getKind(), input, acc,
                                  result, op.getIsUnsigned(), op.getNan(),
                                  Tie::First, op.getCorrectionAttr(), false);
}

static CombinerAttr getCheckedCombiner(ArgReduceOp op) {
  Type input = op.getInput().getType().getElementType();
  return CombinerAttr::getChecked(
      [&] { return op.emitOpError(); }, op.getContext(),
      op.getKind() == Kind::Max ? Kind::ArgMax : Kind::ArgMin, input, input,
      op.getType().getElementType(), op.getIsUnsigned(), op.getNan(),
      op.getTie(), FloatAttr(), false);
}

CombinerAttr ReduceOp::getCombiner() { return getCheckedCombiner(*this); }
CombinerAttr ArgReduceOp::getCombiner() { return getCheckedCombiner(*this); }

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

/// Only the shape follows from the operand; the element type is the user's.
template <typename Adaptor>
static LogicalResult inferShape(std::optional<Location> loc, Adaptor adaptor,
                                SmallVectorImpl<ShapedTypeComponents> &shapes) {
  auto input = dyn_cast<RankedTensorType>(adaptor.getInput().getType());
  if (!input)
    return emitOptionalError(loc, "expected a ranked tensor, found ",
                             adaptor.getInput().getType());
  FailureOr<llvm::SmallBitVector> reduced =
      resolveAxes(loc, input.getRank(), adaptor.getAxis());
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

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

/// (C1)
static LogicalResult verifyTensor(Operation *op, RankedTensorType type) {
  if (type.getRank() > kMaxRank)
    return op->emitOpError("expected a rank of at most ")
           << kMaxRank << ", found " << type.getRank();
  if (type.getEncoding())
    return op->emitOpError("expected a tensor without an encoding, found ")
           << type;
  int64_t elements = 1;
  for (int64_t extent : type.getShape())
    if (extent > 0 && llvm::MulOverflow(elements, extent, elements))
      return op->emitOpError("expected fewer than 2^63 elements, found ")
             << type;
  return success();
}

template <typename Op> static LogicalResult verifyReduction(Op op) {
  RankedTensorType input = op.getInput().getType();
  if (failed(verifyTensor(op, input)) ||
      failed(verifyTensor(op, op.getType())) ||
      failed(resolveAxes(op.getLoc(), input.getRank(), op.getAxis())) ||
      !getCheckedCombiner(op))
    return failure();

  // (C3)
  RankedTensorType expected = getRefinedResultType(op);
  if (!llvm::equal(op.getType().getShape(), expected.getShape(),
                   [](int64_t found, int64_t wanted) {
                     return found == wanted || ShapedType::isDynamic(found);
                   }))
    return op.emitOpError("expected the result type ")
           << expected << ", found " << op.getType();
  return success();
}

LogicalResult ReduceOp::verify() {
  if (getKind() == Kind::ArgMin || getKind() == Kind::ArgMax)
    return emitOpError("expected a kind that gives a value, found ")
           << stringifyKind(getKind()) << "; red.argreduce gives positions";
  if (getKind() > Kind::ArgMax)
    return emitOpError("expected a public kind, found ")
           << stringifyKind(getKind());
  if (failed(verifyReduction(*this)))
    return failure();
  // A combiner would also take the narrow accumulator of a raised op.
  CombinerAttr combiner = getCombiner();
  return verifyAccumulator([&] { return emitOpError(); }, getKind(),
                           combiner.getInput(), combiner.getAcc(),
                           combiner.getResult());
}

LogicalResult ArgReduceOp::verify() {
  if (getKind() != Kind::Min && getKind() != Kind::Max)
    return emitOpError("expected min or max, found ")
           << stringifyKind(getKind());
  if (failed(verifyReduction(*this)))
    return failure();

  if (holdsEveryPosition())
    return success();
  if (getFewestSliceElements() == 0) // (C11)
    return emitOpError("expected slices that are not empty, found a reduced "
                       "extent of 0 in ")
           << getInput().getType();
  // (C10)
  return emitOpError("expected a result that holds the last position, ")
         << getFewestSliceElements() - 1 << ", as a signed number; found "
         << getType().getElementType();
}

int64_t ArgReduceOp::getFewestSliceElements() {
  uint64_t elements = 1;
  llvm::SmallBitVector reduced = getReducedAxes();
  // A dynamic extent is at least 1, or the op fails anyway.
  for (unsigned axis : reduced.set_bits())
    if (!getInput().getType().isDynamicDim(axis))
      elements *= getInput().getType().getDimSize(axis);
  return static_cast<int64_t>(elements);
}

bool ArgReduceOp::holdsEveryPosition() {
  int64_t elements = getFewestSliceElements();
  return elements > 0 &&
         elements - 1 <= llvm::maxIntN(getType().getElementTypeBitWidth());
}
