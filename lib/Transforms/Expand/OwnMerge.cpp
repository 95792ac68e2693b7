// `red.reduce_with` becomes a `red.generic` around a `red.combine_with`.

#include "Expand.h"

#include "red/Transforms/Common/Elementwise.h"

using namespace mlir;
using namespace mlir::red;

void red::expandOwnMerge(RewriterBase &rewriter, ReduceWithOp op) {
  // Splats become scalars even where nothing else fuses, because they are just
  // the way to give a field a constant. But a kernel must read some input.
  SmallVector<Value> inputs = op.getInputs();
  const Value *firstRead = llvm::find_if_not(inputs, [](Value input) {
    return Elementwise::matchSplat(input).has_value();
  });
  Value model = firstRead == inputs.end() ? inputs.front() : *firstRead;

  Slices slices(rewriter, op, op.getReducedAxes(), op.getKeepdim(), model);
  Draft draft = slices.draft(getFormOfMerge(op.getCommutative()));
  auto terms = llvm::map_to_vector(inputs, [&](Value input) {
    std::optional<Elementwise> splat = Elementwise::matchSplat(input);
    return splat && input != model
               ? splat->emit(draft, ValueRange())
               : draft.read(input, slices.whole, /*isLate=*/false);
  });
  auto combine =
      CombineWithOp::create(draft.getBuilder(), ValueRange(terms).getTypes(),
                            terms, op.getCommutative(), op.getIdentity());
  combine.getMerge().takeBody(op.getMerge());
  for (Value field : combine.getResults())
    slices.writeResult(draft, field);
  replaceStateOp(rewriter, op, draft.build().getResults());
}
