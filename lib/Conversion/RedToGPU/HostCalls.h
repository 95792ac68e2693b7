// The host's `gpu` ops as calls of the runtime.

#ifndef RED_LIB_CONVERSION_REDTOGPU_HOSTCALLS_H
#define RED_LIB_CONVERSION_REDTOGPU_HOSTCALLS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::red {

/// What a lowering for some driver adds.
struct DriverLowering {
  /// What the names of its runtime functions start with, as in "redGpuLaunch".
  StringRef prefix;
  /// Adds the image of a module to the host's, whose symbols it is given.
  function_ref<FailureOr<LLVM::GlobalOp>(gpu::GPUModuleOp, SymbolTable &)>
      compile;
  /// What the runtime is to call the kernel of a launch, after `compile`.
  function_ref<std::string(gpu::LaunchFuncOp)> getKernelName;
};

/// Leaves no `gpu` op in `module`.
LogicalResult lowerGpuOps(ModuleOp module, const DriverLowering &driver);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_HOSTCALLS_H
