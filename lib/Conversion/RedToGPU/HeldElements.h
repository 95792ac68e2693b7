// The elements that a thread of a staged kernel keeps in its registers.
//
// Every step of the op gives a thread the same elements. So the thread loads
// each one when a step first needs it, and later steps use the same SSA value.
// No branch lies around a step's terms, which lets LLVM share those too: a
// softmax computes e^(x - max) once, and keeps that in place of x.

#ifndef RED_LIB_CONVERSION_REDTOGPU_HELDELEMENTS_H
#define RED_LIB_CONVERSION_REDTOGPU_HELDELEMENTS_H

#include "Conversion/Common/StagePlan.h"
#include "Kernels.h"

#include <map>

namespace mlir::red {

class HeldElements {
public:
  /// `slots` is the op's layout with every slot of its plan. Those from
  /// `firstTemporary` on have an element for each slice.
  HeldElements(Emitter &emitter, Layout slots, size_t firstTemporary,
               GpuVersionAttr version, const GpuGrid &grid, const Place &place);

  /// Before the first step: makes each later one compute its terms anew.
  void keepOnlyInputs(Launcher &launcher, Index thread);
  /// After the barrier between two steps.
  void startStep();
  /// Loads all that the reduction `step` needs and that is not held yet.
  void load(const StageStep &step, Operands &operands);
  /// The terms that the reduction `step` makes of each element of one load.
  SmallVector<Fields> getTerms(const StageStep &step, Operands &operands,
                               size_t turn, int64_t load);
  /// Runs the map `step` on all of this thread's elements. Each store, and each
  /// load of an input that no reduction has needed, takes `points` of them.
  void write(const StageStep &step, Operands &operands, int64_t points);

private:
  /// The neighbouring elements of one load, in each operand of a step.
  struct Source {
    /// An access to `points` of them, from number `first` on.
    Access createAccess(int64_t first, int64_t points) const;

    size_t turn;
    int64_t load;
    Offsets offsets;
    /// From one of the elements to the next.
    Offsets strides;
    Condition exists;
  };

  /// Whether `slot` has one element for each slice.
  bool isOfSlice(size_t slot) const;
  Source locateLoad(const StageStep &step, size_t turn, int64_t load) const;
  /// For each element of `source`, its value in each input of `step`.
  SmallVector<Fields> takeInputs(const StageStep &step, Operands &operands,
                                 const Source &source, int64_t points);
  /// The elements of `source` in one input, `points` at a time. They are 0 if
  /// they do not exist.
  Fields loadPieces(Operands &operands, size_t input, const Source &source,
                    int64_t points);
  /// The value of each element of `source` in one input, loaded unless it is
  /// held.
  Fields take(const StageStep &step, Operands &operands, size_t input,
              Source source, int64_t points);
  void store(const StageStep &step, Operands &operands, const Source &source,
             ArrayRef<Fields> inputs, int64_t points);

  Emitter &emitter;
  Layout slots;
  size_t firstTemporary;
  bool isRows;
  int64_t width;
  /// The strides along a load, in a reduction.
  Offsets loadStrides;
  SmallVector<Turn> turns;
  /// If set, a 0 in shared memory, whose value no compiler can know.
  Value hiddenZero;
  /// By slot, turn and load, the pieces that have been loaded.
  std::map<std::tuple<size_t, size_t, int64_t>, Fields> held;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_HELDELEMENTS_H
