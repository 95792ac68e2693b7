// How a CPU computes the windows of an op: its method, its vectors, its tiles
// and the workspace of its tasks.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_WINDOWSCHEDULE_H
#define RED_LIB_CONVERSION_REDTOVECTOR_WINDOWSCHEDULE_H

#include "Conversion/Common/WindowTile.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

/// A tile with shorter lines would spend most of its time waiting for memory.
inline constexpr int64_t kShortestLineBytes = 128;

/// The three ways to compute a tile. SmallWindows.cpp, WindowPasses.cpp and
/// RollingColumns.cpp each describe one.
enum class WindowMethod : uint8_t { Small, Passes, Rolling };

/// Whether the method is `Rolling`, which may depend on a dynamic extent, and
/// what it is otherwise.
Condition rollsDownColumns(StridedOp op, const Layout &layout);
WindowMethod chooseOtherMethod(StridedOp op);

class WindowSchedule {
public:
  WindowSchedule(StridedOp op, const Layout &layout, const CpuTarget &target,
                 Index threads, WindowMethod method);

  int64_t chooseLanes(const WindowCombiner &combiner) const;
  /// The scratch arrays of a task.
  int64_t countArrays(const WindowPlan &plan) const {
    return method == WindowMethod::Passes ? plan.numArrays : 1;
  }

  mutable StridedOp op;
  WindowMethod method;
  WindowedAxes axes;
  WindowPlan plain;
  WindowPlan unbounded;
  WindowGrid grid;
  Index tasks;
  /// The states in each scratch array, and the bytes of one task's arrays.
  Index capacity;
  Index taskBytes;

private:
  WindowGrid cutTiles(const CpuTarget &target, Index threads) const;
  WindowGrid cutColumns(const CpuTarget &target, Index threads) const;
  Index countStates() const;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_WINDOWSCHEDULE_H
