// Splits the body of a staged op into *steps*: plain reductions and maps, which
// the usual emitters can run one after another on a few slices.
//
// A softmax that keeps its terms has four: the maximum; a map to e^(x - max);
// the sum of those; and a map to the quotients.

#ifndef RED_LIB_CONVERSION_COMMON_STAGEPLAN_H
#define RED_LIB_CONVERSION_COMMON_STAGEPLAN_H

#include "CallingConvention.h"
#include "red/Dialect/Stages.h"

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
  /// The layout of this step, cut out of one that has every slot of the plan.
  Layout pick(Layout all) const;

  Slots inputs;
  Slots lateInputs;
  Slots outputs;
  /// The value that each of the `outputs` gets.
  SmallVector<Value> yielded;
  SmallVector<CombinerOpInterface> combines;
  /// The ops of the body that this step runs, including its `combines`.
  DenseSet<Operation *> ops;
  /// About how many instructions this step takes for each vector.
  int64_t cost = 0;
};

/// What becomes of a costly value of each point that several stages need.
enum class Keeping : uint8_t {
  /// Each stage computes it again.
  Nothing,
  InTemporaries,
  /// It waits in the op's last output, if that has its type, until the last
  /// step replaces it.
  InOutput
};

class StagePlan {
public:
  StagePlan(StridedOp op, Keeping keeping);

  /// `layout`, which is that of the op, with an offset and strides for every
  /// slot. Those of the temporaries are 0.
  Layout addSlots(Layout layout) const;
  /// What the temporaries with an element for each slice take for one slice.
  int64_t countSliceBytes() const;
  /// Those temporaries, `pitch` elements each, in `bytes` from `shift` on.
  SmallVector<Value> viewSliceTemporaries(Emitter &emitter, Value bytes,
                                          Index shift, Index pitch) const;
  /// What the other temporaries take for one point.
  int64_t countPointBytes() const;

  /// Gives `use` the core that `step` of `whole` would be by itself. `buffers`
  /// has one for each slot.
  void withCore(Emitter &emitter, const Core &whole, const StageStep &step,
                const Layout &layout, ArrayRef<Value> buffers,
                Attribute schedule, function_ref<void(const Core &)> use) const;

  Stages stages;
  std::vector<StageStep> steps;
  /// The values that pass from one step to a later one, those of slices first.
  SetVector<Value> temporaries;
  /// The term that waits in the output, if any.
  Value parked;

private:
  OwningOpRef<StridedOp> createOp(ImplicitLocOpBuilder &builder,
                                  const StageStep &step, const Layout &layout,
                                  ArrayRef<Value> buffers,
                                  ValueRange scalars) const;
  void findSliceValues();
  SmallVector<Value> findCostlyTerms() const;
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
  size_t numSliceValues = 0;
  /// The temporaries that the steps so far have written.
  DenseSet<Value> written;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_STAGEPLAN_H
