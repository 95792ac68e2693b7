// Brings the bodies of linalg ops to straight-line code on scalars, which is
// the only form that raising and fusion understand.

#ifndef RED_LIB_CONVERSION_LINALGTORED_BODIES_H
#define RED_LIB_CONVERSION_LINALGTORED_BODIES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::red {

/// Takes the scalars in the body of `op` out of the tensors of rank 0 in which
/// StableHLO wraps them, and turns each harmless `scf.if` into a `select`.
void flattenBody(RewriterBase &rewriter, Operation *op);

/// Runs `replaceCounters` with positions that linalg ops compute, so that
/// `findCounter` still knows them.
void readPositionsFromTensors(RewriterBase &rewriter, linalg::LinalgOp op);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_BODIES_H
