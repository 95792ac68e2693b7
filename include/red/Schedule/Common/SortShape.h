// The layout of a sort, with a name for each of its parts.

#ifndef RED_SCHEDULE_COMMON_SORTSHAPE_H
#define RED_SCHEDULE_COMMON_SORTSHAPE_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

struct SortShape {
  SortShape(StridedOp op, const Layout &layout);

  int64_t getPairBytes() const {
    return (keyType.getWidth() + positionType.getWidth()) / 8;
  }

  /// The groups that tell the slices apart.
  ArrayRef<Group> batch;
  const Group &along;
  const Group &places;
  Index slices;
  Index length;
  /// How many places the results have.
  Index k;
  IntegerType keyType;
  IntegerType positionType;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_SORTSHAPE_H
