// Addresses, sizes and descriptors of memrefs.

#ifndef RED_LIB_CONVERSION_COMMON_BUFFERS_H
#define RED_LIB_CONVERSION_COMMON_BUFFERS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "red/Support/Emitter.h"

namespace mlir::red {

/// The address of the first element of a strided memref.
Index getAddress(Emitter &emitter, Value buffer);

/// A memref of a strided `type` whose first element is at `pointer`.
Value createBuffer(Emitter &emitter, MemRefType type, Value pointer,
                   ArrayRef<Index> sizes, ArrayRef<Index> strides);
/// The same, for the identity layout.
Value createDenseBuffer(Emitter &emitter, MemRefType type, Value pointer,
                        ArrayRef<Index> sizes);

/// The bytes of so many elements of `type`, with no gaps.
Index countDenseBytes(Emitter &emitter, MemRefType type,
                      ArrayRef<OpFoldResult> sizes);

/// Whether no machine could hold so many elements. If not, their bytes cannot
/// wrap around either.
Condition isTooLarge(Emitter &emitter, ArrayRef<OpFoldResult> sizes);

/// `value` as a `type` that lowers to the same LLVM type. Upstream's
/// conversions cancel the cast.
Value castUnrealized(Emitter &emitter, Type type, Value value);

/// Adds a private constant that holds `bytes` to the module.
LLVM::GlobalOp addBytes(SymbolTable &symbols, Location loc, const Twine &name,
                        StringRef bytes);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_BUFFERS_H
