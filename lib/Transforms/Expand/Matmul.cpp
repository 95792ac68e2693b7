// `red.matmul` becomes a contraction that adds products.

#include "Expand.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

void red::expandMatmul(RewriterBase &rewriter, MatmulOp op) {
  rewriter.setInsertionPoint(op);
  auto extents =
      llvm::map_to_vector(op.getLoopAxes(), [&](ArrayRef<MatmulOp::Axis> axes) {
        return tensor::getMixedSize(rewriter, op.getLoc(), axes[0].tensor,
                                    axes[0].number);
      });
  int64_t summed = op.getType().getRank();
  Draft draft(rewriter, op, Form::Contraction, extents, summed);

  Type input = getElementTypeOrSelf(op.getLhs());
  Type result = getElementTypeOrSelf(op.getType());
  Kind kind = input.isInteger(1) ? Kind::Any : Kind::Sum;
  Type working = getDefaultAccumulator(kind, input, result);
  auto read = [&](Value operand, AffineMap map) {
    Lanes element(draft.getBuilder(),
                  draft.read(operand, Indices(map.getResults()),
                             /*isLate=*/false));
    if (element.isFloat())
      return element.cast<arith::ExtFOp>(working);
    return op.getIsUnsigned() ? element.cast<arith::ExtUIOp>(working)
                              : element.cast<arith::ExtSIOp>(working);
  };
  auto [ofLhs, ofRhs] = op.getOperandMaps();
  Lanes left = read(op.getLhs(), ofLhs);
  Lanes right = read(op.getRhs(), ofRhs);
  Lanes total(draft.getBuilder(),
              draft.combine(kind == Kind::Any ? left & right : left * right,
                            kind, working)[0]);

  draft.write(total.isFloat() ? convertFloat(total, result) : total,
              tensor::EmptyOp::create(rewriter, op.getLoc(),
                                      ArrayRef(extents).drop_back(), result),
              Indices(rewriter.getMultiDimIdentityMap(summed).getResults()));
  replaceRefined(rewriter, op, draft.build().getResults());
}
