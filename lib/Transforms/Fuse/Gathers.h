// Turns gathers into maps.
//
// Front ends spell `table[ids]` as a parallel `linalg.generic` whose body has a
// `tensor.extract`, often after a `cf.assert` that the index is in range.

#ifndef RED_LIB_TRANSFORMS_FUSE_GATHERS_H
#define RED_LIB_TRANSFORMS_FUSE_GATHERS_H

#include "mlir/IR/Operation.h"

namespace mlir::red {

/// Replaces each such op by a map with a `red.gather`. A kernel cannot fail, so
/// the assertions move ahead of it, and test a reduction of their conditions.
void mapGathers(Operation *root);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_GATHERS_H
