// From the public ops to `red.generic`.

#ifndef RED_TRANSFORMS_EXPAND_GENERALIZE_H
#define RED_TRANSFORMS_EXPAND_GENERALIZE_H

#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Rewrites each public op under `root` as `red.generic` ops.
LogicalResult generalizePublicOps(RewriterBase &rewriter, Operation *root);
/// The same, and then folds views into those ops.
LogicalResult generalizeReductions(Operation *root);

/// Leaves the storage type in place of each quantized one.
LogicalResult stripQuantizedTypes(Operation *root);

} // namespace mlir::red

#endif // RED_TRANSFORMS_EXPAND_GENERALIZE_H
