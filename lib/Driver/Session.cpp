#include "Session.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "red/Registration.h"
#include "llvm/Support/MemoryBuffer.h"

#include <pthread.h>

using namespace mlir;
using namespace mlir::red;

std::shared_lock<std::shared_mutex> red::delayFork() {
  static std::shared_mutex *mutex = [] {
    pthread_atfork([] { mutex->lock(); }, [] { mutex->unlock(); },
                   [] { mutex = new std::shared_mutex; });
    return new std::shared_mutex;
  }();
  return std::shared_lock(*mutex);
}

static const DialectRegistry &getRegistry() {
  static const DialectRegistry &registry = *[] {
    auto *all = new DialectRegistry;
    registerAll(*all);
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
