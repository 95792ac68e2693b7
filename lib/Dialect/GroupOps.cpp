// Shapes and verifiers of `red.grouped` and `red.segmented`. (Cn) cites a
// constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// The extent that the first result of `op` states for its groups.
template <typename Op> static int64_t getStatedGroups(Op op) {
  return cast<ShapedType>(op->getResult(0).getType())
      .getDimSize(op.getReducedAxes().find_first());
}

OpFoldResult GroupedOp::countGroups(ImplicitLocOpBuilder &builder) {
  if (getSize())
    return getSize();
  return builder.getIndexAttr(getStatedGroups(*this));
}

OpFoldResult SegmentedOp::countGroups(ImplicitLocOpBuilder &builder) {
  Index offsets(&builder,
                tensor::getMixedSize(builder, getLoc(), getOffsets(), 0));
  return (offsets - 1).getFolded(builder);
}

template <typename Op>
static LogicalResult reifyShapes(Op op, OpBuilder &outer,
                                 ReifiedRankedShapedTypeDims &shapes) {
  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, op.getLoc(), op.getInput());
  extents[op.getReducedAxes().find_first()] = op.countGroups(builder);
  shapes.append(op.getNumResults(), extents);
  return success();
}

LogicalResult
GroupedOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult SegmentedOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

/// Null, after an error, if the kind, the clauses and the types do not agree.
template <typename Op> static CombinerAttr readCombiner(Op op) {
  auto error = [&] { return op.emitOpError(); };
  Type input = getElementTypeOrSelf(op.getInput());
  // A state starts with its count.
  Type result = getElementTypeOrSelf(op.getResult(op.getPartial() ? 1 : 0));
  if (op.getPartial())
    return getStateCombiner(error, op.getKind(), input, result,
                            op.getIsUnsigned(), op.getNan(), op.getTie());
  Type acc =
      op.getAcc().value_or(getDefaultAccumulator(op.getKind(), input, result));
  auto combiner = CombinerAttr::getChecked(
      error, op.getContext(), op.getKind(), input, acc, result,
      op.getIsUnsigned(), op.getNan(), op.getTie(), op.getCorrectionAttr(),
      false, false);
  if (!combiner ||
      failed(verifyAccumulator(error, op.getKind(), input, acc, result)))
    return nullptr;
  return combiner;
}

CombinerAttr GroupedOp::getCombiner() { return readCombiner(*this); }
CombinerAttr SegmentedOp::getCombiner() { return readCombiner(*this); }

/// (C43), and the constraints on the kind and the element types.
template <typename Op> static LogicalResult verifyResultTypes(Op op) {
  auto error = [&] { return op.emitOpError(); };
  if (describe(op.getKind()).offeredBy == OfferedBy::InternalOps)
    return error() << "expected a public kind, found "
                   << stringifyKind(op.getKind());
  if (op.getPartial() ? op.getNumResults() < 2 : op.getNumResults() != 1)
    return error() << "expected one result, or with `partial` the fields of a "
                      "state; found "
                   << op.getNumResults();
  if (op.getPartial() && (op.getAcc() || op.getCorrection()))
    return error() << "expected neither `acc` nor `correction` with `partial`";
  CombinerAttr combiner = op.getCombiner();
  if (!combiner)
    return failure();
  auto found = llvm::map_to_vector(
      op.getResults(), [](Value each) { return getElementTypeOrSelf(each); });
  SmallVector<Type, 2> expected = combiner.getResultTypes();
  if (!llvm::equal(found, expected))
    return error() << "expected a state with fields of " << TypeRange(expected)
                   << "; found " << TypeRange(found);
  int64_t length =
      getFirstType(op).getDimSize(op.getReducedAxes().find_first());
  return success(
      !combiner.findsPosition() || ShapedType::isDynamic(length) ||
      succeeded(verifyLastPosition(error, length, combiner.getResult())));
}

/// Checks what both ops have, but for the extents. `role` names their second
/// operand.
template <typename Op>
static LogicalResult verifyGrouping(Op op, StringRef role) {
  if (failed(verifyTensors(op, /*hasAxis=*/true, nullptr)) ||
      failed(verifyOneAxis(op, op.getAxis().value_or(int64_t{0}))))
    return failure();
  auto keys = cast<RankedTensorType>(op->getOperand(1).getType());
  Type key = keys.getElementType();
  if (keys.getRank() != 1 || !key.isSignlessInteger() || key.isInteger(1) ||
      !isSupportedElementType(key)) // (C41)
    return op.emitOpError("expected integers of rank 1 as the ")
           << role << ", found " << keys;
  return verifyResultTypes(op);
}

/// (C42), for so many `groups`, which may be dynamic.
template <typename Op>
static LogicalResult verifyShapes(Op op, int64_t groups) {
  auto error = [&] { return op.emitOpError(); };
  if (groups > kMostGroups)
    return error() << "expected at most " << kMostGroups << " groups, found "
                   << groups;
  SmallVector<int64_t> shape(getFirstType(op).getShape());
  shape[op.getReducedAxes().find_first()] = groups;
  return success(llvm::all_of(op.getResultTypes(), [&](Type type) {
    return succeeded(
        verifyResultShape(error, cast<RankedTensorType>(type), shape));
  }));
}

LogicalResult GroupedOp::verify() {
  if (failed(verifyGrouping(*this, "labels")))
    return failure();
  RankedTensorType input = getInput().getType();
  int64_t length = input.getDimSize(getReducedAxes().find_first());
  int64_t labels = getLabels().getType().getDimSize(0);
  if (failed(verifyCompatibleDims({length, labels}))) // (C41)
    return emitOpError("expected a label for each of the ")
           << length << " places along the axis, found " << labels;
  if (cast<ShapedType>(getType(0)).getRank() != input.getRank())
    return emitOpError("expected a result of rank ")
           << input.getRank() << ", found " << getType(0);
  int64_t groups = getStatedGroups(*this);
  if (ShapedType::isDynamic(groups) != static_cast<bool>(getSize()))
    return emitOpError("expected the number of groups either in the result's "
                       "type or as an operand, found ")
           << (getSize() ? "both" : "neither");
  return verifyShapes(*this, groups);
}

LogicalResult SegmentedOp::verify() {
  if (failed(verifyGrouping(*this, "offsets")))
    return failure();
  int64_t offsets = getOffsets().getType().getDimSize(0);
  if (offsets == 0) // (C44)
    return emitOpError("expected at least one offset, found none");
  return verifyShapes(*this,
                      ShapedType::isDynamic(offsets) ? offsets : offsets - 1);
}
