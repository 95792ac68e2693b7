// Gives the ops of a nest (Nests.h) the same loops.
//
// Front ends join and split the axes of a batch between two ops. So an
// attention may compute its scores in loops of [2, 3, 4] for the batch, the
// heads of keys and the queries' heads that share one, and then take their
// softmax in loops of [2, 12]. A band must be the same box in both.

#ifndef RED_LIB_TRANSFORMS_FUSE_SHAREDLOOPS_H
#define RED_LIB_TRANSFORMS_FUSE_SHAREDLOOPS_H

#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Splits kept loops of `head` and of the ops that follow from it, until each
/// reads its operands in the loops that wrote them.
void shareLoops(RewriterBase &rewriter, GenericOp head);

/// Where `op` writes one axis of `result` in several loops, gives each loop an
/// axis of its own, and joins those afterwards.
void separateAxes(RewriterBase &rewriter, GenericOp op, OpResult result);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_SHAREDLOOPS_H
