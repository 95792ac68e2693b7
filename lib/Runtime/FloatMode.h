// Keeps a host's floating-point mode away from red's arithmetic.

#ifndef RED_LIB_RUNTIME_FLOATMODE_H
#define RED_LIB_RUNTIME_FLOATMODE_H

#include <cfenv>

namespace red {

/// While it lasts, this thread rounds to nearest, keeps subnormals and traps no
/// exception. Afterwards the thread has its own mode again.
class DefaultFloatMode {
public:
  DefaultFloatMode() : isSwitched(!isKnownToBeDefault()) {
    if (!isSwitched)
      return;
    std::fegetenv(&previous);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  DefaultFloatMode &operator=(const DefaultFloatMode &) = delete;
  ~DefaultFloatMode() {
    if (isSwitched)
      std::fesetenv(&previous);
  }

private:
  /// On x86, switching there and back takes as long as a small reduction.
  static bool isKnownToBeDefault() {
#ifdef __x86_64__
    constexpr unsigned kRaisedExceptions = 0x3f;
    constexpr unsigned kDefault = 0x1f80;
    return (__builtin_ia32_stmxcsr() & ~kRaisedExceptions) == kDefault;
#else
    return false;
#endif
  }

  bool isSwitched;
  std::fenv_t previous;
};

} // namespace red

#endif // RED_LIB_RUNTIME_FLOATMODE_H
