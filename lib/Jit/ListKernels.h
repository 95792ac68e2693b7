// Tells which kernels a function of arrays has become.

#ifndef RED_LIB_JIT_LISTKERNELS_H
#define RED_LIB_JIT_LISTKERNELS_H

#include "Work.h"

namespace mlir::red {

/// Says of each kernel what it computes, reads and writes, and then how much is
/// stored between them. `names` are those of the arguments and the results.
/// Without the `work` of a call, no sizes are known.
std::string listKernels(const FusedFunction &fused,
                        const std::optional<Work> &work,
                        ArrayRef<const char *> names);

} // namespace mlir::red

#endif // RED_LIB_JIT_LISTKERNELS_H
