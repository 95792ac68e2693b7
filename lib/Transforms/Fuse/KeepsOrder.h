// The order of addition follows from the normal form, which a sibling's inputs
// and positions can alter. Fusion must change no bit, so it asks first.

#ifndef RED_LIB_TRANSFORMS_FUSE_KEEPSORDER_H
#define RED_LIB_TRANSFORMS_FUSE_KEEPSORDER_H

#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Whether `op` is sure to give the same bits in one kernel with `sibling`,
/// which has the same loops.
bool keepsOrder(GenericOp op, GenericOp sibling);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_KEEPSORDER_H
