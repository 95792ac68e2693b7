// Recognizes how the body of a linalg op updates its accumulators.

#ifndef RED_LIB_CONVERSION_LINALGTORED_UPDATES_H
#define RED_LIB_CONVERSION_LINALGTORED_UPDATES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// The body of a linalg op, seen as a step from accumulators to accumulators.
class Payload {
public:
  explicit Payload(linalg::LinalgOp op);

  BlockArgument getAccumulator(unsigned output) const {
    return accumulators[output];
  }
  Value getYielded(unsigned output) const { return yielded[output]; }
  /// The outputs whose accumulators `value` depends on.
  llvm::SmallBitVector getDependences(Value value) const;
  bool isTerm(Value value) const { return getDependences(value).none(); }

private:
  ArrayRef<BlockArgument> accumulators;
  ValueRange yielded;
  DenseMap<Value, llvm::SmallBitVector> dependences;
};

/// `accumulator = accumulator op term op term...`, for an op that takes its
/// operands in any order.
struct Accumulation {
  static std::optional<Accumulation> match(const Payload &payload,
                                           unsigned output);

  Kind kind;
  SmallVector<Value> terms;
};

/// The accumulator becomes either itself or the term, by comparing them. A
/// second one may follow it, with the term's position.
struct Selection {
  /// `indexOutput` is that second accumulator.
  static std::optional<Selection> match(const Payload &payload,
                                        unsigned valueOutput,
                                        std::optional<unsigned> indexOutput);

  Value term;
  Value position;
  bool prefersLarger = false;
  bool isUnsigned = false;
  NanPolicy nan = NanPolicy::Propagate;
  Tie positionTie = Tie::First;
  /// Which of -0 and +0 the value keeps. Unset if it orders them as IEEE 754.
  std::optional<Tie> zeroTie;
  /// Whether the position is that of the elements before the first NaN.
  bool stopsAtNan = false;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_UPDATES_H
