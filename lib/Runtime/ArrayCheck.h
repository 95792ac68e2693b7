// Checks the arrays that a host passes. Modules and JIT functions share this.

#ifndef RED_LIB_RUNTIME_ARRAYCHECK_H
#define RED_LIB_RUNTIME_ARRAYCHECK_H

#include "red/Runtime/Entry.h"

#include <string>

namespace red {

/// An extent or stride of `OperandType::kDynamic` stands for any.
struct ExpectedArray {
  enum Layout : uint8_t { Dense, AnyStrides, GivenStrides };

  int32_t type;
  int32_t rank;
  const int64_t *shape;
  Layout layout = Dense;
  const int64_t *strides = nullptr;
  bool needsData = true;
  bool needsAlignment = true;
};

/// Whether the extents and strides of `array` can be read at all.
inline bool hasReadableShape(const RedArray &array) {
  return array.rank >= 0 && array.rank <= red_abi::kMaxRank &&
         (array.rank == 0 || array.shape);
}

/// What is wrong with `array`, as "expected this, found that". Empty if it
/// fits.
std::string findMismatch(const ExpectedArray &expected, const RedArray &array);

/// Writes the stride of each axis of `array`, also if it leaves them out.
void copyStrides(const RedArray &array, int64_t *strides);

} // namespace red

#endif // RED_LIB_RUNTIME_ARRAYCHECK_H
