// `red.grouped` and `red.segmented` become a `red.generic` of the form
// `grouped`, around the combiner that the matching reduction would have.

#include "Expand.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// `locateKeys` takes the index of an element along the axis and that of a
/// group, and gives the index of each key in the second operand of `op`.
template <typename Op>
static void expand(RewriterBase &rewriter, Op op,
                   function_ref<Indices(AffineExpr, AffineExpr)> locateKeys) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/false);
  int64_t axis = slices.reducedDims.front();
  ImplicitLocOpBuilder outside(op.getLoc(), op);
  slices.addResultLoop(op.countGroups(outside), axis);

  Draft draft = slices.draft(Form::Grouped);
  CombineOp combine = slices.combineInput(draft, op.getCombiner());
  for (AffineExpr index : locateKeys(slices.whole[axis], slices.result[axis]))
    combine.getKeysMutable().append(
        draft.read(op->getOperand(1), {index}, /*isLate=*/false));
  for (auto [value, result] :
       llvm::zip_equal(combine.getResults(), op.getResults()))
    slices.writeResult(draft, value, getElementTypeOrSelf(result));
  replaceStateOp(rewriter, op, draft.build().getResults());
}

void red::expandGroups(RewriterBase &rewriter, GroupedOp op) {
  expand(rewriter, op,
         [](AffineExpr element, AffineExpr) { return Indices{element}; });
}

void red::expandGroups(RewriterBase &rewriter, SegmentedOp op) {
  expand(rewriter, op, [](AffineExpr, AffineExpr group) {
    return Indices{group, group + 1};
  });
}
