#include "Bodies.h"

#include "red/Transforms/Common/Counters.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

static bool wrapsScalar(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 0;
}

/// Whether `op` may also run where the source would have skipped it.
static bool isHarmless(Operation &op) {
  return isLaneWise(&op) && !dividesIntegers(&op);
}

namespace {
class Flattener {
public:
  Flattener(RewriterBase &rewriter, Operation *owner)
      : rewriter(rewriter), owner(owner) {}

  /// Returns whether `op` was replaced.
  bool flatten(Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return replaceBranch(branch);
    if (auto extract = dyn_cast<tensor::ExtractOp>(op);
        extract && extract.getIndices().empty()) {
      rewriter.replaceOp(op, unwrap(extract.getTensor()));
      return true;
    }
    if (op->getNumResults() == 0 ||
        !llvm::all_of(op->getResultTypes(), wrapsScalar))
      return false;
    auto nested = dyn_cast<linalg::LinalgOp>(op);
    if (nested
            ? nested.getNumLoops() != 0 || !nested.hasPureTensorSemantics() ||
                  !llvm::all_of(nested.getIndexingMapsArray(),
                                [](AffineMap map) { return map.isEmpty(); })
            : !OpTrait::hasElementwiseMappableTraits(op))
      return false;
    SmallVector<Value> results = nested ? copyBody(nested) : copyOnScalars(op);
    for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
      result =
          tensor::FromElementsOp::create(rewriter, op->getLoc(), type, result);
    rewriter.replaceOp(op, results);
    return true;
  }

private:
  /// The element of `value`, or `value` itself if it is no tensor.
  Value unwrap(Value value) {
    if (!wrapsScalar(value.getType()))
      return value;
    // Only a map can load a scalar from outside. Other ops have to capture it.
    OpBuilder::InsertionGuard guard(rewriter);
    auto structured = dyn_cast<linalg::LinalgOp>(owner);
    if ((!structured || structured.getNumReductionLoops() != 0) &&
        !owner->getRegion(0).isAncestor(value.getParentRegion()))
      rewriter.setInsertionPoint(owner);
    return rewriter.createOrFold<tensor::ExtractOp>(value.getLoc(), value,
                                                    ValueRange());
  }

  SmallVector<Value> copyOnScalars(Operation *op) {
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return unwrap(operand); });
    auto types = llvm::map_to_vector(op->getResultTypes(), [](Type type) {
      return getElementTypeOrSelf(type);
    });
    return clone(rewriter, op, types, operands)->getResults();
  }

  SmallVector<Value> copyBody(linalg::LinalgOp op) {
    IRMapping known;
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
      known.map(op.getMatchingBlockArgument(operand), unwrap(operand->get()));
    return copyBlock(*op.getBlock(), known);
  }

  /// Returns what the copy of `block` yields.
  SmallVector<Value> copyBlock(Block &block, IRMapping known = {}) {
    for (Operation &inner : block.without_terminator())
      rewriter.clone(inner, known);
    return llvm::map_to_vector(
        block.getTerminator()->getOperands(),
        [&](Value value) { return known.lookupOrDefault(value); });
  }

  bool replaceBranch(scf::IfOp op) {
    if (op.getNumResults() == 0)
      return false;
    for (Block *arm : {op.thenBlock(), op.elseBlock()}) {
      eraseUnusedOpsBetween(nullptr, arm->getTerminator());
      if (!llvm::all_of(arm->without_terminator(), isHarmless))
        return false;
    }
    SmallVector<Value> results = copyBlock(*op.thenBlock());
    for (auto [result, otherwise] :
         llvm::zip_equal(results, copyBlock(*op.elseBlock())))
      result = arith::SelectOp::create(rewriter, op.getLoc(), op.getCondition(),
                                       result, otherwise);
    rewriter.replaceOp(op, results);
    return true;
  }

  RewriterBase &rewriter;
  Operation *owner;
};
} // namespace

void red::flattenBody(RewriterBase &rewriter, Operation *op) {
  Flattener flattener(rewriter, op);
  Block &body = op->getRegion(0).front();
  bool hasChanged = false;
  body.walk([&](Operation *inner) { hasChanged |= flattener.flatten(inner); });
  if (hasChanged)
    eraseUnusedOpsBetween(nullptr, &body.back());
}

/// A tensor of 0, 1, 2 and so on.
static Value createPositions(ImplicitLocOpBuilder &builder,
                             OpFoldResult extent) {
  Type i64 = builder.getI64Type();
  Value empty = tensor::EmptyOp::create(builder, extent, i64);
  auto body = [&](OpBuilder &inner, Location loc, ValueRange) {
    Value index = linalg::IndexOp::create(inner, loc, 0);
    Value position = arith::IndexCastOp::create(inner, loc, i64, index);
    linalg::YieldOp::create(inner, loc, position);
  };
  return linalg::GenericOp::create(builder, empty.getType(), ValueRange(),
                                   empty, builder.getDimIdentityMap(),
                                   utils::IteratorType::parallel, body)
      .getResult(0);
}

void red::readPositionsFromTensors(RewriterBase &rewriter,
                                   linalg::LinalgOp op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    replaceCounters(rewriter, generic, createPositions);
}
