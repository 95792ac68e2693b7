// Chooses how a CPU finds the elements of given ranks. docs/quantiles.md
// describes each method.

#ifndef RED_SCHEDULE_CPU_SELECTMETHOD_H
#define RED_SCHEDULE_CPU_SELECTMETHOD_H

#include "red/Schedule/Common/SelectShape.h"

namespace mlir::red {

enum class SelectMethod : uint8_t {
  /// A sorting network, with a slice in each lane.
  Network,
  /// Each lane keeps a window in order while that slides by one.
  Sliding,
  /// A thread copies a slice, and runs quickselect on it.
  Rows,
  /// The same, but it copies several neighbouring slices at once.
  Columns,
  /// All threads work on each slice together.
  Shared,
  /// The methods that need no vectors, for large windows.
  Plain,
};

/// On an op whose extents are dynamic: the number of the method that it will
/// take. With it, the JIT compiles only the code that a call needs.
inline constexpr StringLiteral kAssumeMethodAttrName = "red.assume_method";

/// The number of a SelectMethod. It does not depend on the threads, nor on how
/// many ranks are wanted.
Index chooseSelectMethod(Operation *op, const Layout &layout);

inline Condition operator==(Index number, SelectMethod method) {
  return number == Index(static_cast<int64_t>(method));
}

/// The longest slice that a network takes.
int64_t getLongestNetwork(const SelectShape &shape);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_SELECTMETHOD_H
