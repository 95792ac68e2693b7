// Which ops on buffers may change places.

#ifndef RED_LIB_TRANSFORMS_BUFFERIZE_ACCESSES_H
#define RED_LIB_TRANSFORMS_BUFFERIZE_ACCESSES_H

#include "mlir/IR/Operation.h"

namespace mlir::red {

/// Whether the memrefs `a` and `b` might be views of one allocation.
bool mayAlias(Value a, Value b);

/// Whether one of the ops might write or free memory that the other uses.
bool mayConflict(Operation *a, Operation *b);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_BUFFERIZE_ACCESSES_H
