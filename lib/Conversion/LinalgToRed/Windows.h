// Finds the windows among raised ops.

#ifndef RED_LIB_CONVERSION_LINALGTORED_WINDOWS_H
#define RED_LIB_CONVERSION_LINALGTORED_WINDOWS_H

#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Gives `op` the form `window` if all its inputs slide in the same way, as in
/// a pool and unlike in a convolution. A `tensor.pad` before it becomes its
/// padding. A window that covers all earlier elements, or all later ones,
/// becomes a scan. Any other op stays as it is.
void findWindows(RewriterBase &rewriter, GenericOp op);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_WINDOWS_H
