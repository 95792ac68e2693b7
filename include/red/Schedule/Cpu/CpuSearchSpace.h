// The CPU schedules that are worth trying for one op.

#ifndef RED_SCHEDULE_CPU_CPUSEARCHSPACE_H
#define RED_SCHEDULE_CPU_CPUSEARCHSPACE_H

#include "red/Schedule/Common/Schedule.h"

namespace mlir::red {

/// The schedules that `red-tune` tries for `op`, which already has a default
/// one. `layout` is that of `op`, with a constant for each dynamic entry.
SearchSpace getCpuSearchSpace(StridedOp op, const Layout &layout);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUSEARCHSPACE_H
