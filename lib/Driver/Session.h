// An MLIR context whose diagnostics become errors.

#ifndef RED_LIB_DRIVER_SESSION_H
#define RED_LIB_DRIVER_SESSION_H

#include "Failure.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::red {

/// MLIR and LLVM recurse along nested regions and long chains of values.
inline constexpr size_t kCompilerStackBytes = 128 << 20;

/// All work in MLIR and LLVM for a host goes through here. It holds the
/// `CompilerLock`, and has the default floating-point mode and enough stack.
llvm::Error runCompiler(function_ref<llvm::Error()> work,
                        size_t stackBytes = kCompilerStackBytes);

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
