// `red.reduce_with` becomes a `red.generic` around a `red.combine_with`.

#include "Expand.h"

#include "red/Transforms/Common/Elementwise.h"

using namespace mlir;
using namespace mlir::red;

Value red::findLeadingField(Operation *op) {
  auto firstRead = llvm::find_if_not(op->getOperands(), [](Value input) {
    return Elementwise::matchSplat(input).has_value();
  });
  return firstRead == op->operand_end() ? op->getOperand(0) : *firstRead;
}

CombineWithOp Slices::combineFields(Draft &draft, bool isCommutative,
                                    ArrayAttr identity) const {
  // Splats become scalars even where nothing else fuses, because they are just
  // the way to give a field a constant.
  auto terms = llvm::map_to_vector(op->getOperands(), [&](Value field) {
    std::optional<Elementwise> splat = Elementwise::matchSplat(field);
    return splat && field != input ? splat->emit(draft, ValueRange())
                                   : draft.read(field, whole, /*isLate=*/false);
  });
  auto combine =
      CombineWithOp::create(draft.getBuilder(), ValueRange(terms).getTypes(),
                            terms, isCommutative, identity);
  combine.getMerge().takeBody(op->getRegion(0));
  return combine;
}

void red::expandOwnMerge(RewriterBase &rewriter, ReduceWithOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), op.getKeepdim(),
                findLeadingField(op));
  Draft draft = slices.draft(getFormOfMerge(op.getCommutative()));
  for (Value field :
       slices.combineFields(draft, op.getCommutative(), op.getIdentity())
           .getResults())
    slices.writeResult(draft, field);
  replaceStateOp(rewriter, op, draft.build().getResults());
}
