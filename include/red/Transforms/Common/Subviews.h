// Subviews that upstream's folders would get wrong.

#ifndef RED_TRANSFORMS_COMMON_SUBVIEWS_H
#define RED_TRANSFORMS_COMMON_SUBVIEWS_H

#include "mlir/IR/Operation.h"

namespace mlir::red {

/// Rewrites each `memref.subview` that is empty, or that drops some axes of
/// extent 1 and keeps others. This must come before any folding of extents.
void mendSubviews(Operation *root);

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_SUBVIEWS_H
