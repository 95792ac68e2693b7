// Folds the ops behind a value, and leaves them as they are.

#ifndef RED_SUPPORT_EVALUATOR_H
#define RED_SUPPORT_EVALUATOR_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace mlir::red {

class Evaluator {
public:
  /// `assume` may give a constant for a value that does not fold.
  explicit Evaluator(function_ref<Attribute(Value)> assume = nullptr)
      : assume(assume) {}

  /// Null if `value` is no constant.
  Attribute evaluate(Value value, int depth = 0);

private:
  Attribute fold(OpResult result, int depth);

  function_ref<Attribute(Value)> assume;
  DenseMap<Value, Attribute> known;
};

} // namespace mlir::red

#endif // RED_SUPPORT_EVALUATOR_H
