// The PTX of a whole program, for people and for `ptxas`.

#ifndef RED_LIB_DRIVER_PTX_H
#define RED_LIB_DRIVER_PTX_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::red {

/// Each kernel of a lowered `module` is a PTX module of its own. This joins
/// them into one. Empty if there is none.
std::string joinPtx(ModuleOp module);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_PTX_H
