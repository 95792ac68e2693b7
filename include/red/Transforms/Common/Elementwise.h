// One view of the many ways to write an elementwise op on tensors.

#ifndef RED_TRANSFORMS_COMMON_ELEMENTWISE_H
#define RED_TRANSFORMS_COMMON_ELEMENTWISE_H

#include "red/Transforms/Common/Draft.h"

namespace mlir::red {

/// Whether `op`, which may be null, is a cast or a reshape of a tensor.
bool isReshape(Operation *op);

/// How each element of a tensor follows from one element of some others.
class Elementwise {
public:
  struct Source {
    Value tensor;
    /// From the indices of the result to those of `tensor`.
    AffineMap map;

    Indices locate(const Indices &result) const;
  };

  /// Takes parallel linalg ops, `arith` and `math` ops on tensors, splats, and
  /// casts and reshapes that move no element.
  static std::optional<Elementwise> match(Value tensor);
  /// Takes only a tensor whose elements are all one scalar, and so has no
  /// sources.
  static std::optional<Elementwise> matchSplat(Value tensor);

  ArrayRef<Source> getSources() const { return sources; }
  /// Whether computing an element again costs less than loading it.
  bool isCheap() const;
  /// Adds the computation to `draft`, given an element of each source.
  Value emit(Draft &draft, ValueRange elements) const;
  /// The same, reading each source where element `indices` needs it.
  Value emit(Draft &draft, const Indices &indices, bool isLate) const;

private:
  explicit Elementwise(OpResult result) : result(result) {}
  LogicalResult matchLinalg();
  LogicalResult matchReshape();
  LogicalResult matchMappable();

  OpResult result;
  SmallVector<Source> sources;
  /// For a linalg op, the argument that stands for each source.
  SmallVector<Value> arguments;
};

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_ELEMENTWISE_H
