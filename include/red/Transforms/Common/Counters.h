// A kernel has no lanes of `index`, so a body that uses `linalg.index` is
// rewritten before it can become one.

#ifndef RED_TRANSFORMS_COMMON_COUNTERS_H
#define RED_TRANSFORMS_COMMON_COUNTERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::red {

/// Gives a tensor of `i64` that holds 0, 1, 2 and so on, below `extent`.
using CreatePositions =
    function_ref<Value(ImplicitLocOpBuilder &, OpFoldResult extent)>;

/// Makes the body of `op` read each `linalg.index` from such a tensor, as from
/// any other input, and compute in `i64` what it computed in `index`. Does
/// nothing unless `op` is on tensors and its body is plain arithmetic.
void replaceCounters(RewriterBase &rewriter, linalg::GenericOp op,
                     CreatePositions createPositions);

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_COUNTERS_H
