// The geometry of windows along one axis. docs/windows.md has the contract.

#ifndef RED_DIALECT_WINDOWS_H
#define RED_DIALECT_WINDOWS_H

#include "red/Support/Index.h"

namespace mlir::red {

/// (C37): the limit on each number of a window, on its span, and on the number
/// of its places. Kernels count those in 32 bits.
inline constexpr int64_t kLargestWindow = int64_t{1} << 29;

/// Window j has its places at j * stride - before + k * dilation, for each k
/// below `size`. A place outside the axis is *padding*.
struct WindowAxis {
  /// The position of the first place of window `number`.
  Index getStart(Index number) const { return number * stride - before; }
  /// The distance from a window's first place to just past its last.
  int64_t getSpan() const { return (size - 1) * dilation + 1; }
  /// The distance that so many neighbouring `windows` cover together.
  Index getSpan(Index windows) const {
    return (windows - 1) * stride + getSpan();
  }
  /// How many windows an axis of this `extent` has. With `ceil`, the last one
  /// may reach past the padding, as long as it starts before the end.
  Index countWindows(Index extent, bool ceil) const;

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

} // namespace mlir::red

#endif // RED_DIALECT_WINDOWS_H
