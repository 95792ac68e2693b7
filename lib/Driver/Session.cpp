#include "Session.h"

#include "CompilerLock.h"
#include "Runtime/FloatMode.h"
#include "Runtime/Stack.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "red/Registration.h"
#include "llvm/Support/MemoryBuffer.h"

#include <thread>

using namespace mlir;
using namespace mlir::red;

llvm::Error mlir::red::runCompiler(function_ref<llvm::Error()> work,
                                   size_t stackBytes) {
  if (CompilerLock lock; !lock.isTooLate()) {
    ::red::DefaultFloatMode floatMode;
    std::optional<llvm::Error> outcome;
    if (::red::runWithStack(stackBytes, [&] { outcome = work(); }))
      return std::move(*outcome);
    return createFailure(RedOutOfMemory,
                         "out of memory for the compiler's stack");
  }
  // By then a process that does not wait for this thread is gone, and its
  // thread has seen no error. One that does wait must not hang.
  std::this_thread::sleep_for(std::chrono::seconds(2));
  return createFailure(RedCompileError, "the process is exiting");
}

static const DialectRegistry &getRegistry() {
  static const DialectRegistry &registry = *[] {
    auto *all = new DialectRegistry;
    registerAll(*all);
    registerFrontEnds(*all);
    registerBuiltinDialectTranslation(*all);
    registerLLVMDialectTranslation(*all);
    return all;
  }();
  return registry;
}

// A pool of threads would not survive `fork`.
Session::Session() : context(getRegistry(), MLIRContext::Threading::DISABLED) {
  context.printOpOnDiagnostic(false);
}

OwningOpRef<ModuleOp> Session::parse(StringRef source, StringRef name) {
  handler.reset();
  sources = llvm::SourceMgr();
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(source, name),
                             SMLoc());
  handler.emplace(sources, &context, stream);
  return parseSourceFile<ModuleOp>(sources, &context);
}

llvm::Error Session::takeError() {
  std::string text = std::exchange(diagnostics, {});
  return createFailure(RedCompileError, StringRef(text).rtrim());
}

void Session::showWarnings() { llvm::errs() << std::exchange(diagnostics, {}); }
