// Finds the keys by which the comparator of a sort orders its elements.

#ifndef RED_LIB_CONVERSION_FRONTENDS_COMPARATORS_H
#define RED_LIB_CONVERSION_FRONTENDS_COMPARATORS_H

#include "mlir/IR/Block.h"

namespace mlir::red {

struct SortKey {
  /// The key of the first of the two elements, in the comparator.
  Value value;
  bool isDescending = false;
  bool isUnsigned = false;
};

/// For each operand of a sort, `comparator` takes a value of the first element
/// and then that of the second. It yields whether the first comes before the
/// second. Gives the keys, the most significant first, or nothing if the
/// comparator does anything but compare keys.
std::optional<SmallVector<SortKey>> findSortKeys(Block *comparator);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_FRONTENDS_COMPARATORS_H
