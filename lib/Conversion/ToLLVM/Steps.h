// What `red-lower-to-llvm` does around upstream's conversions.

#ifndef RED_LIB_CONVERSION_TOLLVM_STEPS_H
#define RED_LIB_CONVERSION_TOLLVM_STEPS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::red {

/// Replaces the `scf.parallel` ops of core functions by `redParallelFor`.
void lowerParallelLoops(ModuleOp module);

/// Makes each `memref.alloc` fail with a message rather than give null, and
/// ask for huge pages if it is large.
void checkAllocations(ModuleOp module);

/// In the LLVM dialect: gives a declared `redFail` a body that needs only libc.
void defineFailFunction(ModuleOp module);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_TOLLVM_STEPS_H
