// The CPU schedules that are worth trying for one op.

#ifndef RED_SCHEDULE_CPU_CPUSEARCHSPACE_H
#define RED_SCHEDULE_CPU_CPUSEARCHSPACE_H

#include "red/Schedule/Common/Schedule.h"

namespace mlir::red {

/// For an op that has a CPU schedule. `layout` has constants for all that is
/// dynamic in it.
SearchSpace getCpuSearchSpace(StridedOp op, const Layout &layout);

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUSEARCHSPACE_H
