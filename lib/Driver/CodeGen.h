// From LLVM IR to machine code.

#ifndef RED_LIB_DRIVER_CODEGEN_H
#define RED_LIB_DRIVER_CODEGEN_H

#include "Compile.h"
#include "mlir/IR/Location.h"
#include "llvm/IR/Module.h"

namespace mlir::red {

/// Optimizes `module`, and sets the object, the CPU and the features of
/// `compiled`. An empty `cpu` is any of the architecture.
LogicalResult generateCode(llvm::Module &module, StringRef cpu,
                           const CompileOptions &options, Location loc,
                           Compiled &compiled, Listing *listing);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_CODEGEN_H
