// From any earlier stage to the normal form.

#ifndef RED_TRANSFORMS_LAYOUT_CANONICALIZELAYOUT_H
#define RED_TRANSFORMS_LAYOUT_CANONICALIZELAYOUT_H

#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Rewrites each reduction under `root` as a `red.strided`.
LogicalResult normalizeReductions(Operation *root);

} // namespace mlir::red

#endif // RED_TRANSFORMS_LAYOUT_CANONICALIZELAYOUT_H
