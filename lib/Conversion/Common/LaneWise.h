// Runs an op of a reduction's body on vectors.

#ifndef RED_LIB_CONVERSION_COMMON_LANEWISE_H
#define RED_LIB_CONVERSION_COMMON_LANEWISE_H

#include "mlir/IR/IRMapping.h"
#include "red/Combiner/Numerics.h"

namespace mlir::red {

/// Emits `op` for `lanes` lanes. `known` has its operands, and gets its
/// results.
void emitOnLanes(ImplicitLocOpBuilder &builder, Operation *op, int64_t lanes,
                 const Instructions &instructions, IRMapping &known);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_LANEWISE_H
