// Recognizes how the body of a linalg op updates its accumulators.

#ifndef RED_LIB_CONVERSION_LINALGTORED_UPDATES_H
#define RED_LIB_CONVERSION_LINALGTORED_UPDATES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// An update is run on each value of its conditions, so they must be few.
inline constexpr size_t kMostConditions = 6;

/// The part of a body that leads from accumulators to some of their new values.
struct Update {
  /// The terms that are booleans.
  SmallVector<Value> getConditions() const;

  /// The ops that need an accumulator, in their order.
  SmallVector<Operation *> steps;
  /// Their operands that need none.
  SmallVector<Value> terms;
};

/// The body of a linalg op, seen as a step from accumulators to accumulators.
class Payload {
public:
  Payload(Block *body, ArrayRef<BlockArgument> accumulators);
  explicit Payload(linalg::LinalgOp op)
      : Payload(op.getBlock(), op.getRegionOutputArgs()) {}

  BlockArgument getAccumulator(unsigned output) const {
    return accumulators[output];
  }
  Value getYielded(unsigned output) const {
    return body->getTerminator()->getOperand(output);
  }
  /// The outputs whose accumulators `value` depends on.
  llvm::SmallBitVector getDependences(Value value) const;
  bool isTerm(Value value) const { return getDependences(value).none(); }
  Update getUpdate(ValueRange results) const;

private:
  Block *body;
  ArrayRef<BlockArgument> accumulators;
  DenseMap<Value, llvm::SmallBitVector> dependences;
};

/// What a combiner needs to know besides its types.
struct CombinerClauses {
  Kind kind;
  bool isUnsigned = false;
  NanPolicy nan = NanPolicy::Propagate;
  Tie tie = Tie::First;
};

/// The update is `accumulator = accumulator join term`, in any spelling, for an
/// operator that takes its operands in any order.
struct Accumulation {
  static std::optional<Accumulation> match(const Payload &payload,
                                           unsigned output);

  CombinerClauses getClauses() const;
  /// All that one point adds. `known` has a copy of each term of the update.
  Value emitTerm(ImplicitLocOpBuilder &builder, IRMapping known) const;

  Update update;
  Value accumulator;
  Value yielded;
  arith::AtomicRMWKind join;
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
  /// A point takes part only if each of these conditions has its value here.
  SmallVector<std::pair<Value, bool>> masks;
  bool prefersLarger = false;
  bool isUnsigned = false;
  NanPolicy nan = NanPolicy::Propagate;
  Tie positionTie = Tie::First;
  /// Which of -0 and +0 the value keeps. Unset if it orders them as IEEE 754.
  std::optional<Tie> zeroTie;
  /// Whether the position is that of the elements before the first NaN.
  bool stopsAtNan = false;
  /// Whether the update settles ties by comparing positions.
  bool comparesPositions = false;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_UPDATES_H
