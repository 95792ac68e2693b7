// How a `red.generic` goes from tensors to memrefs.

#ifndef RED_TRANSFORMS_BUFFERIZE_BUFFERIZEGENERIC_H
#define RED_TRANSFORMS_BUFFERIZE_BUFFERIZEGENERIC_H

#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Replaces `op` by one on memrefs, and leaves the tensors around it.
GenericOp bufferizeAlone(RewriterBase &rewriter, GenericOp op);
void registerBufferizableOpInterface(DialectRegistry &registry);

} // namespace mlir::red

#endif // RED_TRANSFORMS_BUFFERIZE_BUFFERIZEGENERIC_H
