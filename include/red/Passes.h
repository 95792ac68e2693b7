// Constructors and options of the passes in Passes.td.

#ifndef RED_PASSES_H
#define RED_PASSES_H

#include "mlir/Pass/Pass.h"
#include "red/Transforms/Fuse/Bands.h"

namespace mlir::red {

#define GEN_PASS_DECL
#include "red/Passes.h.inc"

} // namespace mlir::red

#endif // RED_PASSES_H
