// Prepares arithmetic and memory accesses for upstream's conversions to LLVM,
// on the host and in GPU kernels alike.

#ifndef RED_LIB_CONVERSION_COMMON_ARITHMETIC_H
#define RED_LIB_CONVERSION_COMMON_ARITHMETIC_H

#include "red/Combiner/Numerics.h"

namespace mlir::red {

/// Rewrites the `arith`, `math` and `complex` ops under `root` that those
/// conversions would leave, get wrong, or turn into a call for each element.
/// Without `computesOnHalves`, all that is left of `f16` is its conversions.
LogicalResult expandArithmetic(Operation *root,
                               const Instructions &instructions,
                               bool computesOnHalves = true);

/// A memref holds a byte for each integer of under 8 bits, and any nonzero byte
/// is a true `i1`. LLVM would read one bit of it, or a vector as packed bits.
/// So this makes the loads and stores under `root` move whole bytes.
void accessWholeBytes(Operation *root);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_ARITHMETIC_H
