#include "CompilerLock.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace mlir::red;

/// How many times this thread holds the lock.
static thread_local int depth;
static std::atomic<std::thread::id> exitingThread;

static std::shared_mutex &getMutex() {
  static std::shared_mutex *mutex = [] {
    pthread_atfork([] { mutex->lock(); }, [] { mutex->unlock(); },
                   [] { mutex = new std::shared_mutex; });
    return new std::shared_mutex;
  }();
  return *mutex;
}

CompilerLock::CompilerLock() {
  if (depth++ == 0)
    getMutex().lock_shared();
}

CompilerLock::~CompilerLock() {
  if (--depth > 0)
    return;
  // For an `exit` that the main thread's destructor below does not see. It is
  // registered this late to run before the globals that the work has created
  // are destroyed.
  [[maybe_unused]] static const int registered = std::atexit(redPrepareForExit);
  getMutex().unlock_shared();
}

bool CompilerLock::isTooLate() const {
  std::thread::id exiting = exitingThread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

void redPrepareForExit() {
  exitingThread = std::this_thread::get_id();
  // LLVM itself exits on a fatal error, and must not wait for itself.
  if (depth == 0)
    std::lock_guard<std::shared_mutex> wait(getMutex());
}

/// LLVM creates globals while it works, and `exit` destroys the newest first,
/// before any handler that is older. Only the destructors of the exiting
/// thread's own variables come sooner.
[[gnu::constructor]] static void watchMainThread() {
  struct Watch {
    ~Watch() { redPrepareForExit(); }
  };
  if (syscall(SYS_gettid) == getpid()) {
    static thread_local Watch watch;
  }
}
