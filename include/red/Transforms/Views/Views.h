// Lets a `red.generic` read a view of a tensor in place, where bufferization
// would copy it.

#ifndef RED_TRANSFORMS_VIEWS_VIEWS_H
#define RED_TRANSFORMS_VIEWS_VIEWS_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Folds transposes, broadcasts, slices and reshapes into the maps of `op`.
void foldViews(RewriterBase &rewriter, GenericOp op);

/// Whether `op`, which may be null, only shows elements in another place.
bool isView(Operation *op);

/// Makes `op` write its one result in the static shape that `expansion` gives
/// it, and erases that. Returns false, and changes nothing, if it cannot.
bool writeExpanded(RewriterBase &rewriter, GenericOp op,
                   tensor::ExpandShapeOp expansion);

/// Replaces a `loop` of `op` by two, the second of which has the extent
/// `inner`. That divides the loop's static extent.
void splitLoop(RewriterBase &rewriter, GenericOp op, unsigned loop,
               int64_t inner);

/// Makes the ops under `root` read and write packed tensors in place. That
/// hides their axes, so it comes after any fusion.
void foldPacking(Operation *root);
/// Expands the packs and unpacks that were not folded.
LogicalResult expandPacking(Operation *root);

} // namespace mlir::red

#endif // RED_TRANSFORMS_VIEWS_VIEWS_H
