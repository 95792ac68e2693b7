// A stack that runs until it yields.

#ifndef RED_LIB_EMULATOR_FIBER_H
#define RED_LIB_EMULATOR_FIBER_H

#include <csetjmp>

namespace red::emulator {

/// Only one runs at a time, and none inside another.
class Fiber {
public:
  Fiber();
  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;
  ~Fiber();

  /// Runs `body` from its start, dropping whatever the fiber was doing. `body`
  /// may hold nothing that needs a destructor while it yields.
  void start(void (*body)());
  void resume();
  /// Returns from the `start` or `resume` that is running this.
  static void yield();

private:
  static void enter();
  static void switchTo(std::jmp_buf target);

  void *stack;
  void (*body)() = nullptr;
  std::jmp_buf atStart;
  std::jmp_buf atYield;
};

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_FIBER_H
