// Tells the values of a body that need an accumulator from those that do not.

#include "Updates.h"

using namespace mlir;
using namespace mlir::red;

Payload::Payload(Block *body, ArrayRef<BlockArgument> accumulators)
    : body(body), accumulators(accumulators) {
  for (auto [output, accumulator] : llvm::enumerate(accumulators))
    dependences[accumulator] = getDependences(accumulator).set(output);
  for (Operation &inner : *body) {
    llvm::SmallBitVector own(accumulators.size());
    inner.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        own |= getDependences(operand);
    });
    for (Value result : inner.getResults())
      dependences[result] = own;
  }
}

llvm::SmallBitVector Payload::getDependences(Value value) const {
  return dependences.lookup_or(value,
                               llvm::SmallBitVector(accumulators.size()));
}

Update Payload::getUpdate(ValueRange results) const {
  SetVector<Value> needed(results.begin(), results.end());
  Update update;
  for (Operation &op : llvm::reverse(*body))
    if (llvm::any_of(op.getResults(), [&](Value result) {
          return needed.contains(result) && !isTerm(result);
        })) {
      update.steps.push_back(&op);
      needed.insert_range(op.getOperands());
    }
  std::reverse(update.steps.begin(), update.steps.end());
  update.terms = llvm::filter_to_vector(
      needed.getArrayRef(), [&](Value value) { return isTerm(value); });
  return update;
}

SmallVector<Value> Update::getConditions() const {
  return llvm::filter_to_vector(
      terms, [](Value term) { return term.getType().isInteger(1); });
}
