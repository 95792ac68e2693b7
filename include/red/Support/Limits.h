// Errors for valid programs that red cannot compile. docs/limits.md lists them.

#ifndef RED_SUPPORT_LIMITS_H
#define RED_SUPPORT_LIMITS_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::red {

InFlightDiagnostic reportLimit(Location loc, const Twine &expected,
                               const Twine &found);

/// Runs upstream's code on `root`. If that fails, the error says that red
/// `expected` something else there, and upstream's own words become a note.
LogicalResult reportFailureAsLimit(Operation *root, const Twine &expected,
                                   function_ref<LogicalResult()> run);

} // namespace mlir::red

#endif // RED_SUPPORT_LIMITS_H
