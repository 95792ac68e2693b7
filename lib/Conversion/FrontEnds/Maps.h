// Elementwise linalg ops, in the forms that fusion takes.

#ifndef RED_LIB_CONVERSION_FRONTENDS_MAPS_H
#define RED_LIB_CONVERSION_FRONTENDS_MAPS_H

#include "ForeignOp.h"
#include "red/Support/Lanes.h"

namespace mlir::red {

using Shape = SmallVector<OpFoldResult>;

Shape getShape(ImplicitLocOpBuilder &builder, Value tensor);

RankedTensorType getTensorType(ArrayRef<OpFoldResult> shape, Type element);

/// The type of `tensor`, with another `extent` along `axis`.
RankedTensorType getResizedType(Tensor tensor, int64_t axis,
                                OpFoldResult extent);

struct MapInput {
  Value tensor;
  /// For each of its axes, the axis of the result that runs along with it. By
  /// default they are the same.
  std::optional<SmallVector<int64_t>> axes = std::nullopt;
};

/// A tensor whose elements `compute` makes of one element of each input. While
/// it runs, `builder` inserts into the body.
Tensor createMap(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> shape,
                 Type element, ArrayRef<MapInput> inputs,
                 function_ref<Value(ValueRange)> compute);

/// In the body of a map of `rank` axes, the indices of the element at hand.
SmallVector<Value> getPoint(ImplicitLocOpBuilder &builder, size_t rank);

/// An `index` or an integer as one of another such `type`.
Lanes convertInteger(ImplicitLocOpBuilder &builder, Value number, Type type,
                     bool isUnsigned = false);

/// What `compute` gives if `condition` holds, and else `otherwise`.
Value computeIf(ImplicitLocOpBuilder &builder, Condition condition,
                Value otherwise, function_ref<Value()> compute);

/// The elements of `source` that lie at `positions` along `axis`.
Tensor takeAlong(ImplicitLocOpBuilder &builder, Tensor source, Tensor positions,
                 int64_t axis);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_FRONTENDS_MAPS_H
