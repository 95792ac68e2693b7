// Runs an elementwise op on scalars or vectors, in ops that every target has.

#ifndef RED_COMBINER_LANEWISE_H
#define RED_COMBINER_LANEWISE_H

#include "red/Combiner/Numerics.h"

namespace mlir::red {

/// The results of `op` on `operands` of `lanes` lanes. It traps on no value.
Fields emitOnLanes(ImplicitLocOpBuilder &builder, Operation *op,
                   Fields operands, int64_t lanes,
                   const Instructions &instructions);

/// Whether `emitOnLanes` has a formula of its own for the function `op`. Code
/// outside kernels must use the same, or fusing it would change its bits.
bool isInlineFunction(Operation *op);

/// Whether only `emitOnLanes` lowers `op` correctly for every target.
bool lacksLowering(Operation *op);

} // namespace mlir::red

#endif // RED_COMBINER_LANEWISE_H
