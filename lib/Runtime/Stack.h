// Gives work the stack that it needs, however little its thread has.

#ifndef RED_LIB_RUNTIME_STACK_H
#define RED_LIB_RUNTIME_STACK_H

#include <cstddef>

namespace red {

/// The stack that compiled code can count on. A kernel takes under half of it.
inline constexpr size_t kCallStackBytes = 4 << 20;

/// Runs `body(data)` on this thread with at least `bytes` of stack: the
/// thread's own if that much is left, or else a spare one. Returns false, and
/// runs nothing, if there is no memory for a spare one.
[[nodiscard]] bool runWithStack(size_t bytes, void (*body)(void *), void *data);

template <typename Body>
[[nodiscard]] bool runWithStack(size_t bytes, Body body) {
  return runWithStack(
      bytes, [](void *data) { (*static_cast<Body *>(data))(); }, &body);
}

} // namespace red

#endif // RED_LIB_RUNTIME_STACK_H
