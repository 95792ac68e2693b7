#include "red/Support/Evaluator.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;
using namespace mlir::red;

/// Bounds the stack.
static constexpr int kDeepest = 512;

Attribute Evaluator::evaluate(Value value, int depth) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  auto result = dyn_cast<OpResult>(value);
  Attribute constant =
      result && depth < kDeepest ? fold(result, depth + 1) : nullptr;
  return known[value] = constant || !assume ? constant : assume(value);
}

Attribute Evaluator::fold(OpResult result, int depth) {
  Operation *op = result.getOwner();
  if (op->getNumRegions() != 0 || !isMemoryEffectFree(op))
    return nullptr;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return evaluate(operand, depth);
  });
  if (isa<tensor::CastOp>(op))
    return operands.front();
  // A folder may change its op, and one with several results their users.
  if (op->getNumResults() != 1)
    return nullptr;
  OwningOpRef<Operation *> copy(op->clone());
  SmallVector<OpFoldResult> folded;
  if (failed(copy.get()->fold(operands, folded)) || folded.empty())
    return nullptr;
  return isa<Value>(folded[0]) ? evaluate(cast<Value>(folded[0]), depth)
                               : cast<Attribute>(folded[0]);
}
