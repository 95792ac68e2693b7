// What raising an argmax needs beyond its update.

#ifndef RED_LIB_CONVERSION_LINALGTORED_POSITIONS_H
#define RED_LIB_CONVERSION_LINALGTORED_POSITIONS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::red {

/// A value that counts the trips of a loop.
struct Counter {
  unsigned loop;
  /// Of the narrowest integer that the count has passed through.
  unsigned bits = 64;
};

/// Finds the loop of `op` whose counter `value` is: through `linalg.index`, or
/// as an element of a tensor that holds 0, 1, 2 and so on.
std::optional<Counter> findCounter(linalg::LinalgOp op, Value value);

/// The same for a whole `tensor`. The `loop` is the axis along which it counts.
std::optional<Counter> findCountedAxis(Value tensor);

/// `positions`, which is result `output` of `op` but for the slices that
/// `isWrong` marks. Those are computed again by the body of `op`, in its order.
/// `op` has one reduction loop, and `extents` for its loops.
Value redoSlices(OpBuilder &builder, linalg::LinalgOp op,
                 ArrayRef<OpFoldResult> extents, unsigned output,
                 Value positions, Value isWrong);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_POSITIONS_H
