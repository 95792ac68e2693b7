// Object files on disk.

#ifndef RED_LIB_JIT_CACHE_H
#define RED_LIB_JIT_CACHE_H

#include "Driver/Compile.h"

namespace mlir::red {

/// The object file of `source`, from `folder` if it is there and whole. If the
/// folder is empty, or cannot be read or written, this only compiles. A
/// new file pushes old ones out of a folder that is full.
llvm::Expected<std::string> compileOrReuse(StringRef source,
                                           const CompileOptions &options,
                                           StringRef folder);

} // namespace mlir::red

#endif // RED_LIB_JIT_CACHE_H
