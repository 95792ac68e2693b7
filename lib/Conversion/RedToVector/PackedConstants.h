// Packs the constant weights of a contraction once, while it is compiled.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_PACKEDCONSTANTS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_PACKEDCONSTANTS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::red {

/// Marks a contraction whose one input of the columns holds panels
/// (CpuTiles.h), each for whole slices. That input's strides lead to the first
/// column of a panel, and the other columns follow it in memory.
inline constexpr StringLiteral kPackedColumnsAttrName = "red.packed_columns";

/// The contractions in `module` must have their schedules.
void packConstants(ModuleOp module);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_PACKEDCONSTANTS_H
