// Constants that a kernel can write. Uploading one makes the host wait for the
// stream, which leaves the GPU idle until the next launch arrives.

#ifndef RED_LIB_CONVERSION_REDTOGPU_CONSTANTS_H
#define RED_LIB_CONVERSION_REDTOGPU_CONSTANTS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::red {

/// Replaces the upload of each constant that has few runs of equal elements,
/// such as a mask of padding, by a launch that writes it.
void writeConstantsByKernels(ModuleOp module);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_CONSTANTS_H
