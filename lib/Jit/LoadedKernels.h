// The kernels that this process has loaded for its JIT functions.

#ifndef RED_LIB_JIT_LOADEDKERNELS_H
#define RED_LIB_JIT_LOADEDKERNELS_H

#include "Program.h"

namespace mlir::red {

/// As `Program::create`, but functions that ask for the same get one program.
/// Only the most recent stay loaded once their users have let go of them.
llvm::Expected<std::shared_ptr<const Program>>
loadKernel(StringRef source, const CompileOptions &options,
           StringRef cacheFolder);

} // namespace mlir::red

#endif // RED_LIB_JIT_LOADEDKERNELS_H
