// The dialects of front ends that red knows by name, but does not link.

#ifndef RED_LIB_CONVERSION_FRONTENDS_SYNTAX_H
#define RED_LIB_CONVERSION_FRONTENDS_SYNTAX_H

#include "mlir/IR/OperationSupport.h"

namespace mlir::red {

bool isOfFrontEnd(OperationName name);

/// The error for an op of such a dialect that red does not take. It says how to
/// get text that red does take.
std::string adviseOn(OperationName name);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_FRONTENDS_SYNTAX_H
