// The loops and the verifier of `red.matmul`. (Cn) cites a constraint in
// RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Runtime/Entry.h"

using namespace mlir;
using namespace mlir::red;

std::array<AffineMap, 2> MatmulOp::getOperandMaps() {
  Builder builder(getContext());
  ArrayRef<int64_t> left = getLhs().getType().getShape();
  ArrayRef<int64_t> right = getRhs().getType().getShape();
  size_t batch = std::max({left.size(), right.size(), size_t{2}}) - 2;
  bool hasRows = left.size() > 1;
  bool hasColumns = right.size() > 1;
  size_t summed = batch + hasRows + hasColumns;

  auto mapOperand = [&](ArrayRef<int64_t> shape, ArrayRef<size_t> lastLoops) {
    SmallVector<AffineExpr> indices;
    shape = shape.drop_back(lastLoops.size());
    for (auto [axis, extent] : llvm::enumerate(shape))
      indices.push_back(
          extent == 1 ? builder.getAffineConstantExpr(0)
                      : builder.getAffineDimExpr(batch - shape.size() + axis));
    for (size_t loop : lastLoops)
      indices.push_back(builder.getAffineDimExpr(loop));
    return AffineMap::get(summed + 1, 0, indices, getContext());
  };
  return {hasRows ? mapOperand(left, {batch, summed})
                  : mapOperand(left, {summed}),
          hasColumns ? mapOperand(right, {summed, summed - 1})
                     : mapOperand(right, {summed})};
}

SmallVector<SmallVector<MatmulOp::Axis, 2>> MatmulOp::getLoopAxes() {
  std::array<AffineMap, 2> maps = getOperandMaps();
  SmallVector<SmallVector<Axis, 2>> loops(maps[0].getNumDims());
  for (auto [tensor, map] : llvm::zip(std::array{getLhs(), getRhs()}, maps))
    for (auto [axis, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops[loop.getPosition()].push_back(
            {tensor, static_cast<int64_t>(axis)});
  // Where neither operand moves, the longer one has the axis, with extent 1.
  TypedValue<RankedTensorType> longer =
      getLhs().getType().getRank() > getRhs().getType().getRank() ? getLhs()
                                                                  : getRhs();
  for (auto [loop, axes] : llvm::enumerate(loops))
    if (axes.empty())
      axes.push_back({longer, static_cast<int64_t>(loop)});
    else if (ShapedType::isDynamic(axes.front().getExtent()))
      std::swap(axes.front(), axes.back());
  return loops;
}

LogicalResult
MatmulOp::reifyResultShapes(OpBuilder &builder,
                            ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  SmallVector<OpFoldResult> &sizes = reifiedReturnShapes.emplace_back();
  for (auto [axes, stated] : llvm::zip(getLoopAxes(), getType().getShape())) {
    OpFoldResult size =
        tensor::getMixedSize(builder, getLoc(), axes[0].tensor, axes[0].number);
    // The interface wants a value for each extent that the type leaves open.
    if (ShapedType::isDynamic(stated))
      size = getValueOrCreateConstantIndexOp(builder, getLoc(), size);
    sizes.push_back(size);
  }
  return success();
}

/// (C4) and (C33), as far as that is about element types.
static LogicalResult verifyElementTypes(MatmulOp op) {
  auto error = [&] { return op.emitOpError(); };
  Type input = getElementTypeOrSelf(op.getLhs());
  Type result = getElementTypeOrSelf(op.getType());
  if (failed(verifyElementType(error, input, "input")) ||
      failed(verifyElementType(error, result, "result")) ||
      failed(verifySignedness(error, input, op.getIsUnsigned())))
    return failure();
  if (Type other = getElementTypeOrSelf(op.getRhs()); other != input)
    return error() << "expected operands of one element type, found " << input
                   << " and " << other;
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return error() << "expected " << what << " as the result for " << input
                   << ", found " << result;
  };
  if (input.isFloat())
    return expect(result.isFloat(), "a float");
  if (input.isInteger(1))
    return expect(result == input, "i1");
  return expect(result.isInteger() && holdsEveryValue(result, input),
                "an integer at least as wide");
}

LogicalResult MatmulOp::verify() {
  auto error = [&] { return emitOpError(); };
  if (failed(verifyTensors(*this, /*hasAxis=*/true, nullptr)) ||
      failed(verifyElementTypes(*this)))
    return failure();
  for (RankedTensorType type : {getLhs().getType(), getRhs().getType()})
    if (type.getRank() < 1 || type.getRank() >= red_abi::kMaxRank) // (C33)
      return error() << "expected an operand of a rank from 1 to "
                     << red_abi::kMaxRank - 1 << ", found " << type;

  SmallVector<int64_t> extents;
  SmallVector<SmallVector<Axis, 2>> loops = getLoopAxes();
  for (ArrayRef<Axis> axes : loops) {
    extents.push_back(axes.front().getExtent());
    int64_t other = axes.back().getExtent();
    if (ShapedType::isStatic(other) && other != extents.back()) // (C34)
      return error() << "expected equal extents for "
                     << (extents.size() == loops.size()
                             ? "the summed axis"
                             : "an axis of the batch")
                     << ", found " << extents.back() << " and " << other;
  }
  extents.pop_back();
  return verifyResultShape(error, getType(), extents); // (C35)
}
