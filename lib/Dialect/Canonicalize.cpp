// Canonicalization of the public ops.

#include "Constraints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::red;

static void replaceWithCast(PatternRewriter &rewriter, Operation *op,
                            Value value) {
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             op->getLoc(), op->getResult(0).getType(), value));
}

/// Axes that are wrong stay an operand, for the lowering to report.
template <typename Op>
static LogicalResult takeConstantAxes(Op op, PatternRewriter &rewriter) {
  return op.getAxes() ? absorbAxes(rewriter, op, silently(op.getContext()))
                      : failure();
}

/// Spells the axes positive and ascending, so that equal ops look equal.
template <typename Op>
static LogicalResult sortAxes(Op op, PatternRewriter &rewriter) {
  llvm::SmallBitVector reduced = op.getReducedAxes();
  auto sorted = llvm::to_vector_of<int64_t>(reduced.set_bits());
  if (!op.getAxisAttr() || op.getAxisAttr().asArrayRef() == ArrayRef(sorted))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.setAxis(sorted); });
  return success();
}

/// Reads through a cast that only hides extents, and gives the result every
/// extent that is known.
template <typename Op>
static LogicalResult refineShapes(Op op, PatternRewriter &rewriter) {
  if (op.getAxes())
    return failure();
  auto hidingCast = op.getInput().template getDefiningOp<tensor::CastOp>();
  if (!tensor::canFoldIntoConsumerOp(hidingCast))
    hidingCast = nullptr;
  if (!hidingCast && getRefinedResultType(op) == op.getType())
    return failure();

  OwningOpRef<Op> refined(cast<Op>(op->clone()));
  if (hidingCast)
    refined->getInputMutable().assign(hidingCast.getSource());
  refined->getResult().setType(getRefinedResultType(*refined));
  // Extents that are now known may show an error, such as an empty argreduce.
  // It stays a run-time error, since this code may never run.
  if (failed(
          refined->verifyAxes(silently(op.getContext()), refined->getAxis())))
    return failure();
  replaceWithCast(rewriter, op,
                  rewriter.insert(refined.release())->getResult(0));
  return success();
}

/// The defaults of `axis` and `acc` follow from the types, so CSE cannot tell
/// that an op which spells them equals one which does not.
template <typename Op>
static LogicalResult reuseEqualOp(Op op, PatternRewriter &rewriter) {
  // A limit keeps the time linear where a value has very many users.
  constexpr int kMostUsers = 32;
  auto isPlain = [](Op each) {
    return !each.getAxes() &&
           each.getInput().getType().getElementType().isIntOrFloat();
  };
  int users = 0;
  for (Operation *user : op.getInput().getUsers()) {
    if (++users > kMostUsers || !isPlain(op))
      break;
    auto other = dyn_cast<Op>(user);
    if (other && other->getBlock() == op->getBlock() && isPlain(other) &&
        other.getProperties() != op.getProperties() &&
        other.getType() == op.getType() &&
        other.getReducedAxes() == op.getReducedAxes() &&
        other.getCombiner() == op.getCombiner() &&
        other->getDiscardableAttrDictionary() ==
            op->getDiscardableAttrDictionary() &&
        other->isBeforeInBlock(op)) {
      rewriter.replaceOp(op, other);
      return success();
    }
  }
  return failure();
}

template <typename Op> static bool hasSlicesOfOne(Op op) {
  llvm::SmallBitVector reduced = op.getReducedAxes();
  return !op.getAxes() && llvm::all_of(reduced.set_bits(), [&](unsigned axis) {
    return op.getInput().getType().getDimSize(axis) == 1;
  });
}

/// Whether a slice of one element reduces to that element's value.
static bool keepsSingleValue(CombinerAttr combiner) {
  if (!holdsEveryValue(combiner.getResult(), combiner.getInput()))
    return false;
  KindInfo info = combiner.getInfo();
  // A boolean is its own truth, and an unsigned number its own magnitude.
  bool isOwnTerm =
      info.term == Term::Value ||
      (info.term == Term::IsNonzero && combiner.getInput().isInteger(1)) ||
      (info.term == Term::Magnitude && combiner.zeroExtends());
  if (!isOwnTerm || info.merge == Merge::Moments)
    return false;
  // An ignored NaN leaves an empty slice, which only some kinds turn into NaN.
  return info.finish == Finish::DivideByCount || info.isExtreme() ||
         (info.finish == Finish::Nothing && !combiner.ignoresNan());
}

/// `value` without the `dropped` axes, which have extent 1.
static Value dropUnitAxes(OpBuilder &builder, Location loc, Value value,
                          const llvm::SmallBitVector &dropped) {
  // Each dropped axis joins the kept one before it, or else the first kept one.
  SmallVector<ReassociationIndices> groups(dropped.size() - dropped.count());
  int64_t keptSoFar = 0;
  for (unsigned axis = 0; axis < dropped.size() && !groups.empty(); ++axis) {
    keptSoFar += dropped[axis] ? 0 : 1;
    groups[std::max<int64_t>(keptSoFar - 1, 0)].push_back(axis);
  }
  return tensor::CollapseShapeOp::create(builder, loc, value, groups);
}

static Value widen(OpBuilder &builder, Location loc, Value value,
                   CombinerAttr combiner) {
  Type type = cast<TensorType>(value.getType()).clone(combiner.getResult());
  if (type == value.getType())
    return value;
  if (combiner.getInput().isFloat())
    return arith::ExtFOp::create(builder, loc, type, value);
  if (combiner.getResult().isFloat() && combiner.zeroExtends())
    return arith::UIToFPOp::create(builder, loc, type, value);
  if (combiner.getResult().isFloat())
    return arith::SIToFPOp::create(builder, loc, type, value);
  if (combiner.zeroExtends())
    return arith::ExtUIOp::create(builder, loc, type, value);
  return arith::ExtSIOp::create(builder, loc, type, value);
}

/// A reduction over nothing that changes no value is a reshape or a cast.
static LogicalResult removeTrivialReduce(ReduceOp op,
                                         PatternRewriter &rewriter) {
  if (op.isQuantized() || !hasSlicesOfOne(op) ||
      !keepsSingleValue(op.getCombiner()))
    return failure();
  Value value = op.getInput();
  if (!op.getKeepdim() && op.getReducedAxes().any())
    value = dropUnitAxes(rewriter, op.getLoc(), value, op.getReducedAxes());
  replaceWithCast(rewriter, op,
                  widen(rewriter, op.getLoc(), value, op.getCombiner()));
  return success();
}

/// The only position in a slice of one is 0.
static LogicalResult removeTrivialArgReduce(ArgReduceOp op,
                                            PatternRewriter &rewriter) {
  ReifiedRankedShapedTypeDims shapes;
  if (!hasSlicesOfOne(op) || failed(op.reifyResultShapes(rewriter, shapes)))
    return failure();
  Value zero = arith::ConstantOp::create(
      rewriter, op.getLoc(),
      rewriter.getZeroAttr(op.getType().getElementType()));
  replaceWithCast(
      rewriter, op,
      tensor::SplatOp::create(rewriter, op.getLoc(), zero, shapes.front()));
  return success();
}

void ReduceOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                           MLIRContext *) {
  results.add(takeConstantAxes<ReduceOp>);
  results.add(sortAxes<ReduceOp>);
  results.add(refineShapes<ReduceOp>);
  results.add(reuseEqualOp<ReduceOp>);
  results.add(removeTrivialReduce);
}

void ArgReduceOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                              MLIRContext *) {
  results.add(takeConstantAxes<ArgReduceOp>);
  results.add(sortAxes<ArgReduceOp>);
  results.add(refineShapes<ArgReduceOp>);
  results.add(reuseEqualOp<ArgReduceOp>);
  results.add(removeTrivialArgReduce);
}

void ReduceGradOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                               MLIRContext *) {
  results.add(takeConstantAxes<ReduceGradOp>);
  results.add(sortAxes<ReduceGradOp>);
}

void ArgSortOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                            MLIRContext *) {
  results.add(takeConstantAxes<ArgSortOp>);
  results.add(sortAxes<ArgSortOp>);
}

void TopKOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                         MLIRContext *) {
  results.add(takeConstantAxes<TopKOp>);
  results.add(sortAxes<TopKOp>);
}
