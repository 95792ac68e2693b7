// `red.window` and `red.window_with` become a `red.generic` of the form
// `window`, around the combiner that the matching reduction would have.

#include "Expand.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// The space of `op`: before each of its axes comes a loop over the windows.
template <typename Op>
static Slices sliceWindows(RewriterBase &rewriter, Op op, Value input) {
  llvm::SmallBitVector axes = op.getReducedAxes();
  Slices slices(rewriter, op, axes, /*keepdim=*/true, input);
  SmallVector<WindowAxis> windows = op.getWindow().getAxes();
  ImplicitLocOpBuilder outside(op.getLoc(), op);
  slices.reducedDims.clear();
  for (auto [axis, extent] :
       llvm::enumerate(std::exchange(slices.extents, {}))) {
    slices.result[axis] = rewriter.getAffineDimExpr(slices.extents.size());
    if (axes[axis]) {
      slices.resultExtents[axis] =
          windows[slices.reducedDims.size()]
              .countWindows({&outside, extent}, op.getCeil())
              .getFolded(outside);
      slices.extents.push_back(slices.resultExtents[axis]);
      slices.reducedDims.push_back(static_cast<int64_t>(slices.extents.size()));
    }
    slices.whole[axis] = rewriter.getAffineDimExpr(slices.extents.size());
    slices.extents.push_back(extent);
  }
  return slices;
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
  Slices slices = sliceWindows(rewriter, op, op.getInput());
  Draft draft = slices.draft(Form::Window);
  replaceRefined(rewriter, op,
                 finishWindows(slices, draft, op,
                               slices.combineInput(draft, op.getCombiner())));
}

void red::expandWindows(RewriterBase &rewriter, WindowWithOp op) {
  Slices slices = sliceWindows(rewriter, op, findLeadingField(op));
  Draft draft = slices.draft(Form::Window);
  replaceStateOp(
      rewriter, op,
      finishWindows(slices, draft, op,
                    slices.combineFields(draft, /*isCommutative=*/false,
                                         op.getIdentity())));
}
