// What the scatters of all front ends have in common.

#ifndef RED_LIB_CONVERSION_FRONTENDS_SCATTERS_H
#define RED_LIB_CONVERSION_FRONTENDS_SCATTERS_H

#include "ForeignOp.h"

namespace mlir::red {

/// Each element of `updates` is merged into one element of a copy of `target`.
/// Along each axis, its place there is a coordinate from `indices` plus its own
/// index along one axis of `updates`. Either of the two may be missing.
///
/// In `target.at[rows].add(updates)` of two matrices, axis 0 of the updates
/// runs through the indices, which give a coordinate along axis 0. Axis 1 of
/// the updates moves along axis 1 of the target.
struct Scatter {
  static constexpr int64_t kNone = -1;

  Tensor target;
  Tensor indices;
  Tensor updates;

  /// For each axis of `indices`, the axis of `updates` that runs through it.
  /// The axis that lists the coordinates of one place, if any, has `kNone`.
  SmallVector<int64_t> indexAxes = {};
  /// For each of those coordinates, its axis of `target`.
  SmallVector<int64_t> coordinateAxes = {};
  /// For each axis of `target`, the axis of `updates` that moves along it, or
  /// `kNone`.
  SmallVector<int64_t> windowAxes = {};

  /// It takes an element of the target and an update, and yields the new
  /// element. Without it, the update is the new element.
  Block *merge = nullptr;
  /// Which of its two arguments is the element of the target.
  unsigned currentArgument = 0;

  /// As in PyTorch, a negative coordinate counts from the end, and one out of
  /// range is an error. Otherwise, as in XLA, a window that does not fit into
  /// the target is skipped.
  bool followsPyTorch = false;
};

/// If `scatter` is the list of single elements that torch-mlir makes of a
/// `torch.scatter`, gives it back that op's operands.
void unflatten(OpBuilder &builder, Scatter &scatter);

/// If the indices are a broadcast along axes of the window, takes its source.
void skipBroadcast(Scatter &scatter);

/// Checks that the parts of `scatter` fit together, and replaces `op` by it.
LogicalResult replaceByScatter(Operation *op, Scatter scatter);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_FRONTENDS_SCATTERS_H
