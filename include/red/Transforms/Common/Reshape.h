// Reshapes that fusion can see through.

#ifndef RED_TRANSFORMS_COMMON_RESHAPE_H
#define RED_TRANSFORMS_COMMON_RESHAPE_H

#include "mlir/IR/Builders.h"

namespace mlir::red {

/// A static `tensor` of several elements, in another static `shape`.
Value reshape(OpBuilder &builder, Value tensor, ArrayRef<int64_t> shape);

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_RESHAPE_H
