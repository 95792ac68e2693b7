// Only what is in a function's own body can be planned, or fused.

#ifndef RED_LIB_DRIVER_INLINING_H
#define RED_LIB_DRIVER_INLINING_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::red {

/// Adds a pass that inlines the calls of `module`, unless it has none or would
/// grow out of proportion.
void addInlining(OpPassManager &passes, ModuleOp module);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_INLINING_H
