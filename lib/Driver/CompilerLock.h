// Makes `fork` and `exit` wait for the threads that work in LLVM. A child of
// `fork` could not release LLVM's locks, and `exit` destroys LLVM's globals.

#ifndef RED_LIB_DRIVER_COMPILERLOCK_H
#define RED_LIB_DRIVER_COMPILERLOCK_H

namespace mlir::red {

/// Any number of threads can hold it, each any number of times.
class CompilerLock {
public:
  CompilerLock();
  CompilerLock(const CompilerLock &) = delete;
  CompilerLock &operator=(const CompilerLock &) = delete;
  ~CompilerLock();

  /// Whether another thread is ending the process, and may no longer wait.
  bool isTooLate() const;
};

} // namespace mlir::red

/// Waits for the threads that hold the lock, and makes it too late for all
/// others. `exit` calls this, and a host that knows of its end sooner may too.
extern "C" void redPrepareForExit();

#endif // RED_LIB_DRIVER_COMPILERLOCK_H
