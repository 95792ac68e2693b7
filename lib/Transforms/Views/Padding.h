// Keeps the padding of a packed tensor out of a reduction.

#ifndef RED_LIB_TRANSFORMS_VIEWS_PADDING_H
#define RED_LIB_TRANSFORMS_VIEWS_PADDING_H

#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Draft.h"

namespace mlir::red {

/// A reduced dimension, and its extent in whole tiles.
struct PaddedExtent {
  Index real;
  Index padded;
};

/// Adds to `draft` what gives the results of `combiner` for the terms that are
/// `real`. `outside` inserts before the op.
SmallVector<Value> combineWithoutPadding(Draft &draft,
                                         ImplicitLocOpBuilder &outside,
                                         CombinerAttr combiner, Lanes term,
                                         Lanes isReal,
                                         ArrayRef<PaddedExtent> extents);

/// A tensor of `i8` that is nonzero where `block * tile + lane` is below
/// `extent`. `lane` runs along `laneAxis`, and `block` along `blockAxis`.
Value createPaddingMask(ImplicitLocOpBuilder &builder,
                        ArrayRef<OpFoldResult> sizes, size_t blockAxis,
                        size_t laneAxis, Index extent);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_VIEWS_PADDING_H
