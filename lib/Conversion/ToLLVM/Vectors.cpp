// The `vector` ops that upstream's conversion leaves, or gets wrong.

#include "Steps.h"

#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::red;

/// Upstream fills the lanes that are masked off with the float nearest to 0.
static void unmaskExtreme(vector::ReductionOp op) {
  bool isMaximum = op.getKind() == vector::CombiningKind::MAXIMUMF;
  auto masking = dyn_cast<vector::MaskOp>(op->getParentOp());
  if (!masking ||
      (!isMaximum && op.getKind() != vector::CombiningKind::MINIMUMF))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), masking);
  VectorType type = op.getSourceVectorType();
  APFloat loser = APFloat::getInf(
      cast<FloatType>(type.getElementType()).getFloatSemantics(), isMaximum);
  op.getVectorMutable().assign(arith::SelectOp::create(
      builder, masking.getMask(), op.getVector(),
      arith::ConstantOp::create(builder, DenseElementsAttr::get(type, loser))));
  masking->replaceAllUsesWith(builder.clone(*op));
  masking.erase();
}

void red::expandVectorOps(ModuleOp module) {
  for (vector::ReductionOp op : collectOps<vector::ReductionOp>(module))
    unmaskExtreme(op);
  auto scans =
      llvm::to_vector_of<Operation *>(collectOps<vector::ScanOp>(module));
  RewritePatternSet patterns(module.getContext());
  vector::populateVectorScanLoweringPatterns(patterns);
  (void)applyOpPatternsGreedily(scans, std::move(patterns));
}
