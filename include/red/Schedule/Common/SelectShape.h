// The layout of an op that selects, with a name for each of its parts. In an op
// with windows, each window is a slice, and its padding has places too.

#ifndef RED_SCHEDULE_COMMON_SELECTSHAPE_H
#define RED_SCHEDULE_COMMON_SELECTSHAPE_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

struct SelectShape {
  /// `op` is a `red.strided`, or the `red.generic` that it came from.
  SelectShape(Operation *op, const Layout &layout);

  int64_t getKeyBytes() const { return keyType.getWidth() / 8; }
  /// Whether each window is the one before it, less one element and plus one.
  bool slidesByOne() const;

  OrderOp order;
  SmallVector<PickOp, 2> picks;
  /// Whether the results of a slice are all its elements, in order.
  bool isSort;
  /// Null without windows.
  WindowAttr window;
  /// The groups that tell the slices apart.
  ArrayRef<Group> batch;
  /// The loop over the results of a slice.
  Group places;
  Index slices;
  Index length;
  IntegerType keyType;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_SELECTSHAPE_H
