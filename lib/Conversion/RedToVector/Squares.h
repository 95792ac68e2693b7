// Transposes a square of elements in registers.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SQUARES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SQUARES_H

#include "red/Support/Lanes.h"

namespace mlir::red {

/// Lane j of result i is lane i of `rows[j]`. There are as many rows as each
/// has lanes, which is a power of two.
SmallVector<Lanes> transposeSquare(ArrayRef<Lanes> rows);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SQUARES_H
