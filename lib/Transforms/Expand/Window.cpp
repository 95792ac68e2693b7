// `red.window` and `red.window_with` become a `red.generic` of the form
// `window`, around the combiner that the matching reduction would have.

#include "Expand.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

void Slices::addWindowLoops(WindowAttr window) {
  SmallVector<WindowAxis> windows = window.getAxes();
  SmallVector<int64_t> axes = std::exchange(reducedDims, {});
  ImplicitLocOpBuilder outside(op->getLoc(), op);
  for (auto [axis, extent] : llvm::enumerate(std::exchange(extents, {}))) {
    result[axis] = rewriter.getAffineDimExpr(extents.size());
    if (llvm::is_contained(axes, axis)) {
      resultExtents[axis] =
          windows[reducedDims.size()]
              .countWindows({&outside, extent}, window.getCeil())
              .getFolded(outside);
      extents.push_back(resultExtents[axis]);
      reducedDims.push_back(static_cast<int64_t>(extents.size()));
    }
    whole[axis] = rewriter.getAffineDimExpr(extents.size());
    extents.push_back(extent);
  }
}

template <typename Op>
static ValueRange finishWindows(const Slices &slices, Draft &draft, Op op,
                                Operation *combiner) {
  combiner->setAttr(kWindowAttrName, op.getWindow());
  for (auto [value, result] :
       llvm::zip_equal(combiner->getResults(), op->getResults()))
    slices.writeResult(draft, value, getElementTypeOrSelf(result));
  return draft.build().getResults();
}

void red::expandWindows(RewriterBase &rewriter, WindowOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/true);
  slices.addWindowLoops(op.getWindow());
  Draft draft = slices.draft(Form::Window);
  replaceRefined(rewriter, op,
                 finishWindows(slices, draft, op,
                               slices.combineInput(draft, op.getCombiner())));
}

void red::expandWindows(RewriterBase &rewriter, WindowWithOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/true,
                findLeadingField(op));
  slices.addWindowLoops(op.getWindow());
  Draft draft = slices.draft(Form::Window);
  replaceStateOp(
      rewriter, op,
      finishWindows(slices, draft, op,
                    slices.combineFields(draft, /*isCommutative=*/false,
                                         op.getIdentity())));
}
