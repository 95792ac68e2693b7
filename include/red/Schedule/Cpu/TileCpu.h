// Chooses CPU schedules.

#ifndef RED_SCHEDULE_CPU_TILECPU_H
#define RED_SCHEDULE_CPU_TILECPU_H

#include "red/Passes.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// For a JIT: the tuned or default schedule of `op`, with only the version that
/// runs `layout`. That has constants for all that is dynamic in `op`. `cpu` is
/// the name under which the user asked for `target`.
CpuScheduleAttr chooseOneCpuVersion(const Tuning &tuning, StridedOp op,
                                    const Layout &layout,
                                    const CpuTarget &target, StringRef cpu);

/// Gives a schedule to each reduction under `root` that has none.
LogicalResult tileForCpu(Operation *root, const RedTileCpuOptions &options);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_TILECPU_H
