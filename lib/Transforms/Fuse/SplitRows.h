// Splits a reduction over several loops into two, so that the first keeps one.

#ifndef RED_LIB_TRANSFORMS_FUSE_SPLITROWS_H
#define RED_LIB_TRANSFORMS_FUSE_SPLITROWS_H

#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Replaces `op` by one that finds a partial state for each step of its first
/// reduced loop, and one that merges those pairwise. So the sum of a matrix
/// becomes the sum of the sums of its rows. It does nothing to an op that has
/// only one reduced loop, or a combiner without partial states.
void splitIntoRows(RewriterBase &rewriter, GenericOp op);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_SPLITROWS_H
