// When each value in the body of an internal op can be computed.
//
// In a softmax, the maximum is reduced in stage 0. Stage 1 needs it for its
// terms e^(x - max), and reduces their sum. With that, stage 2 writes a
// quotient for each element, and reduces nothing.

#ifndef RED_DIALECT_STAGES_H
#define RED_DIALECT_STAGES_H

#include "red/Dialect/RedOps.h"

namespace mlir::red {

class Stages {
public:
  template <typename Op>
  explicit Stages(Op op)
      : Stages(*op.getBody(), op.getInputs().size(), op.getScalars().size(),
               op.isScan()) {}

  /// Whether `value` differs from one element of a slice to the next.
  bool isOfPoint(Value value) const { return places.lookup(value).isOfPoint; }
  /// The first stage that has `value`. A late input arrives with the results of
  /// stage 0.
  unsigned getStage(Value value) const { return places.lookup(value).stage; }
  /// The stage in which a combiner runs: the first that has all its terms.
  unsigned getStageOfTerms(Operation *combiner) const {
    return getStage(combiner->getResult(0)) - 1;
  }
  /// Whether `value` is one for each slice, and no constant.
  bool isOfSlice(Value value) const {
    return !isOfPoint(value) && getStage(value) > 0;
  }

  /// How many stages reduce something.
  unsigned countReductions() const { return reductions; }
  /// Whether output `number` has an element for each point.
  bool writesPoints(size_t number) const;
  bool writesAnyPoints() const;
  /// Whether the op does more than reduce once and write a result for each
  /// slice.
  bool areSeveral() const { return reductions > 1 || writesAnyPoints(); }

private:
  struct Place {
    bool isOfPoint = false;
    unsigned stage = 0;
  };

  Stages(Block &body, size_t numInputs, size_t numScalars, bool isScan);

  Block &body;
  bool isScan;
  DenseMap<Value, Place> places;
  unsigned reductions = 0;
};

} // namespace mlir::red

#endif // RED_DIALECT_STAGES_H
