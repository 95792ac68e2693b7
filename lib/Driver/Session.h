// An MLIR context whose diagnostics become errors.

#ifndef RED_LIB_DRIVER_SESSION_H
#define RED_LIB_DRIVER_SESSION_H

#include "Failure.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

#include <shared_mutex>

namespace mlir::red {

/// Held while a thread works in LLVM, whose locks a child of `fork` could not
/// release. So `fork` waits for that work. Do not take it twice.
std::shared_lock<std::shared_mutex> delayFork();

/// For one thread at a time.
class Session {
public:
  Session();

  MLIRContext *getContext() { return &context; }
  /// Text or bytecode. Null on an error.
  OwningOpRef<ModuleOp> parse(StringRef source, StringRef name);
  /// The diagnostics since the last call.
  llvm::Error takeError();
  /// After work that succeeded, prints what it warned of.
  void showWarnings();

private:
  MLIRContext context;
  std::string diagnostics;
  llvm::raw_string_ostream stream{diagnostics};
  llvm::SourceMgr sources;
  std::optional<SourceMgrDiagnosticHandler> handler;
};

} // namespace mlir::red

#endif // RED_LIB_DRIVER_SESSION_H
