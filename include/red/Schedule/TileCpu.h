// Chooses CPU schedules.

#ifndef RED_SCHEDULE_TILECPU_H
#define RED_SCHEDULE_TILECPU_H

#include "red/Passes.h"
#include "red/Schedule/CpuTarget.h"
#include "red/Transforms/Layout.h"

namespace mlir::red {

/// `layout` may have constants for what is dynamic in `op`.
CpuScheduleAttr chooseCpuSchedule(StridedOp op, const Layout &layout,
                                  const CpuTarget &target,
                                  const RedTileCpuOptions &options);

/// Gives a schedule to each reduction under `root` that has none.
LogicalResult tileForCpu(Operation *root, const RedTileCpuOptions &options);

} // namespace mlir::red

#endif // RED_SCHEDULE_TILECPU_H
