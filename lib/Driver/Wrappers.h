// The wrappers of `llvm.emit_c_interface` in a library from red-compile.

#ifndef RED_LIB_DRIVER_WRAPPERS_H
#define RED_LIB_DRIVER_WRAPPERS_H

#include "llvm/IR/Module.h"

namespace mlir::red {

/// Makes each go through `redRunIsolated`, so that it is as independent of its
/// caller's floating-point mode and stack as an entry is.
void isolateWrappers(llvm::Module &module);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_WRAPPERS_H
