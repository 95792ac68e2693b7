// Traces the extents of tensors to where they come from.

#include "red/Transforms/Transforms.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

/// A tensor that has the extents of `result`, and is not made from it.
static Value getSameShaped(OpResult result) {
  Operation *op = result.getOwner();
  if (auto filled = dyn_cast<DestinationStyleOpInterface>(op))
    return filled.getTiedOpOperand(result)->get();
  if (!isa<tensor::CastOp>(op) && !OpTrait::hasElementwiseMappableTraits(op))
    return nullptr;
  for (Value operand : op->getOperands())
    if (isa<RankedTensorType>(operand.getType()))
      return operand;
  return nullptr;
}

// Upstream's value bounds would do, but crash on `arith.addi` of tensors.
Extent::Extent(OpFoldResult size) : origin(size) {
  auto value = dyn_cast<Value>(size);
  auto dim = value ? value.getDefiningOp<tensor::DimOp>() : nullptr;
  std::optional<int64_t> number = dim ? dim.getConstantIndex() : std::nullopt;
  if (number && dim.getSource().getType().hasRank() && *number >= 0 &&
      *number < dim.getSource().getType().getRank())
    *this = Extent(dim.getSource(), *number);
}

Extent::Extent(Value tensor, int64_t dim) : axis(dim) {
  while (true) {
    origin = tensor;
    int64_t known = cast<ShapedType>(tensor.getType()).getDimSize(dim);
    auto result = dyn_cast<OpResult>(tensor);
    if (ShapedType::isStatic(known))
      *this = Extent(Builder(tensor.getContext()).getIndexAttr(known));
    else if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
      *this = Extent(empty.getDynamicSize(dim));
    else if (Value model = result ? getSameShaped(result) : nullptr) {
      tensor = model;
      continue;
    }
    return;
  }
}

bool Extent::operator==(const Extent &other) const {
  return axis == other.axis && isEqualConstantIntOrValue(origin, other.origin);
}

/// Extent `dim` of `result`, without using it. May be null.
static OpFoldResult getSizeWithout(OpBuilder &builder, OpResult result,
                                   int64_t dim) {
  if (Value model = getSameShaped(result))
    return tensor::getMixedSize(builder, result.getLoc(), model, dim);
  ReifiedRankedShapedTypeDims sizes;
  if (failed(reifyResultShapes(builder, result.getOwner(), sizes)))
    return {};
  return sizes[result.getResultNumber()][dim];
}

void red::resolveExtents(RewriterBase &rewriter, Operation *op) {
  OpBuilder::InsertionGuard guard(rewriter);
  for (Operation *user : llvm::to_vector(op->getUsers())) {
    auto dim = dyn_cast<tensor::DimOp>(user);
    std::optional<int64_t> axis = dim ? dim.getConstantIndex() : std::nullopt;
    if (!axis || *axis < 0 || !dim.getSource().getType().hasRank() ||
        *axis >= dim.getSource().getType().getRank())
      continue;
    rewriter.setInsertionPoint(dim);
    if (OpFoldResult size =
            getSizeWithout(rewriter, cast<OpResult>(dim.getSource()), *axis))
      rewriter.replaceOp(
          dim, getValueOrCreateConstantIndexOp(rewriter, dim.getLoc(), size));
  }
}

void red::eraseIfUnread(RewriterBase &rewriter, ValueRange tensors) {
  SetVector<Operation *> candidates;
  auto add = [&](ValueRange values) {
    for (Value value : values)
      if (isa<TensorType>(value.getType()) && value.getDefiningOp())
        candidates.insert(value.getDefiningOp());
  };
  add(tensors);
  while (!candidates.empty()) {
    Operation *op = candidates.pop_back_val();
    if (!wouldOpBeTriviallyDead(op) ||
        !llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::DimOp>))
      continue;
    resolveExtents(rewriter, op);
    if (!op->use_empty())
      continue;
    add(op->getOperands());
    rewriter.eraseOp(op);
  }
}
