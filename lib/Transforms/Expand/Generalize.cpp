// Rewrites the public ops as `red.generic`.

#include "red/Transforms/Expand/Generalize.h"
#include "Expand.h"
#include "PassDetail.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDGENERALIZE
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

template <typename Op>
static void expandReduction(RewriterBase &rewriter, Op op) {
  Slices slices(rewriter, op, op.getReducedAxes(), op.getKeepdim());
  Draft draft = slices.draftReduction();
  slices.writeResult(draft,
                     slices.combineInput(draft, op.getCombiner()).getResult(0),
                     op.getCombiner().getResult());
  replaceRefined(rewriter, op, draft.build().getResults());
}

/// Without a `k`, the results have a place for each element.
template <typename Op>
static void expandSort(RewriterBase &rewriter, Op op, bool descends,
                       OpFoldResult k) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/false);
  int64_t axis = slices.reducedDims.front();
  slices.addResultLoop(k ? k : slices.extents[axis], axis);

  Draft draft = slices.draft(Form::Sort);
  Type position = getElementTypeOrSelf(op->getResults().back());
  RankOp sorted =
      slices.rankInput(draft, position, descends, op.getIsUnsigned());
  if (k)
    slices.writeResult(draft, sorted.getElement(),
                       getElementTypeOrSelf(op.getInput()));
  slices.writeResult(draft, sorted.getPosition(), position);
  replaceRefined(rewriter, op, draft.build().getResults());
}

template <typename Op>
static void expandEach(RewriterBase &rewriter, Operation *root) {
  for (Op op : collectOps<Op>(root))
    expandState(rewriter, op);
}

LogicalResult red::generalizePublicOps(RewriterBase &rewriter,
                                       Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<ReduceOp, ArgReduceOp, ReduceGradOp, ArgSortOp, TopKOp>(op))
      ops.push_back(op);
  });
  // One op's axes may fold from another's result, so all come first.
  for (Operation *op : ops)
    if (failed(absorbAxes(rewriter, op, [&] { return op->emitOpError(); })))
      return failure();
  for (Operation *op : ops)
    TypeSwitch<Operation *>(op)
        .Case([&](ReduceOp op) {
          op.isQuantized() ? expandQuantized(rewriter, op)
                           : expandReduction(rewriter, op);
        })
        .Case([&](ArgReduceOp op) { expandReduction(rewriter, op); })
        .Case([&](ReduceGradOp op) { expandGradient(rewriter, op); })
        .Case([&](ArgSortOp op) {
          expandSort(rewriter, op, op.getDescending(), {});
        })
        .Case([&](TopKOp op) {
          expandSort(rewriter, op, op.getKind() == Kind::Max,
                     rewriter.getIndexAttr(op.getKAttr().getInt()));
        });
  for (Operation *op : collectOps<Operation *>(root))
    TypeSwitch<Operation *>(op)
        .Case<SoftmaxOp, SoftmaxGradOp, NormalizeOp, NormalizeGradOp,
              CrossEntropyOp, CrossEntropyGradOp>(
            [&](auto layer) { expandLayer(rewriter, layer); })
        .Case<ScanOp, ScanWithOp>(
            [&](auto scan) { expandScan(rewriter, scan); })
        .Case<WindowOp, WindowWithOp>(
            [&](auto windowed) { expandWindows(rewriter, windowed); })
        .Case([&](DynamicTopKOp top) {
          expandSort(rewriter, top, top.getKind() == Kind::Max,
                     getAsOpFoldResult(top.getK()));
        })
        .Case<SortOp, SelectOp, QuantileOp, WindowQuantileOp>(
            [&](auto selection) { expandSelection(rewriter, selection); })
        .Case<GroupedOp, SegmentedOp>(
            [&](auto grouping) { expandGroups(rewriter, grouping); });
  for (ReduceWithOp op : collectOps<ReduceWithOp>(root))
    expandOwnMerge(rewriter, op);
  for (MatmulOp op : collectOps<MatmulOp>(root))
    expandMatmul(rewriter, op);
  expandEach<PartialOp>(rewriter, root);
  expandEach<MergeOp>(rewriter, root);
  expandEach<FinishOp>(rewriter, root);
  return success();
}

LogicalResult red::generalizeReductions(Operation *root) {
  IRRewriter rewriter(root->getContext());
  if (failed(generalizePublicOps(rewriter, root)))
    return failure();
  for (GenericOp op : collectOps<GenericOp>(root))
    if (op.hasPureTensorSemantics())
      foldViews(rewriter, op);
  return success();
}

namespace {
struct Generalize final : red::impl::RedGeneralizeBase<Generalize> {
  void runOnOperation() override {
    if (failed(generalizeReductions(getOperation())))
      return signalPassFailure();
    foldPacking(getOperation());
  }
};
} // namespace
