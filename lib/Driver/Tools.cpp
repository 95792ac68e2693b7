#include "Tools.h"

#include "Session.h"
#include "llvm/Support/thread.h"

#include <csignal>

#include <pthread.h>

using namespace mlir::red;

int mlir::red::runTool(int (*tool)(int, char **), int argc, char **argv) {
  // For the threads on which MLIR runs passes, whatever `ulimit -s` says.
  constexpr size_t kPassStackBytes = 32 << 20;
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_setstacksize(&defaults, kPassStackBytes);
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);

  int status = EXIT_FAILURE;
  llvm::thread(std::optional<unsigned>(2 * kCompilerStackBytes), [&] {
    // LLVM replaces the stack for signals, and ASan frees what it finds there.
    stack_t signalStack;
    sigaltstack(nullptr, &signalStack);
    status = tool(argc, argv);
    sigaltstack(&signalStack, nullptr);
  }).join();
  return status;
}
