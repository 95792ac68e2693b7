#include "Expand.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

Slices::Slices(RewriterBase &rewriter, Operation *op,
               const llvm::SmallBitVector &reduced, bool keepdim)
    : rewriter(rewriter), op(op),
      reducedDims(llvm::to_vector_of<int64_t>(reduced.set_bits())),
      whole(rewriter.getMultiDimIdentityMap(reduced.size()).getResults()),
      result(getResultExtents<AffineExpr>(whole, reduced, keepdim,
                                          rewriter.getAffineConstantExpr(0))) {
  rewriter.setInsertionPoint(op);
  extents = tensor::getMixedSizes(rewriter, op->getLoc(), op->getOperand(0));
  resultExtents = getResultExtents<OpFoldResult>(extents, reduced, keepdim,
                                                 rewriter.getIndexAttr(1));
}

void Slices::writeResult(Draft &draft, Value element, Type type) const {
  if (!type)
    type = element.getType();
  if (type.isFloat())
    element = convertFloat({draft.getBuilder(), element}, type);
  draft.write(
      element,
      tensor::EmptyOp::create(rewriter, op->getLoc(), resultExtents, type),
      result);
}

void Slices::writeWhole(Draft &draft, Value element) const {
  draft.write(element,
              tensor::EmptyOp::create(rewriter, op->getLoc(), extents,
                                      element.getType()),
              whole);
}
