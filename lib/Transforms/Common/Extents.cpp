// Traces the extents of tensors to where they come from.

#include "red/Transforms/Common/Extents.h"

#include "red/Dialect/RedOps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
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

/// The operand of its op that gives `tensor` the dynamic extent `dim`, if any.
static OpFoldResult getStatedSize(Value tensor, int64_t dim) {
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return empty.getDynamicSize(dim);
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    return splat.getDynamicSizes()[splat.getType().getDynamicDimIndex(dim)];
  if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    return expand.getMixedOutputShape()[dim];
  if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
    return slice.getSizes()[slice.getType().getDynamicDimIndex(dim)];
  return {};
}

/// The axis that `op` asks for, if it is a `tensor.dim` of one that is sure to
/// exist.
static std::optional<int64_t> getAskedAxis(Operation *op) {
  auto dim = dyn_cast_if_present<tensor::DimOp>(op);
  std::optional<int64_t> axis = dim ? dim.getConstantIndex() : std::nullopt;
  if (!axis || *axis < 0 || !dim.getSource().getType().hasRank() ||
      *axis >= dim.getSource().getType().getRank())
    return std::nullopt;
  return axis;
}

// Upstream's value bounds would do, but crash on `arith.addi` of tensors.
Extent::Extent(OpFoldResult size) : origin(size) {
  auto value = dyn_cast<Value>(size);
  Operation *op = value ? value.getDefiningOp() : nullptr;
  if (std::optional<int64_t> asked = getAskedAxis(op))
    *this = Extent(op->getOperand(0), *asked);
}

Extent::Extent(Value tensor, int64_t dim, Memo *memo) : axis(dim) {
  for (Value model = tensor; model;) {
    origin = model;
    int64_t known = cast<ShapedType>(model.getType()).getDimSize(dim);
    auto result = dyn_cast<OpResult>(std::exchange(model, nullptr));
    if (ShapedType::isStatic(known))
      *this = Extent(Builder(tensor.getContext()).getIndexAttr(known));
    else if (!result)
      break;
    else if (memo && memo->contains({result, dim}))
      *this = memo->at({result, dim});
    else if (OpFoldResult size = getStatedSize(result, dim))
      *this = Extent(size);
    else
      model = getSameShaped(result);
  }
  if (memo)
    memo->try_emplace({tensor, dim}, *this);
}

bool Extent::operator==(const Extent &other) const {
  return axis == other.axis && isEqualConstantIntOrValue(origin, other.origin);
}

SmallVector<Value> Extent::listValues() const {
  SmallVector<Value> values;
  auto own = dyn_cast<Value>(origin);
  if (own && axis < 0)
    values.push_back(own);
  else if (own)
    for (Operation *user : own.getUsers())
      if (getAskedAxis(user) == axis)
        values.push_back(user->getResult(0));
  return values;
}

/// Whether `op` runs only if the two numbers of `check` are equal.
static bool provesEquality(CheckOp check, Operation *op) {
  auto test = check.getHolds().getDefiningOp<arith::CmpIOp>();
  Operation *later = check->getBlock()->findAncestorOpInBlock(*op);
  return test && test.getPredicate() == arith::CmpIPredicate::eq &&
         llvm::equal(test->getOperands(), check->getOperands().drop_front()) &&
         later && check->isBeforeInBlock(later);
}

bool Extent::equalsAt(const Extent &other, Operation *op) const {
  SmallVector<Extent> equals{*this};
  for (size_t next = 0; next < equals.size(); ++next) {
    if (equals[next] == other)
      return true;
    for (Value value : equals[next].listValues())
      for (Operation *user : value.getUsers())
        if (auto check = dyn_cast<CheckOp>(user);
            check && provesEquality(check, op))
          if (Extent found(value == check.getFirst() ? check.getSecond()
                                                     : check.getFirst());
              !llvm::is_contained(equals, found))
            equals.push_back(found);
  }
  return false;
}

OpFoldResult Extent::get(ImplicitLocOpBuilder &builder) const {
  if (axis < 0)
    return origin;
  return linalg::createFoldedDimOp(builder, builder.getLoc(),
                                   cast<Value>(origin), axis);
}

// Upstream's `mapIterationSpaceDimToOperandDim` skips a map that repeats a
// loop.
SmallVector<Extent> red::getLoopExtents(linalg::LinalgOp op,
                                        Extent::Memo *memo) {
  SmallVector<std::pair<Value, int64_t>> axes(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && !axes[loop.getPosition()].first)
        axes[loop.getPosition()] = {operand.get(), axis};
  return llvm::map_to_vector(axes, [&](std::pair<Value, int64_t> axis) {
    return Extent(axis.first, axis.second, memo);
  });
}

/// Extent `dim` of `result`, without using it. May be null.
static OpFoldResult getSizeWithout(OpBuilder &builder, OpResult result,
                                   int64_t dim) {
  ImplicitLocOpBuilder at(result.getLoc(), builder);
  if (Value model = getSameShaped(result))
    return Extent(model, dim).get(at);
  ReifiedRankedShapedTypeDims sizes;
  if (failed(reifyResultShapes(builder, result.getOwner(), sizes)))
    return {};
  return sizes[result.getResultNumber()][dim];
}

bool red::isOnlyReader(Operation *reader, Value tensor) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    return user == reader || isa<tensor::DimOp>(user);
  });
}

void red::resolveExtents(RewriterBase &rewriter, Operation *op) {
  OpBuilder::InsertionGuard guard(rewriter);
  for (Operation *user : llvm::to_vector(op->getUsers())) {
    std::optional<int64_t> axis = getAskedAxis(user);
    if (!axis)
      continue;
    auto dim = cast<tensor::DimOp>(user);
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

void red::replaceRefined(RewriterBase &rewriter, Operation *op,
                         ValueRange values) {
  rewriter.setInsertionPoint(op);
  SmallVector<Value> results;
  for (auto [type, value] : llvm::zip_equal(op->getResultTypes(), values))
    results.push_back(
        rewriter.createOrFold<tensor::CastOp>(op->getLoc(), type, value));
  rewriter.replaceOp(op, results);
}
