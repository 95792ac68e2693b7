// The steps of `red-lower-gpu-to-nvvm`.

#ifndef RED_LIB_CONVERSION_GPUTONVVM_STEPS_H
#define RED_LIB_CONVERSION_GPUTONVVM_STEPS_H

#include "Conversion/Common/Buffers.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::red {

/// The PTX version that introduced `chip`, as an LLVM feature. Empty for a chip
/// that is unknown or older than sm_75.
StringRef getPtxFeature(StringRef chip);

/// Rewrites kernels in the LLVM dialect into forms that take fewer
/// instructions.
void saveInstructions(gpu::GPUModuleOp kernels);

/// The PTX or cubin of a module in the NVVM dialect, with a 0 at its end.
FailureOr<std::string> serialize(gpu::GPUModuleOp kernels, StringRef chip,
                                 bool asCubin);

/// Moves the kernels of a module in the NVVM dialect into the host's module,
/// and returns the global that the emulated driver takes as their image.
FailureOr<LLVM::GlobalOp> emulateKernels(gpu::GPUModuleOp kernels,
                                         SymbolTable &host);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_GPUTONVVM_STEPS_H
