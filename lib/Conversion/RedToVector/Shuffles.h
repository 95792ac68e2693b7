// Transposes elements in registers.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SHUFFLES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SHUFFLES_H

#include "red/Support/Lanes.h"

namespace mlir::red {

/// Block b of `vectors`, one after another, is a sequence. Block b of result k
/// has every `vectors.size()`th element of it, from number k on.
SmallVector<Lanes> deinterleave(ArrayRef<Lanes> vectors);

/// Lane j of result i is lane i of `rows[j]`. There are as many rows as each
/// has lanes, which is a power of two.
SmallVector<Lanes> transposeSquare(ArrayRef<Lanes> rows);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SHUFFLES_H
