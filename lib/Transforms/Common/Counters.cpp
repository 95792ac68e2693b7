#include "red/Transforms/Common/Counters.h"

#include "red/Transforms/Common/Extents.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::red;

/// Adds an input that counts along `loop`, and returns its element.
static Value addPositions(linalg::GenericOp op, unsigned loop,
                          CreatePositions createPositions) {
  ImplicitLocOpBuilder outside(op.getLoc(), op);
  Value positions =
      createPositions(outside, getLoopExtents(op)[loop].get(outside));
  auto number = static_cast<unsigned>(op.getNumDpsInputs());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(
      maps.begin() + number,
      AffineMap::get(op.getNumLoops(), 0, outside.getAffineDimExpr(loop)));
  op.getInputsMutable().append(positions);
  op.setIndexingMapsAttr(outside.getAffineMapArrayAttr(maps));
  return op.getBlock()->insertArgument(number, outside.getI64Type(),
                                       op.getLoc());
}

void red::replaceCounters(RewriterBase &rewriter, linalg::GenericOp op,
                          CreatePositions createPositions) {
  Block *body = op.getBlock();
  auto isPlain = [](Operation &inner) {
    return isa<linalg::IndexOp, arith::ConstantOp>(inner) ||
           (OpTrait::hasElementwiseMappableTraits(&inner) &&
            llvm::all_of(inner.getResultTypes(),
                         [](Type type) { return type.isIntOrIndexOrFloat(); }));
  };
  if (!op.hasPureTensorSemantics() ||
      llvm::any_of(body->getArgumentTypes(), llvm::IsaPred<IndexType>) ||
      !llvm::all_of(body->without_terminator(), isPlain))
    return;

  Type i64 = rewriter.getI64Type();
  for (Operation &inner : llvm::make_early_inc_range(*body)) {
    rewriter.setInsertionPoint(&inner);
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      rewriter.replaceOp(index,
                         addPositions(op, index.getDim(), createPositions));
      continue;
    }
    // What is still an `index` here is a constant, or comes from outside.
    for (OpOperand &operand : inner.getOpOperands())
      if (operand.get().getType().isIndex())
        operand.set(rewriter.createOrFold<arith::IndexCastOp>(
            inner.getLoc(), i64, operand.get()));
    for (Value result : inner.getResults())
      if (result.getType().isIndex() && !isa<arith::ConstantOp>(inner))
        result.setType(i64);
    if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(inner))
      rewriter.replaceOp(
          &inner,
          convertScalarToDtype(rewriter, inner.getLoc(), inner.getOperand(0),
                               inner.getResult(0).getType(),
                               isa<arith::IndexCastUIOp>(inner)));
  }
}
