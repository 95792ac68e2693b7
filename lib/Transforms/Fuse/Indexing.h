// Rewrites linalg ops that use positions, which fusion could not take
// otherwise.

#ifndef RED_LIB_TRANSFORMS_FUSE_INDEXING_H
#define RED_LIB_TRANSFORMS_FUSE_INDEXING_H

#include "mlir/IR/Operation.h"

namespace mlir::red {

/// An op that would be elementwise but for `linalg.index` reads each position
/// from a vector instead, as an input like any other. Its arithmetic on `index`
/// becomes that on `i64`.
void readPositionsFromVectors(Operation *root);

/// A gather of a few elements from an elementwise result computes just those,
/// so that a loss need not store all its log probabilities to pick one.
void computeGatheredElements(Operation *root);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_INDEXING_H
