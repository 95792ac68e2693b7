// Chooses CPU schedules.

#ifndef RED_SCHEDULE_CPU_TILECPU_H
#define RED_SCHEDULE_CPU_TILECPU_H

#include "red/Passes.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// The tuned or default schedule of `op`, cut down to the one version that runs
/// `layout`. The JIT knows a call's extents and strides, so it compiles no
/// other. `layout` is that of `op`, with a constant for each dynamic entry.
/// `cpu` is the name under which the user asked for `target`.
CpuScheduleAttr chooseOneCpuVersion(const Tuning &tuning, StridedOp op,
                                    const Layout &layout,
                                    const CpuTarget &target, StringRef cpu);

/// Gives a schedule to each reduction under `root` that has none.
LogicalResult tileForCpu(Operation *root, RedTileCpuOptions options);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_TILECPU_H
