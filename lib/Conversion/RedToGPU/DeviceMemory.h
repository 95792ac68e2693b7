// Gets the operands of reductions onto the device.

#ifndef RED_LIB_CONVERSION_REDTOGPU_DEVICEMEMORY_H
#define RED_LIB_CONVERSION_REDTOGPU_DEVICEMEMORY_H

#include "mlir/IR/BuiltinOps.h"
#include "red/Support/Emitter.h"

namespace mlir::red {

Value allocateOnDevice(Emitter &emitter, MemRefType type, ValueRange sizes);
void freeOnDevice(Emitter &emitter, Value buffer);

/// `memory=host`: copies each reduction's operands in, and its results out.
void stageThroughDevice(ModuleOp module);

/// `memory=device`: moves every buffer there, with the ops that can follow.
LogicalResult moveToDevice(ModuleOp module);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_DEVICEMEMORY_H
