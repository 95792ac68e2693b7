#include "red/Support/Limits.h"

#include "mlir/IR/Operation.h"

using namespace mlir;
using namespace mlir::red;

InFlightDiagnostic red::reportLimit(Location loc, const Twine &expected,
                                    const Twine &found) {
  return emitError(loc, "expected " + expected + ", found " + found +
                            "; this is a limit of red, see docs/limits.md");
}

LogicalResult red::reportFailureAsLimit(Operation *root, const Twine &expected,
                                        function_ref<LogicalResult()> run) {
  Location loc = root->getLoc();
  std::string cause;
  {
    ScopedDiagnosticHandler handler(root->getContext(), [&](Diagnostic &each) {
      if (each.getSeverity() != DiagnosticSeverity::Error)
        return failure();
      if (cause.empty()) {
        loc = each.getLocation();
        cause = each.str();
      }
      return success();
    });
    if (succeeded(run()) && cause.empty())
      return success();
  }
  InFlightDiagnostic error = reportLimit(loc, expected, "one that it cannot");
  if (!cause.empty())
    error.attachNote(loc) << "MLIR says: " << cause;
  return error;
}
