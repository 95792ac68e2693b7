// `red.scan` and `red.scan_with` become a `red.generic` of the form `scan`,
// around the combiner that the matching reduction would have.

#include "Expand.h"

#include "mlir/IR/TypeUtilities.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// Gives `combiner` the clauses of `op`, and writes its results.
template <typename Op>
static void finishScan(const Slices &slices, Draft &draft, Op op,
                       Operation *combiner) {
  if (op.getReverse())
    combiner->setAttr(kReverseAttrName, op.getReverseAttr());
  if (op.getExclusive())
    combiner->setAttr(kExclusiveAttrName, op.getExclusiveAttr());
  for (auto [value, result] :
       llvm::zip_equal(combiner->getResults(), op->getResults()))
    slices.writeWhole(draft, value, getElementTypeOrSelf(result));
}

void red::expandScan(RewriterBase &rewriter, ScanOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/false);
  Draft draft = slices.draft(Form::Scan);
  finishScan(slices, draft, op, slices.combineInput(draft, op.getCombiner()));
  replaceRefined(rewriter, op, draft.build().getResults());
}

void red::expandScan(RewriterBase &rewriter, ScanWithOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/false,
                findLeadingField(op));
  Draft draft = slices.draft(Form::Scan);
  // Only an exclusive scan has a result that no element is part of.
  ArrayAttr identity = op.getIdentity().value_or(rewriter.getArrayAttr(
      llvm::map_to_vector(op.getInputs(), [&](Value input) -> Attribute {
        return rewriter.getZeroAttr(getElementTypeOrSelf(input));
      })));
  finishScan(slices, draft, op,
             slices.combineFields(draft, /*isCommutative=*/false, identity));
  replaceStateOp(rewriter, op, draft.build().getResults());
}
