// Splits the body of a staged op into *steps*: plain reductions and maps, which
// the usual emitters can run one after another on a strip.
//
// A softmax that keeps its terms has four: the maximum; a map to e^(x - max);
// the sum of those; and a map to the quotients.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_STAGEPLAN_H
#define RED_LIB_CONVERSION_REDTOVECTOR_STAGEPLAN_H

#include "red/Dialect/Stages.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// Operands of steps are numbered in *slots*: first the buffers of the op, and
/// then the temporaries.
using Slots = SmallVector<size_t>;

struct StageStep {
  bool isMap() const { return combines.empty(); }
  Slots getSlots() const {
    return llvm::to_vector_of<size_t>(
        llvm::concat<const size_t>(inputs, lateInputs, outputs));
  }

  Slots inputs;
  Slots lateInputs;
  Slots outputs;
  /// The value that each of the `outputs` gets.
  SmallVector<Value> yielded;
  SmallVector<CombineOp> combines;
  /// All that it computes, the `combines` too.
  DenseSet<Operation *> ops;
  /// Roughly, its instructions for each vector.
  int64_t cost = 0;
};

class StagePlan {
public:
  /// With `keepsTerms`, a costly value that several stages need is stored for
  /// each point of the strip. Otherwise each stage computes it again.
  StagePlan(StridedOp op, bool keepsTerms);

  /// An op with the work of `step`. `buffers` has one for each slot.
  OwningOpRef<StridedOp> createOp(ImplicitLocOpBuilder &builder,
                                  const StageStep &step, const Layout &layout,
                                  ArrayRef<Value> buffers,
                                  ValueRange scalars) const;

  Stages stages;
  SmallVector<StageStep> steps;
  /// The values that pass from one step to a later one.
  SetVector<Value> temporaries;

private:
  void findSliceValues();
  void findKeptTerms();
  /// The values of points that `roots` need, themselves included.
  DenseSet<Value> findNeeded(ValueRange roots) const;
  SmallVector<Value> getPointRoots(unsigned stage) const;
  size_t getSlot(Value value) const;
  Value getValue(size_t slot) const;
  void addMap(ArrayRef<Value> values, const Slots &outputs);
  void addReduction(unsigned stage);
  /// Adds what `value` needs to `step`, and the slots that it reads to `read`.
  void trace(StageStep &step, Value value, Slots &read);

  mutable StridedOp op;
  /// The temporaries that the steps so far have written.
  DenseSet<Value> written;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_STAGEPLAN_H
