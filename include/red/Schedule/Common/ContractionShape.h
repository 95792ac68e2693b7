// A contraction, seen as a batch of matrices of results.

#ifndef RED_SCHEDULE_COMMON_CONTRACTIONSHAPE_H
#define RED_SCHEDULE_COMMON_CONTRACTIONSHAPE_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// One kept group counts the *columns* of the results. The *rows* are all the
/// groups along which the inputs of the columns stand still, so that one load
/// of those serves every row. The other groups are the *batch*.
///
/// For example, let the columns of a convolution be its filters. Then the
/// weights are the input of the columns, and each pixel of each image is a row.
/// A depthwise convolution has no such groups, since its image moves along all
/// of them. There, all the other groups are rows, and share nothing.
struct ContractionShape {
  /// `along` is the number of the kept group of the columns.
  ContractionShape(const Layout &layout, size_t along);

  /// Whether an input may differ from one column, or one row, to the next.
  bool movesAcross(size_t input) const { return !columns.strides[input].is(0); }
  bool movesDown(size_t input) const;

  Group columns;
  /// The inputs that differ from column to column, and the others.
  SmallVector<size_t> columnInputs;
  SmallVector<size_t> rowInputs;
  /// Slowest first. Either list may be empty.
  SmallVector<Group, 2> rows;
  SmallVector<Group, 2> batch;
  /// Whether there are rows, and no input moves both across and down.
  bool sharesColumns = false;
};

/// The step in memory from each element of a slice to the next, if it is the
/// same throughout. It is not for the image under a window of two axes.
std::optional<Index> findSliceStride(const Layout &layout, size_t input);

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_CONTRACTIONSHAPE_H
