// Reads an op of a dialect that red does not link, and replaces it.
//
// Such an op may never have been verified, so whoever reads it checks all that
// it relies on.

#ifndef RED_LIB_CONVERSION_FRONTENDS_FOREIGNOP_H
#define RED_LIB_CONVERSION_FRONTENDS_FOREIGNOP_H

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::red {

using Tensor = TypedValue<RankedTensorType>;

/// Reports that `op` lacks `what`.
LogicalResult expected(Operation *op, const Twine &what);

/// The operands of `op`, if there are `fewest` to `most` of them, and they and
/// the results are ranked tensors.
FailureOr<SmallVector<Tensor>> getTensors(Operation *op, size_t fewest,
                                          size_t most);

/// The attribute `dimension` of `op`, as an axis of `tensor`.
FailureOr<int64_t> getDimension(Operation *op, Tensor tensor);

/// The one region of `op`, if it takes scalars of the types `arguments` and
/// yields one of the type `result`. StableHLO wraps each in a tensor of rank 0,
/// and this rewrites the region without those.
FailureOr<Block *> getScalarBody(Operation *op, TypeRange arguments,
                                 Type result);

/// What the terminator of such a body yields.
inline Value getYielded(Block *body) { return body->back().getOperand(0); }

/// Copies the ops of `body` that compute `value`. `known` has a copy of each
/// argument that they need.
Value copyValue(OpBuilder &builder, Block *body, Value value, IRMapping &known);

/// Runs a copy of `body` on `arguments`.
Value copyBody(OpBuilder &builder, Block *body, ValueRange arguments);

/// Replaces the results of `op` by `values`, if their types agree. A result
/// that has no uses needs no value.
LogicalResult replace(Operation *op, ArrayRef<Value> values);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_FRONTENDS_FOREIGNOP_H
