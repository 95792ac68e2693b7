// Chooses CPU schedules.

#ifndef RED_SCHEDULE_CPU_TILECPU_H
#define RED_SCHEDULE_CPU_TILECPU_H

#include "red/Passes.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// `layout` may have constants for what is dynamic in `op`.
CpuScheduleAttr chooseCpuSchedule(StridedOp op, const Layout &layout,
                                  const CpuTarget &target,
                                  const RedTileCpuOptions &options);

/// The schedule that `tuning` has for the same, or null. `cpu` is the name that
/// the schedule gets, since the file may have another for that CPU.
CpuScheduleAttr findTunedCpuSchedule(const Tuning &tuning, StridedOp op,
                                     const Layout &layout, StringRef cpu);

/// Gives a schedule to each reduction under `root` that has none.
LogicalResult tileForCpu(Operation *root, const RedTileCpuOptions &options);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_TILECPU_H
