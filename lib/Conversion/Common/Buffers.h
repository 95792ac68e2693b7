// Addresses, sizes and descriptors of memrefs.

#ifndef RED_LIB_CONVERSION_COMMON_BUFFERS_H
#define RED_LIB_CONVERSION_COMMON_BUFFERS_H

#include "red/Support/Emitter.h"

namespace mlir::red {

/// The address of the first element of a strided memref.
Index getAddress(Emitter &emitter, Value buffer);

/// Whether no machine could hold so many elements. If not, their bytes cannot
/// wrap around either.
Condition isTooLarge(Emitter &emitter, ArrayRef<OpFoldResult> sizes);

/// `value` as a `type` that lowers to the same LLVM type. Upstream's
/// conversions cancel the cast.
Value castUnrealized(Emitter &emitter, Type type, Value value);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_BUFFERS_H
